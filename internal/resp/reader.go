// Package resp reads and writes Redis's protocol, versions 2 and 3.
package resp

import (
	"io"
	"sync"
)

// bufferBytes is what a connection holds while its requests are small.
const bufferBytes = 4 << 10

// Reader reads requests or replies from a source that may block. Its buffer grows with the bytes that arrive,
// never with a length that they claim.
type Reader struct {
	source io.Reader
	// buffer[start:end] has arrived and has not been returned.
	buffer     []byte
	start, end int
	parser     Parser
	small      [bufferBytes]byte
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader returns a reader from a pool. It reads from source only when it holds no whole request.
func NewReader(source io.Reader) *Reader {
	r := readers.Get().(*Reader)
	r.source, r.buffer = source, r.small[:]
	return r
}

// Release hands the reader back to the pool. It must not be used afterwards.
func (r *Reader) Release() {
	r.shrink()
	r.source, r.parser.parsed = nil, 0
	readers.Put(r)
}

// shrink empties the reader, and lets go of what a large request made it allocate.
func (r *Reader) shrink() {
	if len(r.buffer) > bufferBytes || cap(r.parser.words) > keptWords {
		r.buffer, r.parser.words = r.small[:], nil
	}
	r.start, r.end = 0, 0
}

// Buffered returns the bytes that have arrived after the last request. They are valid until the next call.
func (r *Reader) Buffered() []byte { return r.buffer[r.start:r.end] }

// Read returns the words of the next request, skipping empty ones. They are valid until the next call.
func (r *Reader) Read(limits Limits) ([][]byte, error) {
	for {
		words, size, err := r.parser.Parse(r.Buffered(), limits)
		if r.start += size; len(words) > 0 {
			return words, nil
		}
		if size == 0 && err == nil {
			err = r.fill()
		}
		if err != nil {
			return nil, err
		}
	}
}

// ReadReply returns the next value as it arrived. It is valid until the next call.
func (r *Reader) ReadReply() ([]byte, error) {
	var scanner Scanner
	for {
		size, err := scanner.Scan(r.Buffered())
		if r.start += size; size > 0 {
			return r.buffer[r.start-size : r.start], nil
		}
		if err == nil {
			err = r.fill()
		}
		if err != nil {
			return nil, err
		}
	}
}

// fill reads at least one more byte.
func (r *Reader) fill() error {
	if r.start == r.end {
		r.shrink()
	} else if r.end == len(r.buffer) {
		pending := r.Buffered()
		if r.start == 0 {
			r.buffer = make([]byte, 2*len(r.buffer))
		}
		r.start, r.end = 0, copy(r.buffer, pending)
	}
	n, err := io.ReadAtLeast(r.source, r.buffer[r.end:], 1)
	r.end += n
	return err
}
