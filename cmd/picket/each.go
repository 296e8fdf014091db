package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/picket-ha/picket/internal/client"
	"github.com/picket-ha/picket/internal/status"
)

// receipt is how one monitor took a change.
type receipt struct {
	Monitor status.Addr `json:"monitor"`
	ID      string      `json:"id,omitempty"`
	OK      bool        `json:"ok"`
	Result  string      `json:"result"`
}

// tellEach makes a change on every member at once. One that gave no status counts as a failure.
func tellEach(members []*client.Member, tell func(*client.Member) (result string, err error)) []receipt {
	receipts := make([]receipt, len(members))
	var telling sync.WaitGroup
	for i, m := range members {
		telling.Go(func() {
			result, err := "", m.Err
			if err == nil {
				result, err = tell(m)
			}
			if err != nil {
				result = causeAt(m, err)
			}
			receipts[i] = receipt{Monitor: m.Addr, ID: m.ID, OK: err == nil, Result: result}
		})
	}
	telling.Wait()
	return receipts
}

// causeAt is an error without the address that it starts with.
func causeAt(m *client.Member, err error) string {
	return strings.TrimPrefix(err.Error(), m.Addr.String()+": ")
}

// report prints the receipts, and fails unless all are good.
func (c call) report(receipts []receipt) error {
	failed := 0
	for _, r := range receipts {
		result := good(r.Result)
		if !r.OK {
			failed, result = failed+1, bad(r.Result)
		}
		if !c.asJSON {
			c.line("%s: %s", r.Monitor, result)
		}
	}
	if c.asJSON {
		if err := c.json(receipts); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s did not take the change; the command is safe to run again", failed, count(len(receipts), "monitor"))
	}
	return nil
}
