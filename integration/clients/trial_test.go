package main

import (
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/integration/harness"
)

func TestOnlyWholeAcknowledgementsCountAsLost(t *testing.T) {
	out := parseOutput("version 1.2\nack 1000 0\nerror 1020 refused\nack 1500 2\nack 1520 3\nack 1540 4")
	if lost := missing(out.acked, []string{"0", "3"}); len(lost) != 1 || lost[0].Value != 2 {
		t.Errorf("lost %v, want only value 2", lost)
	}
	if out.version != "1.2" || out.lastRemarks() != "error 1020 refused" {
		t.Errorf("version %q and remarks %q", out.version, out.lastRemarks())
	}
}

func TestPicketMustRecoverAndKeepEveryWriteOfASwitchover(t *testing.T) {
	for _, test := range []struct {
		trial  trial
		result result
		fails  bool
	}{
		{trial{kind: harness.Picket, fault: switchover}, result{recovered: true}, false},
		{trial{kind: harness.Picket, fault: switchover}, result{recovered: true, lost: 1}, true},
		{trial{kind: harness.Picket, fault: crash}, result{recovered: true, lost: 1}, false},
		{trial{kind: harness.Picket, fault: crash}, result{}, true},
		{trial{kind: harness.Sentinel, fault: switchover}, result{lost: 1}, false},
	} {
		if err := test.trial.judge(test.result); (err != nil) != test.fails {
			t.Errorf("%v, %s: judged %v", &test.trial, test.result.cell(), err)
		}
	}
}

func TestReportShowsATrialThatBrokeOff(t *testing.T) {
	measured := &trial{kind: harness.Picket, fault: crash, results: make([]result, len(clients))}
	measured.results[0] = result{output: output{version: "9"}, recovered: true, outage: time.Second, lost: 2}
	var text strings.Builder
	report(&text, []*trial{measured, {kind: harness.Sentinel, fault: crash}})
	if want := "| go-redis 9 | 1000 ms, 2 lost | not measured |"; !strings.Contains(text.String(), want) {
		t.Errorf("no %q in:\n%s", want, &text)
	}
}
