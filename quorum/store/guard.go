package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

const (
	slowWrite = 500 * time.Millisecond
	// slowFor is how long one slow write marks the store as slow.
	slowFor = 30 * time.Second
	// maxPace keeps a disk that hung once from stretching every timeout without end.
	maxPace = 2 * time.Second
)

// contain turns bolt's panics, and faults in its mapped file, into errors.
func contain(op func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, cause)
		}
	}()
	return classify(op())
}

// isGrowthFailure recognises the full-disk errors that bolt flattens into text.
func isGrowthFailure(err error) bool {
	text := err.Error()
	return strings.Contains(text, "file resize error") || strings.Contains(text, "file sync error") ||
		strings.Contains(text, "mmap allocate error")
}

// must runs op, and ends the calling goroutine if it fails. Raft panics on some
// store errors, and to carry on past a lost write would be unsafe. To the other
// seats this looks like a crash, which Raft is built for; the owner sees Failure
// and shuts the rest down.
func (s *Store) must(op func() error) {
	err := s.Failure()
	if err == nil {
		err = contain(op)
	}
	if err != nil {
		s.Fail(err)
		runtime.Goexit()
	}
}

// Fail takes the store out of service.
func (s *Store) Fail(cause error) {
	s.mu.Lock()
	if s.failure == nil {
		s.failure = cause
	}
	s.mu.Unlock()
	s.opts.OnFailure()
}

// Failure returns what took the store out of service, or nil.
func (s *Store) Failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Run calls op, which uses the store, and returns its error, the store's failure or its panic.
func (s *Store) Run(op func() error) error {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		err = contain(op)
	}()
	<-done
	if err == nil {
		err = s.Failure()
	}
	return err
}

func (s *Store) timed(write func() error) error {
	began := time.Now()
	s.mu.Lock()
	s.writing = began
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writing, s.lastTook = time.Time{}, time.Since(began)
		if s.lastTook > slowWrite {
			s.lastSlow = time.Now()
		}
	}()
	if s.opts.BeforeWrite != nil {
		if err := s.opts.BeforeWrite(); err != nil {
			return err
		}
	}
	return write()
}

// Pace returns how long a write takes at present, and whether one is or was lately too slow.
func (s *Store) Pace() (took time.Duration, slow bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var waiting time.Duration
	if !s.writing.IsZero() {
		waiting = time.Since(s.writing)
	}
	return min(max(s.lastTook, waiting), maxPace), waiting > slowWrite || time.Since(s.lastSlow) < slowFor
}

func (s *Store) write(op func() error) error {
	s.must(func() error { return s.timed(op) })
	return nil
}

// read passes on the one error that Raft expects from op.
func (s *Store) read(expected error, op func() error) (err error) {
	s.must(func() error {
		if err = op(); errors.Is(err, expected) {
			return nil
		}
		return err
	})
	return err
}

// checksum covers an entry, as bolt checks only its own meta pages.
func checksum(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(header), crc32.IEEETable, entry.Data))
}

func (s *Store) readLog(index uint64, entry *raft.Log) error {
	if err := s.bolt.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	entry.Extensions = nil
	return nil
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	return s.read(raft.ErrLogNotFound, func() error { return s.readLog(index, entry) })
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		summed[i] = new(*entry)
		summed[i].Extensions = checksum(entry)
	}
	return s.write(func() error { return s.bolt.StoreLogs(summed) })
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.bolt.DeleteRange(first, last) })
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (index uint64, err error) {
	s.must(func() error { index, err = s.bolt.FirstIndex(); return err })
	return index, nil
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (index uint64, err error) {
	s.must(func() error { index, err = s.bolt.LastIndex(); return err })
	return index, nil
}

// IsMonotonic makes Raft clear the log when it installs a snapshot. A stale
// log left in place can make it install snapshots for ever.
func (*Store) IsMonotonic() bool { return true }

// Set implements raft.StableStore.
func (s *Store) Set(key, value []byte) error {
	return s.write(func() error { return s.bolt.Set(key, value) })
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.write(func() error { return s.bolt.SetUint64(key, value) })
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) (value []byte, err error) {
	err = s.read(raftboltdb.ErrKeyNotFound, func() error { value, err = s.bolt.Get(key); return err })
	return value, err
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (value uint64, err error) {
	err = s.read(raftboltdb.ErrKeyNotFound, func() error { value, err = s.bolt.GetUint64(key); return err })
	return value, err
}
