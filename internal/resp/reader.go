// Package resp reads requests and writes replies in Redis's protocol, versions 2 and 3.
package resp

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/picket-ha/picket/internal/words"
)

const (
	// bufferBytes is what a connection holds while its requests are small.
	bufferBytes = 4 << 10
	// maxInlineBytes bounds a request that is sent as one line of words.
	maxInlineBytes = 64 << 10
	// maxHeaderBytes bounds a line that gives a length; maxDigits keeps that length from overflowing.
	maxHeaderBytes = 32
	maxDigits      = 18
	// keptWords is how many words' bookkeeping outlives an unusually long request.
	keptWords = 64
)

// Limits bound one request.
type Limits struct {
	Words        int
	WordBytes    int
	RequestBytes int
	// Unauthenticated makes errors say that the limit is lifted by logging in.
	Unauthenticated bool
}

func (l Limits) exceeded(what string) ProtocolError {
	if l.Unauthenticated {
		return ProtocolError("unauthenticated " + what)
	}
	return ProtocolError("invalid " + what)
}

// ProtocolError is a malformed or oversized request. Nothing more can be read after it.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Reader reads requests. Its buffer grows with the bytes that arrive, never with a length that they claim.
type Reader struct {
	source io.Reader
	// buffer[start:end] is the current request and what follows it. Other positions count from start,
	// so they hold when the buffer is moved.
	buffer     []byte
	start, end int
	parsed     int
	spans      []span
	words      [][]byte
	small      [bufferBytes]byte
}

type span struct{ from, to int }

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
	r.source = nil
	readers.Put(r)
}

// shrink empties the reader, and lets go of what a large request made it allocate.
func (r *Reader) shrink() {
	if len(r.buffer) > bufferBytes || cap(r.words) > keptWords || cap(r.spans) > keptWords {
		r.buffer, r.spans, r.words = r.small[:], nil, nil
	}
	r.start, r.end, r.parsed = 0, 0, 0
}

// Buffered returns the bytes that have arrived after the last request. They are valid until the next call.
func (r *Reader) Buffered() []byte { return r.buffer[r.start+r.parsed : r.end] }

// Read returns the words of the next request, skipping empty ones. They are valid until the next call.
func (r *Reader) Read(limits Limits) ([][]byte, error) {
	for {
		r.start, r.parsed = r.start+r.parsed, 0
		if r.start == r.end {
			r.shrink()
			if err := r.fill(); err != nil {
				return nil, err
			}
		}
		r.words = r.words[:0]
		var err error
		if r.buffer[r.start] == '*' {
			err = r.readArray(limits)
		} else {
			err = r.readInline(limits)
		}
		if err != nil {
			return nil, err
		}
		if len(r.words) > 0 {
			return r.words, nil
		}
	}
}

// fill reads at least one more byte.
func (r *Reader) fill() error {
	if r.end == len(r.buffer) {
		pending := r.buffer[r.start:r.end]
		if r.start == 0 {
			r.buffer = make([]byte, 2*len(r.buffer))
		}
		r.start, r.end = 0, copy(r.buffer, pending)
	}
	n, err := io.ReadAtLeast(r.source, r.buffer[r.end:], 1)
	r.end += n
	return err
}

func (r *Reader) readArray(limits Limits) error {
	count, err := r.readLength('*', "invalid multibulk length")
	if err != nil {
		return err
	}
	if count > int64(limits.Words) {
		return limits.exceeded("multibulk length")
	}
	r.spans = r.spans[:0]
	for range count {
		if err := r.readBulk(limits); err != nil {
			return err
		}
	}
	request := r.buffer[r.start:]
	for _, word := range r.spans {
		r.words = append(r.words, request[word.from:word.to:word.to])
	}
	return nil
}

func (r *Reader) readBulk(limits Limits) error {
	length, err := r.readLength('$', "invalid bulk length")
	switch {
	case err != nil:
		return err
	case length < 0:
		return ProtocolError("invalid bulk length")
	case length > int64(limits.WordBytes) || int64(r.parsed)+length+2 > int64(limits.RequestBytes):
		return limits.exceeded("bulk length")
	}
	word := span{r.parsed, r.parsed + int(length)}
	r.parsed = word.to + 2
	for r.start+r.parsed > r.end {
		if err := r.fill(); err != nil {
			return err
		}
	}
	if string(r.buffer[r.start+word.to:r.start+r.parsed]) != "\r\n" {
		return ProtocolError("expected CRLF after a bulk string")
	}
	r.spans = append(r.spans, word)
	return nil
}

// readLength reads a line such as *3 or $5.
func (r *Reader) readLength(marker byte, invalid ProtocolError) (int64, error) {
	// Nearly every length has one or two digits, and has arrived whole.
	if b := r.Buffered(); len(b) >= 5 && b[0] == marker && isDigit(b[1]) {
		if b[2] == '\r' && b[3] == '\n' {
			r.parsed += 4
			return int64(b[1] - '0'), nil
		}
		if isDigit(b[2]) && b[3] == '\r' && b[4] == '\n' {
			r.parsed += 5
			return int64(10*(b[1]-'0') + b[2] - '0'), nil
		}
	}
	line, err := r.readLine(maxHeaderBytes, invalid)
	if err != nil {
		return 0, err
	}
	if line[0] != marker {
		return 0, ProtocolError(fmt.Sprintf("expected '%c', got '%s'", marker, line[:1]))
	}
	if len(line) < 4 || line[len(line)-2] != '\r' {
		return 0, invalid
	}
	digits, sign := line[1:len(line)-2], int64(1)
	if digits[0] == '-' && len(digits) > 1 {
		digits, sign = digits[1:], -1
	}
	var length int64
	for i, digit := range digits {
		if !isDigit(digit) || i == maxDigits {
			return 0, invalid
		}
		length = 10*length + int64(digit-'0')
	}
	return sign * length, nil
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// readLine returns the next line with its ending.
func (r *Reader) readLine(limit int, tooLong ProtocolError) ([]byte, error) {
	for searched := 0; ; {
		rest := r.Buffered()
		rest = rest[:min(len(rest), limit)]
		if i := bytes.IndexByte(rest[searched:], '\n'); i >= 0 {
			r.parsed += searched + i + 1
			return rest[:searched+i+1], nil
		}
		if searched = len(rest); searched == limit {
			return nil, tooLong
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) readInline(limits Limits) error {
	const tooBig = ProtocolError("too big inline request")
	line, err := r.readLine(min(maxInlineBytes, limits.RequestBytes), tooBig)
	if err != nil {
		return err
	}
	if bytes.ContainsFunc(line, needsSplit) {
		split, err := words.Split(string(line))
		if err != nil {
			return ProtocolError("unbalanced quotes in request")
		}
		for _, word := range split {
			r.words = append(r.words, []byte(word))
		}
	} else {
		for word := range bytes.FieldsSeq(line) {
			r.words = append(r.words, word)
		}
	}
	if len(r.words) > limits.Words {
		return tooBig
	}
	return nil
}

// needsSplit reports the characters that make a line more than words between blanks, which need no copy.
func needsSplit(r rune) bool { return r == '"' || r == '\'' || r == '\v' || r == '\f' || r > '~' }
