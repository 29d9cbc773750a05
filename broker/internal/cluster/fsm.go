package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/jpmq/jpmq/internal/replica"
)

// A command is a payload of the store, which may be absent, and then the term of the
// leadership that proposed it. Raft would also take it from a node that has lost that
// term and won another, and the payload knows nothing of what was committed between.
const termSize = 8

func encodeCommand(payload []byte, term uint64) []byte {
	return binary.LittleEndian.AppendUint64(payload, term)
}

var (
	errFenced      = errors.New("the batch is of an earlier term")
	errNoSnapshots = errors.New("snapshots do not pass through Raft")
)

// An fsm applies committed entries to the store. It is also Raft's SnapshotStore,
// whose only snapshot is the store itself.
type fsm struct {
	store replica.Store
	state *stateFile
	// spell is the latest of this node. It must not read what a later leader has changed.
	spell atomic.Pointer[Spell]

	mu sync.Mutex // held to apply, so that a snapshot and its membership are of one moment
}

// Apply implements [raft.FSM]. Its result is an error or nil.
func (f *fsm) Apply(log *raft.Log) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s := f.spell.Load(); s != nil && log.Term > s.term {
		s.leader.End(errDeposed)
		f.spell.CompareAndSwap(s, nil)
	}
	end := len(log.Data) - termSize
	if end < 0 {
		err := fmt.Errorf("entry %d is malformed", log.Index)
		f.store.Stop(err)
		return err
	}
	fenced := binary.LittleEndian.Uint64(log.Data[end:]) != log.Term
	var payload []byte
	if end > 0 && !fenced {
		payload = log.Data[:end]
	}
	if err := f.store.Apply(log.Index, payload); err != nil {
		return err
	}
	if fenced {
		return errFenced
	}
	return nil
}

// StoreConfiguration implements [raft.ConfigurationStore].
func (f *fsm) StoreConfiguration(index uint64, c raft.Configuration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var err error
	if index > f.state.get().MembersIndex {
		err = f.state.update(func(s *state) { s.Members, s.MembersIndex = rosterOf(c), index })
	}
	if err == nil {
		err = f.store.Apply(index, nil)
	}
	if err != nil {
		f.store.Stop(err) // or a checkpoint could pass a membership that is saved nowhere else
	}
}

// Snapshot implements [raft.FSM].
func (*fsm) Snapshot() (raft.FSMSnapshot, error) { return nil, errNoSnapshots }

// Restore implements [raft.FSM].
func (*fsm) Restore(io.ReadCloser) error { return errNoSnapshots }

// Create implements [raft.SnapshotStore].
func (*fsm) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errNoSnapshots
}

// List implements [raft.SnapshotStore]. Raft starts from what it says, and later uses only the id.
func (f *fsm) List() ([]*raft.SnapshotMeta, error) {
	start, _ := f.store.Bounds()
	if start.Index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{snapshotMeta(start, f.state.get())}, nil
}

func snapshotMeta(at replica.Position, s state) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: "store", Index: at.Index, Term: at.Term,
		Configuration: s.Members.configuration(), ConfigurationIndex: s.MembersIndex,
	}
}

// Open implements [raft.SnapshotStore]. Raft hands the result to [transport.InstallSnapshot].
func (f *fsm) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	f.store.Checkpoint() // most of the work, while entries are still applied
	f.mu.Lock()
	defer f.mu.Unlock()
	snapshot, err := f.store.Snapshot()
	if err != nil {
		return nil, nil, err
	}
	meta := snapshotMeta(snapshot.Position(), f.state.get())
	meta.Size = snapshot.Size()
	return meta, openSnapshot{snapshot}, nil
}

// An openSnapshot carries a snapshot through Raft, which never reads it.
type openSnapshot struct{ snapshot replica.Snapshot }

func (openSnapshot) Read([]byte) (int, error) { return 0, errNoSnapshots }

func (s openSnapshot) Close() error {
	s.snapshot.Close()
	return nil
}
