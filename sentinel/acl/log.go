package acl

import (
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// A refusal is counted in an entry like it, if that is one of the latest few and is recent.
	mergeDepth  = 10
	mergeWindow = time.Minute
	// maxLoggedName bounds the text that a stranger can leave in an entry.
	maxLoggedName = 256
)

// Log holds the latest refusals, for ACL LOG. It is safe for concurrent use.
type Log struct {
	limit int

	mu      sync.Mutex
	entries []Entry // newest first
	nextID  int64
}

// Entry is a refusal, or several that are alike.
type Entry struct {
	Denial
	ID       int64
	Count    int64
	Username string
	// Client describes the latest client that was refused.
	Client           string
	Created, Updated time.Time
}

// Add records a refusal.
func (l *Log) Add(denial Denial, username, client string, now time.Time) {
	denial.Object, username = clip(denial.Object), clip(username)
	l.mu.Lock()
	defer l.mu.Unlock()
	alike := slices.IndexFunc(l.entries[:min(mergeDepth, len(l.entries))], func(e Entry) bool {
		return e.Denial == denial && e.Username == username && now.Sub(e.Updated) <= mergeWindow
	})
	entry := Entry{Denial: denial, ID: l.nextID, Username: username, Created: now}
	if alike >= 0 {
		entry = l.entries[alike]
		l.entries = slices.Delete(l.entries, alike, alike+1)
	} else {
		l.nextID++
	}
	entry.Count++
	entry.Client, entry.Updated = client, now
	l.entries = slices.Insert(l.entries, 0, entry)
	l.entries = l.entries[:min(l.limit, len(l.entries))]
}

func clip(name string) string { return strings.Clone(name[:min(len(name), maxLoggedName)]) }

// Latest returns up to count entries, newest first.
func (l *Log) Latest(count int) []Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries[:min(max(count, 0), len(l.entries))])
}

// Reset empties the log.
func (l *Log) Reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = nil
}
