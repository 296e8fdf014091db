package sentinel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/quorum"
)

// A new cluster starts with an empty log, and Redis cannot tell it the values as it can the masters.
// So each monitor keeps its last copies in a file, offers them to the cluster that it joins, and
// tells its peers of them, who do not answer with less in the meantime.
const (
	valuesFile = "values.json"
	// valuesGossip is no group's name, as those have no control characters.
	valuesGossip = "\x01values"
	offerRetry   = 50 * time.Millisecond
)

// recallValues reads the file. If it is damaged, the log or the peers have the values.
func (m *monitor) recallValues() {
	path := filepath.Join(m.options.StateDir, valuesFile)
	var file recordFile
	data, err := os.ReadFile(path)
	if err == nil {
		file, err = decodeRecordFile(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.log.Warn("The remembered values cannot be read, and will be learned again", zap.String("file", path), zap.Error(err))
		return
	}
	v := &m.records.values
	v.update(func() { v.remember(file.Values) })
}

// keepValues saves, gossips and offers the remembered values as they change.
func (m *monitor) keepValues(ctx context.Context) {
	file := saver{path: filepath.Join(m.options.StateDir, valuesFile)}
	for failing := false; ; {
		changed := m.records.values.changed()
		committed, remembered := m.records.values.copies()
		var retry <-chan time.Time
		if len(remembered) > 0 {
			m.quorum.Publish(valuesGossip, mustEncode(recordFile{Values: withoutData(remembered)}))
			err := file.write(mustEncode(recordFile{Format: recordFormat, Values: remembered}))
			if err != nil && !failing {
				m.log.Warn("Cannot save the values; it will be tried again", zap.Error(err))
			}
			if failing = err != nil; failing {
				retry = time.After(saveRetry)
			}
			if !m.offerValues(ctx, committed, remembered) {
				retry = time.After(offerRetry)
			}
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

func withoutData(set valueSet) valueSet {
	brief := valueSet{}
	for name, value := range set {
		brief[name] = status.Value{Version: value.Version, Rank: value.Rank}
	}
	return brief
}

// offerValues reports whether the cluster has all that this monitor remembers.
func (m *monitor) offerValues(ctx context.Context, committed, remembered valueSet) bool {
	for name, value := range remembered {
		if !value.Outranks(committed[name]) {
			continue
		}
		if !m.view.Load().Current {
			return false
		}
		if _, err := m.proposeValue(ctx, valueChange{Kind: valueOffer, Name: name, Value: value}); err != nil {
			return false
		}
	}
	return true
}

func (m *monitor) valuesHeard(from string, gossip []byte) {
	var file recordFile
	err := json.Unmarshal(gossip, &file)
	v := &m.records.values
	v.update(func() {
		if v.elsewhere[from] = file.Values; err != nil {
			delete(v.elsewhere, from)
		}
	})
}

// bestCopy returns the best copy that this monitor or a live peer remembers, and who does.
// Peers with a seat in another cluster may belong to another deployment.
func (m *monitor) bestCopy(name string) (best status.Value, holder string) {
	view, v := m.quorum.View(), &m.records.values
	v.mu.Lock()
	defer v.mu.Unlock()
	best, holder = v.remembered[name], m.id
	for id, theirs := range v.elsewhere {
		peer := view.Peers[id]
		if peer.State == quorum.Alive && (peer.Cluster == "" || peer.Cluster == view.Cluster) && theirs[name].Outranks(best) {
			best, holder = theirs[name], id
		}
	}
	return best, holder
}

// awaitOffers waits until the cluster has the best copy that is known to exist.
func (m *monitor) awaitOffers(ctx context.Context, name string) error {
	v := &m.records.values
	for best, holder := m.bestCopy(name); ; {
		changed := v.changed()
		if committed, _ := v.copies(); !best.Outranks(committed[name]) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("monitor %s has a later copy of the value, and has not passed it on yet", holder)
		}
	}
}
