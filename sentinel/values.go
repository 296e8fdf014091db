package sentinel

import (
	"encoding/json"
	"fmt"
	"maps"
	"sync"

	"github.com/picket-ha/picket/internal/status"
)

// Bounds on the values.
const (
	maxValues       = 1024
	maxValueName    = 255
	maxValueBytes   = 256 << 10
	maxValuesInAll  = 4 << 20
	valueChangeMark = 'v' // starts an entry of the log that holds a valueChange
)

// What an entry does to a value.
const (
	valueRead  = "read"  // nothing: once it is applied, the proposer is current
	valueSwap  = "swap"  // replaces it if it has the version given
	valueOffer = "offer" // replaces it with a copy from an earlier cluster, if that outranks it
)

// valueChange is one entry of the Raft log. Its JSON names are part of the store's format.
type valueChange struct {
	Kind  string       `json:"kind"`
	Name  string       `json:"name"`
	Value status.Value `json:"value,omitzero"`
}

type valueResult struct {
	Value   status.Value
	Swapped bool
	Refusal string
}

type valueSet = map[string]status.Value

// values holds the clients' values. The zero value is empty.
type values struct {
	mu sync.Mutex
	// committed is part of the replicated state.
	committed valueSet
	// remembered has the best copy of each that this monitor has seen. It outlives the cluster.
	remembered valueSet
	// elsewhere has what each peer remembers, without the data.
	elsewhere map[string]valueSet
	next      chan struct{}
}

// changed returns a channel that is closed at the next change.
func (v *values) changed() <-chan struct{} {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.next == nil {
		v.next = make(chan struct{})
	}
	return v.next
}

func (v *values) update(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.committed == nil {
		v.committed, v.remembered, v.elsewhere = valueSet{}, valueSet{}, map[string]valueSet{}
	}
	change()
	if v.next != nil {
		close(v.next)
		v.next = nil
	}
}

func (v *values) copies() (committed, remembered valueSet) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.committed), maps.Clone(v.remembered)
}

func (v *values) recalled(name string) status.Value {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.remembered[name]
}

// remember is called with the lock held.
func (v *values) remember(set valueSet) {
	for name, value := range set {
		if value.Outranks(v.remembered[name]) {
			v.remembered[name] = value
		}
	}
}

func (v *values) restore(set valueSet) {
	v.update(func() {
		clear(v.committed)
		maps.Copy(v.committed, set)
		v.remember(set)
	})
}

// apply takes a committed change, and returns its valueResult. Applying one twice changes nothing more.
func (v *values) apply(entry []byte) []byte {
	var change valueChange
	if json.Unmarshal(entry, &change) != nil {
		return nil
	}
	var result valueResult
	v.update(func() { result = v.commit(change) })
	return mustEncode(result)
}

func (v *values) commit(c valueChange) valueResult {
	current, next := v.committed[c.Name], c.Value
	switch {
	case c.Kind == valueSwap && next.Version == current.Version:
		if refusal := v.refuse(c.Name, next); refusal != "" {
			return valueResult{Refusal: refusal}
		}
	case c.Kind == valueOffer && next.Outranks(current):
	default:
		return valueResult{Value: current}
	}
	next.Version = max(next.Version, current.Version+1)
	v.committed[c.Name] = next
	v.remember(valueSet{c.Name: next})
	return valueResult{Value: next, Swapped: true}
}

func (v *values) refuse(name string, next status.Value) string {
	current, exists := v.committed[name]
	size := len(next.Data) - len(current.Data)
	grows := size > 0
	for _, value := range v.committed {
		size += len(value.Data)
	}
	switch {
	case next.Rank < current.Rank:
		return fmt.Sprintf("the value has rank %d, and a rank never falls", current.Rank)
	case !exists && len(v.committed) >= maxValues:
		return fmt.Sprintf("%d values are stored already, which is the limit", maxValues)
	case grows && size > maxValuesInAll:
		return fmt.Sprintf("the values would take %d bytes in all, and the limit is %d", size, maxValuesInAll)
	}
	return ""
}
