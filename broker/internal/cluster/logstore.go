package cluster

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/internal/wal"
)

// The bounds of the entries that a logStore keeps in memory. It always keeps the last.
const (
	recentBytes   = 16 << 20
	recentEntries = 256
)

// A disk hangs if an append takes this many election timeouts, and longer than at 4 MB/s.
const (
	diskPatience = 25
	timePerByte  = 250 * time.Nanosecond
)

// A logStore is the store's own log as Raft's LogStore. An entry there is Raft's
// data, and then its type in one byte.
type logStore struct {
	store replica.Store

	patience time.Duration             // with an append, apart from the time for its bytes
	due      atomic.Pointer[time.Time] // of the append under way

	mu     sync.Mutex
	recent []raft.Log // the end of the log, which is about to be sent or applied
	bytes  int
}

// FirstIndex implements [raft.LogStore].
func (s *logStore) FirstIndex() (uint64, error) {
	if start, last := s.store.Bounds(); last.Index > start.Index {
		return start.Index + 1, nil
	}
	return 0, nil
}

// LastIndex implements [raft.LogStore].
func (s *logStore) LastIndex() (uint64, error) {
	if start, last := s.store.Bounds(); last.Index > start.Index {
		return last.Index, nil
	}
	return 0, nil
}

// GetLog implements [raft.LogStore].
func (s *logStore) GetLog(index uint64, log *raft.Log) error {
	if s.recall(index, log) {
		return nil
	}
	e, err := s.store.Entry(index)
	if errors.Is(err, wal.ErrNotFound) {
		return raft.ErrLogNotFound
	}
	if err != nil {
		return err
	}
	end := len(e.Data) - 1
	if end < 0 {
		return fmt.Errorf("entry %d has no type", index)
	}
	*log = raft.Log{Index: index, Term: e.Term, Type: raft.LogType(e.Data[end]), Data: e.Data[:end]}
	return nil
}

// StoreLog implements [raft.LogStore].
func (s *logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements [raft.LogStore].
func (s *logStore) StoreLogs(logs []*raft.Log) error {
	entries := make([]wal.Entry, len(logs))
	allowed := s.patience
	for i, log := range logs {
		entries[i] = wal.Entry{Index: log.Index, Term: log.Term, Data: slices.Concat(log.Data, []byte{byte(log.Type)})}
		allowed += time.Duration(len(log.Data)) * timePerByte
	}
	s.due.Store(new(time.Now().Add(allowed)))
	defer s.due.Store(nil)
	if err := s.store.Append(entries...); err != nil {
		return err
	}
	s.remember(logs)
	return nil
}

// hangs reports whether an append is overdue.
func (s *logStore) hangs() bool {
	due := s.due.Load()
	return due != nil && time.Now().After(*due)
}

// DeleteRange implements [raft.LogStore]. Raft only ever cuts off the end here: it takes
// and installs no snapshot, and the store lets go of old entries by itself.
func (s *logStore) DeleteRange(from, to uint64) error {
	if _, last := s.store.Bounds(); to < last.Index {
		return fmt.Errorf("the entries from %d to %d are not the end of the log", from, to)
	}
	s.mu.Lock()
	s.recent, s.bytes = nil, 0
	s.mu.Unlock()
	return s.store.Truncate(from)
}

func (s *logStore) remember(logs []*raft.Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, log := range logs {
		s.recent = append(s.recent, *log)
		s.bytes += len(log.Data)
	}
	for len(s.recent) > recentEntries || len(s.recent) > 1 && s.bytes > recentBytes {
		s.bytes -= len(s.recent[0].Data)
		s.recent[0] = raft.Log{}
		s.recent = s.recent[1:]
	}
}

func (s *logStore) recall(index uint64, log *raft.Log) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recent) == 0 || index < s.recent[0].Index {
		return false
	}
	at := index - s.recent[0].Index
	if at >= uint64(len(s.recent)) {
		return false
	}
	*log = s.recent[at]
	return true
}
