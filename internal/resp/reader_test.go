package resp

import (
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var testLimits = Limits{Words: 8, WordBytes: 20 << 10, RequestBytes: 30 << 10}

// readAll returns the requests up to the first error.
func readAll(source io.Reader, limits Limits) (requests [][]string, err error) {
	r := NewReader(source)
	defer r.Release()
	for {
		words, err := r.Read(limits)
		if err != nil {
			return requests, err
		}
		var request []string
		for _, word := range words {
			request = append(request, string(word))
		}
		requests = append(requests, request)
	}
}

func encode(words ...string) string {
	var w Writer
	w.Bulks(words...)
	return string(w.Bytes())
}

func TestPipelinedRequestsSurviveAnySplit(t *testing.T) {
	big := strings.Repeat("x", 3*bufferBytes)
	input := "PING\n\r\n*0\r\n*-1\r\n" + encode("a", "", "b\r\n") + ` auth  "p w" 'é'` + "\r\n" + encode(big, "c") + "d\u00a0e\r\n"
	round := [][]string{{"PING"}, {"a", "", "b\r\n"}, {"auth", "p w", "é"}, {big, "c"}, {"d\u00a0e"}}
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		got, err := readAll(split(strings.NewReader(input+input)), testLimits)
		if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, append(round, round...)) {
			t.Errorf("read %.20q, then %v", got, err)
		}
	}
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	half := strings.Repeat("x", 16<<10)
	for input, want := range map[string]ProtocolError{
		"*x\r\n":                          "invalid multibulk length",
		"*\r\n":                           "invalid multibulk length",
		"*1\n":                            "invalid multibulk length",
		"*9\r\n":                          "invalid multibulk length",
		"*" + strings.Repeat("1", 40):     "invalid multibulk length",
		"*1\r\n*1\r\n":                    "expected '$', got '*'",
		"*1\r\n$-1\r\n":                   "invalid bulk length",
		"*1\r\n$20481\r\n":                "invalid bulk length",
		"*1\r\n$9223372036854775807\r\n":  "invalid bulk length",
		"*1\r\n$18446744073709551617\r\n": "invalid bulk length",
		"*1\r\n$1\r\nabc":                 "expected CRLF after a bulk string",
		encode(half, half):                "invalid bulk length",
		half + half:                       "too big inline request",
		"1 2 3 4 5 6 7 8 9\n":             "too big inline request",
		"auth \"x\n":                      "unbalanced quotes in request",
	} {
		if _, err := readAll(strings.NewReader(input), testLimits); !errors.Is(err, want) {
			t.Errorf("%.30q failed with %v, want %v", input, err, want)
		}
	}
}

func TestClaimedLengthsAllocateNothing(t *testing.T) {
	r := NewReader(strings.NewReader("*1000000\r\n$1000000000\r\nabc"))
	defer r.Release()
	_, err := r.Read(Limits{Words: 1 << 30, WordBytes: 1 << 30, RequestBytes: 1 << 30})
	if !errors.Is(err, io.EOF) || len(r.buffer) != bufferBytes || cap(r.parser.words) > keptWords {
		t.Errorf("holding %d bytes and %d words after %v", len(r.buffer), cap(r.parser.words), err)
	}
}

func TestBufferedReturnsWhatFollowsARequest(t *testing.T) {
	r := NewReader(strings.NewReader(encode("picket", "peer") + "\x00raw"))
	defer r.Release()
	if _, err := r.Read(testLimits); err != nil || string(r.Buffered()) != "\x00raw" {
		t.Errorf("left %q after %v", r.Buffered(), err)
	}
}

func TestSteadyRequestsDoNotAllocate(t *testing.T) {
	r := NewReader(strings.NewReader(strings.Repeat(encode("sentinel", "master", "m")+"sentinel master m\r\n", 1000)))
	defer r.Release()
	allocations := testing.AllocsPerRun(500, func() {
		for range 2 {
			if _, err := r.Read(testLimits); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations per pair of requests", allocations)
	}
}

func FuzzReader(f *testing.F) {
	f.Add("PING\r\n" + encode("a", "b"))
	f.Add("*2\r\n$1\r\na\r\n$-5\r\n")
	f.Add("a \"b\\x41\" 'c'\n*0\r\n")
	limits := Limits{Words: 4, WordBytes: 40, RequestBytes: 200}
	f.Fuzz(func(t *testing.T, input string) {
		whole, wholeErr := readAll(strings.NewReader(input), limits)
		split, splitErr := readAll(iotest.OneByteReader(strings.NewReader(input)), limits)
		if !reflect.DeepEqual(whole, split) || !errors.Is(wholeErr, splitErr) {
			t.Fatalf("whole: %q, %v; byte by byte: %q, %v", whole, wholeErr, split, splitErr)
		}
		for _, request := range whole {
			again, _ := readAll(strings.NewReader(encode(request...)), testLimits)
			if len(request) > limits.Words || !reflect.DeepEqual(again, [][]string{request}) {
				t.Fatalf("%q came back as %q", request, again)
			}
		}
	})
}
