package sentinel

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/status"
)

func commitValue(t *testing.T, r *records, kind, name string, version, rank uint64, data string) (result valueResult) {
	t.Helper()
	change := valueChange{Kind: kind, Name: name, Value: status.Value{Version: version, Rank: rank, Data: []byte(data)}}
	if err := json.Unmarshal(r.Apply(append([]byte{valueChangeMark}, mustEncode(change)...)), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAValueChangesOnlyByItsVersionOrABetterCopy(t *testing.T) {
	r := new(records)
	for i, step := range []struct {
		kind          string
		version, rank uint64
		data, want    string
	}{
		{valueSwap, 1, 0, "early", "0 0  false"},
		{valueSwap, 0, 1, "a", "1 1 a true"},
		{valueSwap, 0, 1, "a", "1 1 a false"},
		{valueOffer, 9, 0, "busier but behind", "1 1 a false"},
		{valueOffer, 5, 1, "b", "5 1 b true"},
		{valueOffer, 2, 3, "c", "6 3 c true"},
		{valueOffer, 2, 3, "c", "6 3 c false"},
		{valueRead, 6, 3, "", "6 3 c false"},
	} {
		result := commitValue(t, r, step.kind, "x", step.version, step.rank, step.data)
		if got := fmt.Sprintf("%d %d %s %v", result.Value.Version, result.Value.Rank, result.Value.Data, result.Swapped); got != step.want {
			t.Errorf("step %d gave %q, want %q", i, got, step.want)
		}
	}
	if refusal := commitValue(t, r, valueSwap, "x", 6, 2, "").Refusal; !strings.Contains(refusal, "never falls") {
		t.Errorf("a lower rank gave %q", refusal)
	}
}

func TestValuesAreInSnapshots(t *testing.T) {
	first, second := new(records), &records{restored: func() {}}
	commitValue(t, first, valueSwap, "x", 0, 0, "\xff\x00")
	if err := second.Restore(first.Snapshot()); err != nil {
		t.Fatal(err)
	}
	if got := commitValue(t, second, valueRead, "x", 0, 0, "").Value; string(got.Data) != "\xff\x00" || got.Version != 1 {
		t.Errorf("the snapshot held %+v", got)
	}
}

func TestValuesAreBoundedInNumberAndSize(t *testing.T) {
	for data, fit := range map[string]int{"": maxValues, strings.Repeat("x", maxValueBytes): maxValuesInAll / maxValueBytes} {
		r := new(records)
		for i := range fit + 1 {
			result := commitValue(t, r, valueSwap, fmt.Sprint(i), 0, 0, data)
			if result.Swapped != (i < fit) || result.Swapped == strings.Contains(result.Refusal, "limit") {
				t.Fatalf("value %d of %d bytes: swapped is %v, with %q", i, len(data), result.Swapped, result.Refusal)
			}
		}
	}
}
