package reactor

import "math/bits"

const (
	smallestClass = 6  // 64 bytes
	largestClass  = 22 // 4 MiB
	// spareBytes bounds what is kept for later.
	spareBytes = 32 << 20
	// largestUsual bounds the room that a queue takes before it needs it.
	largestUsual = 16 << 10
)

// Buffers lends out byte slices, so that an idle connection holds none and a busy one allocates none.
type Buffers struct {
	free  [largestClass + 1][][]byte
	spare int
}

// Append is the built-in append, for a buffer that is nil or was lent by b.
func (b *Buffers) Append(buffer, data []byte) []byte {
	if len(data) > cap(buffer)-len(buffer) {
		buffer = b.grow(buffer, len(data))
	}
	return append(buffer, data...)
}

// grow moves the contents to a buffer with more room.
func (b *Buffers) grow(buffer []byte, room int) []byte {
	class := max(smallestClass, bits.Len(uint(len(buffer)+room-1)))
	var grown []byte
	if class <= largestClass && len(b.free[class]) > 0 {
		last := len(b.free[class]) - 1
		grown, b.free[class][last] = b.free[class][last], nil
		b.free[class] = b.free[class][:last]
		b.spare -= cap(grown)
	} else {
		grown = make([]byte, 0, 1<<class)
	}
	grown = append(grown, buffer...)
	b.Put(buffer)
	return grown
}

// Put takes a buffer back.
func (b *Buffers) Put(buffer []byte) {
	class := bits.Len(uint(cap(buffer))) - 1
	if class >= smallestClass && class <= largestClass && b.spare+cap(buffer) <= spareBytes {
		b.free[class] = append(b.free[class], buffer[:0])
		b.spare += cap(buffer)
	}
}

// queue is bytes that are added at one end and taken from the other.
type queue struct {
	buffer []byte
	taken  int
	// usual is how far the last buffer was filled. Starting at that size saves growing by steps.
	usual int
}

func (q *queue) bytes() []byte { return q.buffer[q.taken:] }
func (q *queue) len() int      { return len(q.buffer) - q.taken }

func (q *queue) add(b *Buffers, data []byte) {
	q.reserve(b, len(data))
	q.buffer = append(q.buffer, data...)
}

// reserve returns the room at the end, which is at least as asked.
func (q *queue) reserve(b *Buffers, room int) []byte {
	if room > cap(q.buffer)-len(q.buffer) {
		q.buffer = b.grow(q.buffer, max(room, q.usual-len(q.buffer)))
	}
	return q.buffer[len(q.buffer):cap(q.buffer)]
}

func (q *queue) take(b *Buffers, count int) {
	// Moving the rest only once it is the smaller part keeps the work linear.
	if q.taken += count; q.len() == 0 {
		b.Put(q.buffer)
		*q = queue{usual: min(len(q.buffer), largestUsual)}
	} else if q.taken > q.len() {
		q.buffer, q.taken = q.buffer[:copy(q.buffer, q.bytes())], 0
	}
}
