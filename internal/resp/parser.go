package resp

import (
	"bytes"
	"fmt"

	"github.com/picket-ha/picket/internal/words"
)

const (
	// maxInlineBytes bounds a request that is sent as one line of words.
	maxInlineBytes = 64 << 10
	// maxHeaderBytes bounds a line that gives a length; maxDigits keeps that length from overflowing.
	maxHeaderBytes = 32
	maxDigits      = 18
	// keptWords is how many words' bookkeeping outlives an unusually long request.
	keptWords = 256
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

// Parser finds requests in bytes that arrive piece by piece. It looks at each byte once.
type Parser struct {
	// parsed is how far an unfinished request has been read, and missing how many of its words are to come.
	parsed, missing int
	words           [][]byte
}

// Parse returns the words and the size of the request at the start of input. The size is 0 until all of it is
// there: call again with the same bytes and more. A request may have no words. They are valid until the next call.
func (p *Parser) Parse(input []byte, limits Limits) (words [][]byte, size int, err error) {
	if p.words = p.words[:0]; cap(p.words) > keptWords {
		p.words = nil
	}
	switch {
	case len(input) == 0:
	case input[0] != '*':
		size, err = p.parseInline(input, limits)
	case p.parsed == 0:
		size, err = p.parseArray(input, limits)
	default:
		// The input may have moved, so the words are taken afresh once they are all there.
		if size, err = p.parseBulks(input, limits); size > 0 {
			p.words = p.words[:0]
			size, err = p.parseArray(input, limits)
		}
	}
	if size == 0 {
		return nil, 0, err
	}
	return p.words, size, nil
}

func (p *Parser) parseArray(input []byte, limits Limits) (int, error) {
	count, size, err := parseLength(input, '*', "invalid multibulk length")
	if size == 0 {
		return 0, err
	}
	if count > int64(limits.Words) {
		return 0, limits.exceeded("multibulk length")
	}
	p.parsed, p.missing = size, int(max(count, 0))
	return p.parseBulks(input, limits)
}

func (p *Parser) parseBulks(input []byte, limits Limits) (int, error) {
	for ; p.missing > 0; p.missing-- {
		length, size, err := parseLength(input[p.parsed:], '$', "invalid bulk length")
		from := p.parsed + size
		switch {
		case size == 0:
			return 0, err
		case length < 0:
			return 0, ProtocolError("invalid bulk length")
		case length > int64(limits.WordBytes) || int64(from)+length+2 > int64(limits.RequestBytes):
			return 0, limits.exceeded("bulk length")
		}
		to := from + int(length)
		if to+2 > len(input) {
			return 0, nil
		}
		if input[to] != '\r' || input[to+1] != '\n' {
			return 0, ProtocolError("expected CRLF after a bulk string")
		}
		p.words, p.parsed = append(p.words, input[from:to:to]), to+2
	}
	size := p.parsed
	p.parsed = 0
	return size, nil
}

// parseLength reads a line such as *3 or $5. Its size is 0 if it is unfinished or wrong.
func parseLength(b []byte, marker byte, invalid ProtocolError) (length int64, size int, err error) {
	// Nearly every length is short, and has arrived whole.
	if len(b) >= 4 && b[0] == marker && isDigit(b[1]) {
		length, size = int64(b[1]-'0'), 2
		for ; size < len(b)-2 && size < maxDigits && isDigit(b[size]); size++ {
			length = 10*length + int64(b[size]-'0')
		}
		if b[size] == '\r' && b[size+1] == '\n' {
			return length, size + 2, nil
		}
	}
	size = bytes.IndexByte(b[:min(len(b), maxHeaderBytes)], '\n') + 1
	switch {
	case size == 0 && len(b) < maxHeaderBytes:
		return 0, 0, nil
	case size == 0:
		return 0, 0, invalid
	case b[0] != marker:
		return 0, 0, ProtocolError(fmt.Sprintf("expected '%c', got '%s'", marker, b[:1]))
	case size < 4 || b[size-2] != '\r':
		return 0, 0, invalid
	}
	digits, sign := b[1:size-2], int64(1)
	if digits[0] == '-' && len(digits) > 1 {
		digits, sign = digits[1:], -1
	}
	length = 0
	for i, digit := range digits {
		if !isDigit(digit) || i == maxDigits {
			return 0, 0, invalid
		}
		length = 10*length + int64(digit-'0')
	}
	return sign * length, size, nil
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func (p *Parser) parseInline(input []byte, limits Limits) (int, error) {
	const tooBig = ProtocolError("too big inline request")
	limit := min(maxInlineBytes, limits.RequestBytes)
	input = input[:min(len(input), limit)]
	end := bytes.IndexByte(input[p.parsed:], '\n')
	if end < 0 {
		if p.parsed = len(input); p.parsed == limit {
			return 0, tooBig
		}
		return 0, nil
	}
	line := input[:p.parsed+end+1]
	p.parsed = 0
	if bytes.ContainsFunc(line, needsSplit) {
		split, err := words.Split(string(line))
		if err != nil {
			return 0, ProtocolError("unbalanced quotes in request")
		}
		for _, word := range split {
			p.words = append(p.words, []byte(word))
		}
	} else {
		for word := range bytes.FieldsSeq(line) {
			p.words = append(p.words, word)
		}
	}
	if len(p.words) > limits.Words {
		return 0, tooBig
	}
	return len(line), nil
}

// needsSplit reports the characters that make a line more than words between blanks, which need no copy.
func needsSplit(r rune) bool { return r == '"' || r == '\'' || r == '\v' || r == '\f' || r > '~' }
