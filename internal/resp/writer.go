package resp

import (
	"slices"
	"strconv"
	"sync"
)

// maxPooledBytes keeps one huge reply from being held for ever.
const maxPooledBytes = 2 << 20

// Writer builds replies in memory. No text that it is given can break their framing.
type Writer struct {
	// RESP3 selects version 3; otherwise its types are written as version 2's nearest.
	RESP3  bool
	buffer []byte
}

var writers = sync.Pool{New: func() any { return new(Writer) }}

// NewWriter returns an empty writer from a pool.
func NewWriter(resp3 bool) *Writer {
	w := writers.Get().(*Writer)
	w.RESP3 = resp3
	return w
}

// Release hands the writer back to the pool. It must not be used afterwards.
func (w *Writer) Release() {
	if cap(w.buffer) <= maxPooledBytes {
		w.Truncate(0)
		writers.Put(w)
	}
}

// Bytes returns what has been written. It is valid until the next call.
func (w *Writer) Bytes() []byte { return w.buffer }

// Len counts the bytes written.
func (w *Writer) Len() int { return len(w.buffer) }

// Truncate takes back all but the first length bytes.
func (w *Writer) Truncate(length int) { w.buffer = w.buffer[:min(length, len(w.buffer))] }

// Simple writes a simple string. Line breaks become spaces.
func (w *Writer) Simple(text string) { w.line('+', text) }

// OK writes +OK.
func (w *Writer) OK() { w.Simple("OK") }

// Error writes an error, whose first word is its code. Line breaks become spaces.
func (w *Writer) Error(text string) { w.line('-', text) }

// Int writes an integer.
func (w *Writer) Int(n int64) { w.buffer = appendNumber(w.buffer, ':', n) }

// Bulk writes a string of any bytes.
func (w *Writer) Bulk(text string) {
	buffer := appendNumber(w.buffer, '$', int64(len(text)))
	buffer = append(buffer, text...)
	buffer = append(buffer, '\r', '\n')
	w.buffer = buffer
}

// BulkInt writes a number as a bulk string.
func (w *Writer) BulkInt(n int64) {
	if 0 <= n && n < 10 {
		w.buffer = append(w.buffer, '$', '1', '\r', '\n', '0'+byte(n), '\r', '\n')
		return
	}
	var digits [20]byte
	w.Bulk(string(strconv.AppendInt(digits[:0], n, 10)))
}

// Bulks writes an array of bulk strings, which is also the form of a request.
func (w *Writer) Bulks(texts ...string) {
	w.Array(len(texts))
	for _, text := range texts {
		w.Bulk(text)
	}
}

// Double writes a finite number with a fraction.
func (w *Writer) Double(f float64) {
	if text := strconv.FormatFloat(f, 'f', -1, 64); w.RESP3 {
		w.line(',', text)
	} else {
		w.Bulk(text)
	}
}

// Verbatim writes text that is meant to be shown as it is.
func (w *Writer) Verbatim(text string) {
	if !w.RESP3 {
		w.Bulk(text)
		return
	}
	at := w.Len()
	w.Bulk("txt:" + text)
	w.buffer[at] = '='
}

// Null writes a missing string.
func (w *Writer) Null() { w.null('$') }

// NullArray writes a missing array.
func (w *Writer) NullArray() { w.null('*') }

// Array starts an array of count values.
func (w *Writer) Array(count int) { w.aggregate('*', count) }

// Set starts a set of count values.
func (w *Writer) Set(count int) { w.aggregate('~', count) }

// Push starts a message of count values that answers no request.
func (w *Writer) Push(count int) { w.aggregate('>', count) }

// Map starts a map of that many keys, each followed by its value.
func (w *Writer) Map(pairs int) { w.buffer = w.appendMap(w.buffer, pairs) }

// MapSince makes a map of the pairs that were written since Len returned start.
func (w *Writer) MapSince(start, pairs int) {
	var header [maxHeaderBytes]byte
	w.buffer = slices.Insert(w.buffer, start, w.appendMap(header[:0], pairs)...)
}

func (w *Writer) appendMap(buffer []byte, pairs int) []byte {
	if w.RESP3 {
		return appendNumber(buffer, '%', int64(pairs))
	}
	return appendNumber(buffer, '*', 2*int64(pairs))
}

func (w *Writer) aggregate(marker byte, count int) {
	if !w.RESP3 {
		marker = '*'
	}
	w.buffer = appendNumber(w.buffer, marker, int64(count))
}

func (w *Writer) null(marker byte) {
	if w.RESP3 {
		w.line('_', "")
	} else {
		w.line(marker, "-1")
	}
}

func (w *Writer) line(marker byte, text string) {
	w.buffer = append(w.buffer, marker)
	for _, b := range []byte(text) {
		if b == '\r' || b == '\n' {
			b = ' '
		}
		w.buffer = append(w.buffer, b)
	}
	w.buffer = append(w.buffer, '\r', '\n')
}

func appendNumber(buffer []byte, marker byte, n int64) []byte {
	// Nearly every length has one or two digits.
	switch {
	case 0 <= n && n < 10:
		return append(buffer, marker, '0'+byte(n), '\r', '\n')
	case 10 <= n && n < 100:
		return append(buffer, marker, '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(buffer, marker), n, 10), '\r', '\n')
}
