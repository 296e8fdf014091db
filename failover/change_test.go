package failover

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/status"
)

var nodeA, nodeB, nodeC = Addr{Host: "a", Port: 1}, Addr{Host: "b", Port: 1}, Addr{Host: "c", Port: 1}

type entry struct {
	before *Record
	change Change
}

// groupLife is one change of each kind, in the order of a group's life, each with the record that
// it was decided on.
func groupLife() (entries []entry) {
	var record *Record
	add := func(c Change) {
		if record != nil {
			c.Epoch, c.Revision = record.Epoch, record.Revision
		}
		entries = append(entries, entry{record, c})
		record = Apply(record, c)
	}
	members, seats := []Member{{Addr: nodeA}, {Addr: nodeB}, {Addr: nodeC}}, []string{"m1", "m2"}
	add(Change{Kind: ChangeRegister, By: "m1", Record: &Record{Master: nodeA, Chain: Chain{{ID: "id1"}}, Members: members[:1]}})
	add(Change{Kind: ChangeWatch, By: "m2", Seats: seats})
	add(Change{Kind: ChangeUpdate, Members: members, RunID: "run-a"})
	add(Change{Kind: ChangeRefuse, Op: evidence(status.Operation{Outcome: OutcomeRefused})})
	op := status.Operation{Epoch: 1, Kind: KindFailover, Driver: "m1", From: nodeA}
	add(Change{Kind: ChangeBegin, Op: evidence(op)})
	op.To = nodeB
	add(Change{Kind: ChangeChoose, Op: evidence(op), Node: nodeB})
	op.Promoted, op.Outcome = time.Unix(1, 0), OutcomePromoted
	add(Change{Kind: ChangePromote, Op: evidence(op), Node: nodeB, RunID: "run-b", Eras: []Era{{ID: "id2", Parent: "id1"}}})
	add(Change{Kind: ChangeEnd, Op: evidence(op), Nodes: []Addr{nodeA}})
	add(Change{Kind: ChangeAdmit, Node: nodeC, RunID: "run-c"})
	add(Change{Kind: ChangeAdopt, Op: evidence(status.Operation{Epoch: 2}), Node: nodeC, RunID: "run-c", Eras: []Era{{ID: "id3"}}})
	add(Change{Kind: ChangeDrop, Nodes: []Addr{nodeA}})
	add(Change{Kind: ChangeUnwatch, By: "m2", Seats: seats})
	return entries
}

// content is a record without the count of its changes.
func content(t *testing.T, r *Record) string {
	t.Helper()
	if r == nil {
		return ""
	}
	plain := *r
	plain.Revision = 0
	text, err := json.Marshal(plain)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestChangeAppliedTwiceIsAppliedOnce(t *testing.T) {
	for _, e := range groupLife() {
		t.Run(string(e.change.Kind), func(t *testing.T) {
			before := content(t, e.before)
			once := Apply(e.before, e.change)
			if content(t, once) == before {
				t.Fatal("it changed nothing")
			}
			if content(t, e.before) != before {
				t.Error("it changed the record in place")
			}
			if got, want := content(t, Apply(once, e.change)), content(t, once); got != want {
				t.Errorf("twice: %s\nonce:  %s", got, want)
			}
		})
	}
}

func TestChangeFromAnEarlierEpochIsRejected(t *testing.T) {
	for _, e := range groupLife() {
		switch e.change.Kind {
		case ChangeWatch, ChangeUnwatch, ChangeAdmit:
			// These are an operator's word, which holds in any epoch.
			continue
		}
		t.Run(string(e.change.Kind), func(t *testing.T) {
			current := e.before
			if current == nil {
				current = Apply(nil, e.change)
			}
			// Another driver has begun, and has chosen the same node.
			op := status.Operation{Epoch: current.Epoch + 1, Driver: "m2"}
			current = Apply(current, Change{Kind: ChangeBegin, Epoch: current.Epoch, Revision: current.Revision, Op: evidence(op)})
			op.To = nodeB
			current = Apply(current, Change{Kind: ChangeChoose, Epoch: op.Epoch, Op: evidence(op), Node: nodeB})
			if current.Op == nil || current.Op.Driver != "m2" {
				t.Fatalf("the other driver did not begin: %s", content(t, current))
			}
			if next := Apply(current, e.change); next != current {
				t.Errorf("it was applied: %s", content(t, next))
			}
		})
	}
}
