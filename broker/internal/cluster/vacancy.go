package cluster

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
)

// fillVacancies spares a cluster the election timeout when its leader's process has ended.
// Its connections then close, and its machine refuses new ones. A leader that is merely
// silent is left to Raft.
func (m *member) fillVacancies() {
	if m.roster().isOnlyVoter(m.node.self.Name) { // so there is no leader to wait for
		m.transport.standNow()
	}
	var stoodIn uint64
	for {
		select {
		case <-m.streams.hungUp:
		case <-m.ctx.Done():
			return
		}
		leader, known := m.node.Leader()
		term := m.raft.CurrentTerm()
		if known && term != stoodIn && m.isGone(leader) && m.isFirstInLine(leader) && m.raft.CurrentTerm() == term {
			m.node.log.Warn("the leader has gone, so this node stands for election", zap.String("leader", leader.Name))
			stoodIn = term
			m.transport.standNow()
		}
	}
}

func (m *member) isGone(p Peer) bool {
	err := m.node.ask(m.ctx, p).err
	_, refused := errors.AsType[refusal](err)
	return err != nil && !refused && !errors.Is(err, context.DeadlineExceeded) && m.ctx.Err() == nil
}

// isFirstInLine reports whether this node has the longest log of a majority that is there.
// The others come to the same choice, so that the vote is not split.
func (m *member) isFirstInLine(gone Peer) bool {
	voters := m.roster().voters()
	others := voters.without(gone.Name).peers()
	answers := m.node.askAll(m.ctx, others)
	best := furthest(others, answers)
	return best != nil && best.Name == m.node.self.Name && countReady(answers) >= voters.majority()
}

// furthest returns the first of the peers with the longest log that can vote, or nil.
func furthest(peers []Peer, answers map[string]answer) (best *Peer) {
	for _, p := range peers {
		if a := answers[p.Name]; a.canVote() && (best == nil || a.Last > answers[best.Name].Last) {
			best = &p
		}
	}
	return best
}

func countReady(answers map[string]answer) (ready int) {
	for _, a := range answers {
		if a.canVote() {
			ready++
		}
	}
	return ready
}

// standNow gives Raft the order that a leader gives to its successor.
func (t *transport) standNow() {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	t.screen(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header}, RespChan: make(chan raft.RPCResponse, 1)})
}
