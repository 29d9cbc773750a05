package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/jpmq/jpmq/internal/replica"
)

// A state is what a node keeps on disk beside its store.
type state struct {
	Cluster string `json:"cluster"` // a random id; empty until the node has founded or joined one
	Node    string `json:"node"`

	Term     uint64 `json:"term"`
	VoteTerm uint64 `json:"vote_term"`
	VoteFor  string `json:"vote_for"`

	// Members is the last membership that was applied. It is never older than the store's file.
	Members      roster `json:"members"`
	MembersIndex uint64 `json:"members_index"`

	// Abstaining says that the store may lack entries that this node has acknowledged.
	Abstaining bool `json:"abstaining"`
	// Founding says that this node founded the cluster, and has not served it yet.
	Founding bool `json:"founding"`
	// Recovering says that the store may have applied entries that were never committed.
	Recovering bool `json:"recovering,omitempty"`
}

// A seat is a node's place in the cluster.
type seat struct {
	Peer
	Voter bool `json:"voter"`
}

type roster []seat

func rosterOf(c raft.Configuration) (r roster) {
	for _, s := range c.Servers {
		r = append(r, seat{Peer{string(s.ID), string(s.Address)}, s.Suffrage == raft.Voter})
	}
	return r
}

func (r roster) configuration() (c raft.Configuration) {
	for _, s := range r {
		server := raft.Server{ID: raft.ServerID(s.Name), Address: raft.ServerAddress(s.Address), Suffrage: raft.Nonvoter}
		if s.Voter {
			server.Suffrage = raft.Voter
		}
		c.Servers = append(c.Servers, server)
	}
	return c
}

func (r roster) find(name string) (seat, bool) {
	i := slices.IndexFunc(r, func(s seat) bool { return s.Name == name })
	if i < 0 {
		return seat{}, false
	}
	return r[i], true
}

func (r roster) peers() (peers []Peer) {
	for _, s := range r {
		peers = append(peers, s.Peer)
	}
	return sortedPeers(peers)
}

func (r roster) voters() roster {
	return slices.DeleteFunc(slices.Clone(r), func(s seat) bool { return !s.Voter })
}

func (r roster) without(name string) roster {
	return slices.DeleteFunc(slices.Clone(r), func(s seat) bool { return s.Name == name })
}

func (r roster) isOnlyVoter(name string) bool {
	voters := r.voters()
	return len(voters) == 1 && voters[0].Name == name
}

func (r roster) majority() int { return len(r.voters())/2 + 1 }

// A stateFile keeps a state. It is safe for concurrent use.
type stateFile struct {
	folder replica.Folder

	saveMu  sync.Mutex // held during a save, and taken before mu
	failure error      // of a save; no later one is tried

	mu    sync.Mutex
	saved state
}

// load leaves the zero state if the folder has none.
func (f *stateFile) load() error {
	data, err := f.folder.State()
	if err != nil || data == nil {
		return err
	}
	return json.Unmarshal(data, &f.saved)
}

func (f *stateFile) get() state {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.saved
}

// update shows a change only once it is durable. change must not alter Members in place.
func (f *stateFile) update(change func(*state)) error {
	f.saveMu.Lock()
	defer f.saveMu.Unlock()
	if f.failure != nil {
		return f.failure
	}
	next := f.get()
	change(&next)
	data, err := json.Marshal(next)
	if err == nil {
		err = f.folder.SaveState(data)
	}
	if err != nil {
		f.failure = fmt.Errorf("cannot save the node's state: %w", err)
		return f.failure
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saved = next
	return nil
}
