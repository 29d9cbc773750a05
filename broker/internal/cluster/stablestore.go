package cluster

import (
	"fmt"

	"github.com/jpmq/jpmq/internal/replica"
)

// A stableStore keeps Raft's term and vote in the node's state. A failure to save them stops the store.
type stableStore struct {
	state    *stateFile
	store    replica.Store
	voteTerm uint64 // of the vote that Raft is about to name
}

func (f *stableStore) save(change func(*state)) error {
	err := f.state.update(change)
	if err != nil {
		f.store.Stop(err)
	}
	return err
}

// The keys that Raft uses.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteForKey  = "LastVoteCand"
)

func unknownKey(key []byte) error { return fmt.Errorf("the node's state has no place for %q", key) }

// SetUint64 implements [raft.StableStore]. A vote's term is saved with its candidate, which
// Raft sets next: a crash between the two would give the last vote a new term.
func (f *stableStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case termKey:
		if value <= f.state.get().Term {
			return nil
		}
		// Raft would panic at an error. With a stopped store it can acknowledge nothing, and it can save no vote.
		_ = f.save(func(s *state) { s.Term = max(s.Term, value) })
		return nil
	case voteTermKey:
		f.voteTerm = value
		return nil
	}
	return unknownKey(key)
}

// Set implements [raft.StableStore].
func (f *stableStore) Set(key, value []byte) error {
	if string(key) != voteForKey {
		return unknownKey(key)
	}
	return f.save(func(s *state) { s.VoteTerm, s.VoteFor = f.voteTerm, string(value) })
}

// GetUint64 implements [raft.StableStore].
func (f *stableStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case termKey:
		return f.state.get().Term, nil
	case voteTermKey:
		return f.state.get().VoteTerm, nil
	}
	return 0, unknownKey(key)
}

// Get implements [raft.StableStore].
func (f *stableStore) Get(key []byte) ([]byte, error) {
	if string(key) != voteForKey {
		return nil, unknownKey(key)
	}
	if candidate := f.state.get().VoteFor; candidate != "" {
		return []byte(candidate), nil
	}
	return nil, nil
}
