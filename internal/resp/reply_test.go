package resp

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRepliesOfEveryTypeSurviveAnySplit(t *testing.T) {
	replies := []string{
		"+OK\r\n", "-ERR no\r\n", ":-12\r\n", "$-1\r\n", "$0\r\n\r\n", "$4\r\n\r\n\r\n\r\n", "*-1\r\n", "*0\r\n", "_\r\n",
		",1.5\r\n", "#t\r\n", "(123\r\n", "!3\r\nERR\r\n", "=5\r\ntxt:a\r\n", "~1\r\n:1\r\n", ">2\r\n+a\r\n*1\r\n$1\r\n*\r\n",
		"%1\r\n+k\r\n*2\r\n*0\r\n_\r\n", "|1\r\n+k\r\n+v\r\n:7\r\n", encode(strings.Repeat("x", 3*bufferBytes), "y"),
	}
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader} {
		r := NewReader(split(strings.NewReader(strings.Join(replies, ""))))
		for _, want := range replies {
			if got, err := r.ReadReply(); string(got) != want {
				t.Fatalf("read %.40q, %v; want %.40q", got, err, want)
			}
		}
		if _, err := r.ReadReply(); !errors.Is(err, io.EOF) {
			t.Errorf("after the last reply: %v", err)
		}
	}
}

func TestWhatIsNoReplyIsRefused(t *testing.T) {
	for _, input := range []string{"HTTP/1.1 400\r\n", "$x\r\n", "*2\r\n:1\r\n?", "$99999999999999999999\r\n"} {
		if size, err := new(Scanner).Scan([]byte(input)); size != 0 || err == nil {
			t.Errorf("%q: size %d, %v", input, size, err)
		}
	}
}

func TestRepliesAreTakenApart(t *testing.T) {
	elements := Elements([]byte("%3\r\n+a\r\n$2\r\nbc\r\n=6\r\ntxt:de\r\n:-4\r\n$-1\r\n*1\r\n+f\r\n"))
	var texts []string
	for _, element := range elements {
		texts = append(texts, string(Text(element)))
	}
	if want := []string{"a", "bc", "de", "-4", "", ""}; !slices.Equal(texts, want) {
		t.Fatalf("got %q, want %q", texts, want)
	}
	if n, ok := Int(elements[3]); n != -4 || !ok {
		t.Errorf("Int gave %d, %v", n, ok)
	}
}

func TestABulkOfAnyLengthIsMeasuredOnlyOnceItIsWhole(t *testing.T) {
	for _, length := range []int{0, 1, 9, 10, 99, 100, 999, 1000, 9999, 10_000, 100_000} {
		bulk := AppendBulk(nil, []byte(strings.Repeat("1", length)))
		if size := Length(append(bulk, ":1\r\n"...)); size != len(bulk) {
			t.Errorf("%d bytes: size %d, want %d", length, size, len(bulk))
		}
		for cut := range bulk {
			if size := Length(bulk[:cut:cut]); size != 0 {
				t.Fatalf("%d bytes, cut at %d: size %d", length, cut, size)
			}
		}
	}
}
