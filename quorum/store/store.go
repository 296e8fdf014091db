// Package store keeps a seat's Raft log, votes and snapshots on disk, and keeps
// the disk's failures from crashing the process.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/picket-ha/picket/quorum/link"
)

var (
	// ErrDamaged marks a store that retrying will not mend.
	ErrDamaged = errors.New("the store is damaged")
	// ErrFormat marks a sound store that this build must not touch.
	ErrFormat = errors.New("unsupported store format")
)

const (
	liveName    = "raft"
	damagedName = "raft.damaged"
	logName     = "log.db"
	lockTimeout = time.Second
)

var identityKey = []byte("PicketIdentity")

// Identity says whose log this is. It is kept inside the log's file, so that a
// monitor that has lost its votes cannot keep the seat that cast them.
type Identity struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Seat    string `json:"seat"`
}

// Options locates a store.
type Options struct {
	Dir     string
	Formats link.Range
	Log     hclog.Logger
	// BeforeWrite, if set, runs before each write to the log's file and may delay or fail it.
	BeforeWrite func() error
	// OnFailure reports that Failure has become non-nil.
	OnFailure func()
}

// Store is a raft.LogStore and a raft.StableStore.
type Store struct {
	Snapshots raft.SnapshotStore

	opts Options
	bolt *raftboltdb.BoltStore

	mu       sync.Mutex
	identity Identity
	failure  error
	writing  time.Time // when the write in progress began
	lastTook time.Duration
	lastSlow time.Time
}

// Open opens and checks the store in opts.Dir. The error is fs.ErrNotExist if there is none.
func Open(opts Options) (*Store, error) {
	info, err := os.Stat(filepath.Join(opts.Dir, liveName, logName))
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return nil, fmt.Errorf("%w: its log is empty", ErrDamaged)
	}
	// Opening it for writing changes the file, which must not happen to another version's.
	if err := contain(func() error { return checkFormat(opts) }); err != nil {
		return nil, err
	}
	return open(opts, (*Store).check)
}

// Create makes an empty store in place of any other.
func Create(opts Options, identity Identity) (*Store, error) {
	if err := Remove(opts.Dir); err != nil {
		return nil, err
	}
	if err := os.Mkdir(filepath.Join(opts.Dir, liveName), 0o700); err != nil {
		return nil, err
	}
	s, err := open(opts, func(s *Store) error { return s.setIdentity(identity) })
	if err != nil {
		return nil, errors.Join(err, Remove(opts.Dir))
	}
	return s, nil
}

// Remove deletes the store. The log goes first: snapshots without it are no store.
func Remove(dir string) error {
	live := filepath.Join(dir, liveName)
	return errors.Join(os.RemoveAll(filepath.Join(live, logName)), os.RemoveAll(live))
}

// SetAside moves the store out of the way, in place of the last one, and returns its new path.
func SetAside(dir string) (string, error) {
	aside := filepath.Join(dir, damagedName)
	if err := os.RemoveAll(aside); err != nil {
		return "", err
	}
	return aside, os.Rename(filepath.Join(dir, liveName), aside)
}

func open(opts Options, prepare func(*Store) error) (*Store, error) {
	s := &Store{opts: opts}
	live := filepath.Join(opts.Dir, liveName)
	err := contain(func() (err error) {
		if s.bolt, err = openLog(opts.Dir, false); err != nil {
			return err
		}
		if err := prepare(s); err != nil {
			return err
		}
		s.Snapshots, err = raft.NewFileSnapshotStoreWithLogger(live, 1, opts.Log)
		return err
	})
	if err != nil {
		if s.bolt != nil {
			_ = s.Close()
		}
		return nil, err
	}
	return s, nil
}

func openLog(dir string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(dir, liveName, logName),
		BoltOptions:             &bbolt.Options{Timeout: lockTimeout, FreelistType: bbolt.FreelistMapType, ReadOnly: readOnly},
		MsgpackUseNewTimeFormat: true,
	})
}

func checkFormat(opts Options) (err error) {
	s := &Store{opts: opts}
	if s.bolt, err = openLog(opts.Dir, true); err != nil {
		return err
	}
	defer s.Close()
	if err := s.readIdentity(); err != nil {
		return err
	}
	if !opts.Formats.Has(s.identity.Format) {
		return fmt.Errorf("%w: %s has format %d, and this version of Picket supports %v",
			ErrFormat, filepath.Join(opts.Dir, liveName), s.identity.Format, opts.Formats)
	}
	return nil
}

func (s *Store) readIdentity() error {
	raw, err := s.bolt.Get(identityKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return errors.New("it names no seat")
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, &s.identity)
}

// check reads everything that Raft will read, so that damage shows before the seat votes.
func (s *Store) check() error {
	if err := s.readIdentity(); err != nil {
		return err
	}
	first, firstErr := s.bolt.FirstIndex()
	last, lastErr := s.bolt.LastIndex()
	err := errors.Join(firstErr, lastErr)
	for index := max(first, 1); err == nil && index <= last; index++ {
		err = s.readLog(index, new(raft.Log))
	}
	return err
}

// classify marks as damage every error that is not the operating system's.
func classify(err error) error {
	var errno syscall.Errno
	var pathErr *fs.PathError
	if err == nil || errors.As(err, &errno) || errors.As(err, &pathErr) || errors.Is(err, bolterrors.ErrTimeout) ||
		errors.Is(err, ErrFormat) || errors.Is(err, ErrDamaged) || isGrowthFailure(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// Identity returns whose log this is.
func (s *Store) Identity() Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// SetFormat records that the log may now hold entries of a later format.
func (s *Store) SetFormat(format int) {
	identity := s.Identity()
	if format > identity.Format {
		identity.Format = format
		s.must(func() error { return s.setIdentity(identity) })
	}
}

func (s *Store) setIdentity(identity Identity) error {
	raw, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	if err := s.timed(func() error { return s.bolt.Set(identityKey, raw) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity = identity
	return nil
}

// Close releases the log's file. It gives up if a panic inside bolt has left a lock held.
func (s *Store) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- contain(s.bolt.Close) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(lockTimeout):
		return errors.New("the store did not close")
	}
}
