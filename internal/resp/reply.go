package resp

import (
	"bytes"
	"fmt"
	"strconv"
)

// Scanner finds where each reply ends, in bytes that arrive piece by piece. It decodes nothing.
type Scanner struct {
	// scanned is how far an unfinished reply has been read, and missing how many of its values are to come.
	scanned int
	missing int64
}

// Scan returns the size of the reply at the start of input. That is 0 until all of it is there: call again with
// the same bytes and more.
func (s *Scanner) Scan(input []byte) (int, error) {
	if s.scanned == 0 {
		s.missing = 1
	}
	for s.missing > 0 {
		if _, size := shortBulk(input[s.scanned:]); size > 0 {
			s.scanned += size
			s.missing--
			continue
		}
		size, inside, err := scanValue(input[s.scanned:])
		if size == 0 {
			return 0, err
		}
		s.scanned += size
		s.missing += inside - 1
	}
	size := s.scanned
	s.scanned = 0
	return size, nil
}

// shortBulk is the quick way through what nearly all words and values are: a whole bulk string of under 10,000
// bytes. It returns where the text starts and the size of it all, which is 0 for anything else.
func shortBulk(b []byte) (start, size int) {
	if len(b) < len("$1\r\nx\r\n") || b[0] != '$' || !isDigit(b[1]) {
		return 0, 0
	}
	length, end := int(b[1]-'0'), 2
	for ; end < len("$9999") && isDigit(b[end]); end++ {
		length = 10*length + int(b[end]-'0')
	}
	if size = end + 2 + length + 2; b[end] != '\r' || b[end+1] != '\n' || size > len(b) {
		return 0, 0
	}
	return end + 2, size
}

// scanValue measures a scalar, or an aggregate's first line, and counts the values that belong to it.
func scanValue(b []byte) (size int, inside int64, err error) {
	if len(b) == 0 {
		return 0, 0, nil
	}
	switch b[0] {
	case '+', '-', ':', '_', ',', '#', '(':
		return bytes.IndexByte(b, '\n') + 1, 0, nil
	case '$', '=', '!':
		length, size, err := parseLength(b, b[0], "invalid bulk length")
		if size == 0 || length < 0 {
			return size, 0, err
		}
		if length+2 > int64(len(b)-size) {
			return 0, 0, nil
		}
		return size + int(length) + 2, 0, nil
	case '*', '~', '>', '%', '|':
		inside, size, err = parseLength(b, b[0], "invalid multibulk length")
		if b[0] == '%' || b[0] == '|' {
			inside *= 2
		}
		if b[0] == '|' {
			inside++ // the value that the attributes describe
		}
		return size, max(inside, 0), err
	}
	return 0, 0, ProtocolError(fmt.Sprintf("a reply starts with %q", b[0]))
}

// Length returns the size of the first value, or 0 if there is no whole one.
func Length(values []byte) int {
	_, size := shortBulk(values)
	if size == 0 {
		size, _ = new(Scanner).Scan(values)
	}
	return size
}

// Header returns how many values a whole aggregate holds, and their bytes. A map holds two for each pair.
// Anything else holds none.
func Header(reply []byte) (count int, values []byte) {
	size, inside, _ := scanValue(reply)
	return int(inside), reply[size:]
}

// Elements splits a whole aggregate into its values.
func Elements(reply []byte) [][]byte {
	count, values := Header(reply)
	elements := make([][]byte, count)
	for i := range elements {
		size := Length(values)
		elements[i], values = values[:size], values[size:]
	}
	return elements
}

// Text returns the contents of a whole scalar, and nil for a null or an aggregate.
func Text(reply []byte) []byte {
	if len(reply) < 3 {
		return nil
	}
	switch reply[0] {
	case '+', '-', ':', ',', '#', '(':
		return reply[1 : len(reply)-2]
	case '$', '=', '!':
		length, size, _ := parseLength(reply, reply[0], "")
		if size == 0 || length < 0 {
			return nil
		}
		text := reply[size : size+int(length)]
		if reply[0] == '=' {
			return text[min(len("txt:"), len(text)):]
		}
		return text
	}
	return nil
}

// Int returns the value of an integer reply.
func Int(reply []byte) (int64, bool) {
	if len(reply) == 0 || reply[0] != ':' {
		return 0, false
	}
	n, err := strconv.ParseInt(string(Text(reply)), 10, 64)
	return n, err == nil
}

// IsError reports whether a reply is an error.
func IsError(reply []byte) bool { return len(reply) > 0 && (reply[0] == '-' || reply[0] == '!') }

// Command encodes a request.
func Command(words ...string) []byte {
	var w Writer
	w.Bulks(words...)
	return w.Bytes()
}

// AppendCommand encodes a request at the end of buffer.
func AppendCommand(buffer []byte, words ...[]byte) []byte {
	buffer = AppendArray(buffer, len(words))
	for _, word := range words {
		buffer = AppendBulk(buffer, word)
	}
	return buffer
}

// AppendArray encodes the first line of an array.
func AppendArray(buffer []byte, count int) []byte { return appendNumber(buffer, '*', int64(count)) }

// AppendBulk encodes a bulk string.
func AppendBulk(buffer, text []byte) []byte {
	return append(append(appendNumber(buffer, '$', int64(len(text))), text...), '\r', '\n')
}
