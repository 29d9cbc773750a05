package cluster

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
)

// rpcTimeout bounds one call, with the entries that it carries and their sync.
const rpcTimeout = 30 * time.Second

var (
	errAbstaining = errors.New("the node takes no part in elections until it has caught up")
	errDiskHangs  = errors.New("the node's disk hangs")
)

// A transport is Raft's own, with what a member must see to on the way in and out.
type transport struct {
	*raft.NetworkTransport
	member *member
	calls  chan raft.RPC // those that have been screened
}

func newTransport(m *member) *transport {
	return &transport{member: m, calls: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: m.streams, Logger: m.node.raftLog, MaxPool: 3, Timeout: rpcTimeout,
		MaxRPCsInFlight: 1, // a leader has one entry in flight, so a pipeline gains nothing
	})}
}

// Consumer implements [raft.Transport].
func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// screenCalls passes on the calls that come in, until the member stops.
func (t *transport) screenCalls() {
	for {
		select {
		case call := <-t.NetworkTransport.Consumer():
			t.screen(call)
		case <-t.member.streams.ctx.Done():
			return
		}
	}
}

func (t *transport) screen(call raft.RPC) {
	switch request := call.Command.(type) {
	case *raft.AppendEntriesRequest:
		t.awaitApplied(request)
		skipApplied(request, t.member.store.Applied())
	case *raft.InstallSnapshotRequest:
		call.Respond(nil, errNoSnapshots)
		return
	default: // a vote, a pre-vote, or an order to stand
		if t.abstains() {
			call.Respond(nil, errAbstaining)
			return
		}
		t.vouchForCandidate(request)
	}
	select {
	case t.calls <- call:
	case <-t.member.streams.ctx.Done():
	}
}

// vouchForCandidate lets a node vote for one that became a voter while it was away. Raft refuses
// a candidate whose id it does not know as a voter's, though that may be the only one that can
// win. It uses the id for nothing else, and safety does not rest on that check.
func (t *transport) vouchForCandidate(request any) {
	voters := t.member.roster().voters()
	if len(voters) == 0 {
		return
	}
	switch r := request.(type) {
	case *raft.RequestPreVoteRequest:
		r.ID = []byte(voters[0].Name)
	case *raft.RequestVoteRequest:
		r.ID = []byte(voters[0].Name)
	}
}

// skipApplied spares Raft from comparing entries that the log may have let go. Those that
// are applied are committed, so they are the same in the log of any leader that Raft will heed.
func skipApplied(r *raft.AppendEntriesRequest, applied uint64) {
	// Raft would otherwise commit entries of its own log that this request does not vouch for.
	r.LeaderCommitIndex = min(r.LeaderCommitIndex, r.PrevLogEntry+uint64(len(r.Entries)))
	if r.PrevLogEntry > applied {
		return
	}
	r.Entries = r.Entries[min(applied-r.PrevLogEntry, uint64(len(r.Entries))):]
	r.PrevLogEntry, r.PrevLogTerm = 0, 0
}

// SetHeartbeatHandler implements [raft.Transport]. The handler runs beside Raft's main loop,
// so that a slow disk causes no election. It is kept from heartbeats that would change the
// term or the role: a leader could otherwise stamp an entry with its successor's term.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		r := t.member.raft // set before the member is given any connection
		heartbeat, ok := call.Command.(*raft.AppendEntriesRequest)
		if ok && r.State() == raft.Follower && r.CurrentTerm() == heartbeat.Term {
			handle(call)
		} else {
			t.screen(call)
		}
	})
}

func (t *transport) abstains() bool { return t.member.node.state.get().Abstaining }

// RequestPreVote implements [raft.WithPreVote].
func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	if t.abstains() {
		return errAbstaining
	}
	t.member.streams.note(id, to)
	return t.NetworkTransport.RequestPreVote(id, to, request, response)
}

// RequestVote implements [raft.Transport].
func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	if t.abstains() {
		return errAbstaining
	}
	t.member.streams.note(id, to)
	return t.NetworkTransport.RequestVote(id, to, request, response)
}

// AppendEntries implements [raft.Transport].
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.member.logs.hangs() { // heartbeats would keep the others from replacing this leader
		t.member.node.warn("a write to the disk hangs, so another node should lead")
		return errDiskHangs
	}
	t.member.streams.note(id, to)
	err := t.appendInParts(id, to, *request, response)
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	if err == nil && heartbeat {
		t.member.standbys.heard(string(id))
	}
	if err == nil && response.Success && !heartbeat {
		t.member.store.KeepFor(string(id), request.PrevLogEntry+uint64(len(request.Entries))) // for its term
	}
	if err != nil && !heartbeat {
		t.awaitPeer(Peer{string(id), string(to)}, request.Term)
	}
	return err
}

// InstallSnapshot implements [raft.Transport]. Raft's own way needs the exact size
// beforehand, and keeps a copy of the snapshot beside the store that it makes of it.
func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	open, ok := data.(openSnapshot)
	if !ok {
		return errNoSnapshots
	}
	peer := Peer{string(id), string(to)}
	t.member.store.KeepFor(peer.Name, open.snapshot.Position().Index)
	result, err := t.member.sendSnapshot(peer, request, open.snapshot)
	open.snapshot.Close()
	if err != nil {
		t.awaitPeer(peer, request.Term)
		return err
	}
	response.Term, response.Success = result.Term, result.Holds
	return nil
}

// awaitPeer returns when a peer is back, or of no more concern to the leader of that term.
// Raft doubles its pause with each failure, and would leave a node that was down for
// a minute without entries for another ten seconds.
func (t *transport) awaitPeer(p Peer, term uint64) {
	m := t.member
	<-m.started
	var reported string
	for sleep(m.streams.ctx, m.node.pollInterval()) && m.leadsIn(term) {
		a := m.node.ask(m.streams.ctx, p)
		if _, listed := m.roster().find(p.Name); !listed || a.Running {
			if listed && reported != "" {
				m.node.log.Info("a node answers again", zap.String("node", p.Name))
			}
			return
		}
		if a.err != nil && withoutPorts(a.err).Error() != reported {
			reported = withoutPorts(a.err).Error()
			m.node.log.Warn("a node does not answer", zap.String("node", p.Name), zap.String("reason", reported))
		}
	}
}
