package sentinel

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/failover"
)

// recordFormat is the version of snapshots and of the file of remembered records.
const recordFormat = 1

// unwatchRetry spaces the attempts to tell the cluster of removed groups.
const unwatchRetry = 20 * time.Millisecond

// recordFile is the stored form of a set of records.
type recordFile struct {
	Format int                         `json:"format"`
	Groups map[string]*failover.Record `json:"groups"`
	Values valueSet                    `json:"values,omitempty"`
}

// newerFormatError tells a file from a later version from a damaged one.
type newerFormatError int

func (e newerFormatError) Error() string {
	return fmt.Sprintf("the records are in format %d, and this version reads up to %d: upgrade Picket", int(e), recordFormat)
}

func encodeRecords(groups map[string]*failover.Record) []byte {
	return mustEncode(recordFile{Format: recordFormat, Groups: groups})
}

func decodeRecords(data []byte) (map[string]*failover.Record, error) {
	file, err := decodeRecordFile(data)
	return file.Groups, err
}

func decodeRecordFile(data []byte) (file recordFile, err error) {
	err = json.Unmarshal(data, &file)
	if file.Format > recordFormat {
		return recordFile{}, newerFormatError(file.Format)
	}
	return file, err
}

// mustEncode is for plain data, which cannot fail to encode.
func mustEncode[T recordFile | valueChange | valueResult | failover.Change | failover.Report](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// records is the state that Raft replicates: one record per group, and the clients' values.
type records struct {
	byGroup  sync.Map
	values   values
	changed  func(group string, record *failover.Record)
	restored func()
}

func (r *records) get(group string) *failover.Record {
	value, _ := r.byGroup.Load(group)
	record, _ := value.(*failover.Record)
	return record
}

func (r *records) all() iter.Seq2[string, *failover.Record] {
	return func(yield func(string, *failover.Record) bool) {
		for group, record := range r.byGroup.Range {
			if !yield(group.(string), record.(*failover.Record)) {
				return
			}
		}
	}
}

// Apply takes a committed change. An entry that cannot be read changes nothing, on every monitor alike.
func (r *records) Apply(command []byte) []byte {
	if len(command) > 0 && command[0] == valueChangeMark {
		return r.values.apply(command[1:])
	}
	var change failover.Change
	if json.Unmarshal(command, &change) != nil {
		return nil
	}
	current := r.get(change.Group)
	if next := failover.Apply(current, change); next != current {
		r.byGroup.Store(change.Group, next)
		r.changed(change.Group, next)
	}
	return nil
}

func (r *records) Snapshot() []byte {
	committed, _ := r.values.copies()
	return mustEncode(recordFile{Format: recordFormat, Groups: maps.Collect(r.all()), Values: committed})
}

func (r *records) Restore(snapshot []byte) (err error) {
	var file recordFile
	if snapshot != nil {
		if file, err = decodeRecordFile(snapshot); err != nil {
			return err
		}
	}
	r.values.restore(file.Values)
	groups := file.Groups
	for group := range r.all() {
		if groups[group] == nil {
			r.byGroup.Delete(group)
		}
	}
	for group, record := range groups {
		r.byGroup.Store(group, record)
	}
	r.restored()
	return nil
}

func (m *monitor) recordChanged(name string, record *failover.Record) {
	if g, watched := m.group(name); watched {
		g.Poke()
	} else if slices.Contains(record.Watchers, m.id) {
		m.unwatched.Ring()
	}
}

func (m *monitor) propose(ctx context.Context, change failover.Change) error {
	_, err := m.quorum.Propose(ctx, mustEncode(change))
	return err
}

// keepUnwatching takes this monitor off the records of the groups that it no longer watches.
// It may have removed them in a minority, or been restarted without them.
func (m *monitor) keepUnwatching(ctx context.Context) {
	for await(ctx, m.unwatched, unwatchRetry) {
		for name, record := range m.records.all() {
			view := m.view.Load()
			if _, watched := m.group(name); watched || !view.Current || !slices.Contains(record.Watchers, m.id) {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, commandTimeout)
			if m.propose(attempt, failover.Change{Kind: failover.ChangeUnwatch, Group: name, By: m.id, Seats: view.Seats}) != nil {
				m.unwatched.Ring()
			}
			cancel()
		}
	}
}
