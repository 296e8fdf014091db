package resp

import (
	"math"
	"strings"
	"testing"
)

func TestRepliesInBothVersions(t *testing.T) {
	for _, c := range []struct {
		write        func(*Writer)
		resp2, resp3 string
	}{
		{func(w *Writer) { w.Simple("a\r\n+b") }, "+a  +b|", "+a  +b|"},
		{func(w *Writer) { w.Error("ERR a\nb") }, "-ERR a b|", "-ERR a b|"},
		{func(w *Writer) { w.Int(9); w.Int(10); w.Int(100); w.Int(-1) }, ":9|:10|:100|:-1|", ":9|:10|:100|:-1|"},
		{func(w *Writer) { w.BulkInt(9); w.BulkInt(math.MinInt64) }, "$1|9|$20|-9223372036854775808|", "$1|9|$20|-9223372036854775808|"},
		{func(w *Writer) { w.Bulks("", "a") }, "*2|$0||$1|a|", "*2|$0||$1|a|"},
		{func(w *Writer) { w.Null(); w.NullArray() }, "$-1|*-1|", "_|_|"},
		{func(w *Writer) { w.Map(1); w.Set(2); w.Push(3) }, "*2|*2|*3|", "%1|~2|>3|"},
		{func(w *Writer) { w.Double(0.5) }, "$3|0.5|", ",0.5|"},
		{func(w *Writer) { w.OK(); w.Verbatim("a") }, "+OK|$1|a|", "+OK|=5|txt:a|"},
		{func(w *Writer) { w.OK(); w.Int(1); w.Int(2); w.MapSince(5, 1) }, "+OK|*2|:1|:2|", "+OK|%1|:1|:2|"},
	} {
		for resp3, want := range map[bool]string{false: c.resp2, true: c.resp3} {
			w := NewWriter(resp3)
			c.write(w)
			if got := strings.ReplaceAll(string(w.Bytes()), "\r\n", "|"); got != want {
				t.Errorf("wrote %q, want %q", got, want)
			}
			w.Release()
		}
	}
}
