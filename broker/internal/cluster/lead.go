package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/persist"
)

// These end a spell of leadership. All match [journal.ErrNotLeader].
var (
	errDeposed  = fmt.Errorf("%w: it has lost its majority, or another was elected", journal.ErrNotLeader)
	errHandover = fmt.Errorf("%w: it is handing over to another", journal.ErrNotLeader)
	errStopping = fmt.Errorf("%w: it is stopping", journal.ErrNotLeader)
)

// A Log is the replicated store during one spell of leadership. Afterwards its proposals
// and reads fail with [journal.ErrNotLeader].
type Log interface {
	journal.Log
	Size() int64
	Room(bytes int64) error
	Export(ctx context.Context) (*persist.Export, error)
}

// A handover asks the leader to stop its broker, and to pass the leadership on.
type handover struct {
	to     *Peer // nil if there is nobody
	final  bool  // the node will not lead again
	result chan error
}

// A Spell is one run of the broker on a leader. A term has a second one if a handover fails.
type Spell struct {
	Log Log
	// Founding says that this node has founded the cluster. No other can lead until Ready is called.
	Founding bool

	member *member
	leader replica.Leader
	term   uint64
	ctx    context.Context // nothing is proposed once it has ended
	end    context.CancelCauseFunc
	tasks  sync.WaitGroup
}

// leadWhenElected keeps a standby warm, and has it lead when its time comes.
func (m *member) leadWhenElected() {
	for again := true; again; {
		standby := m.node.broker.StandBy(m.node.state.get().Founding)
		if m.store.Follow(m.ctx, standby) != nil { // the member is stopping, or the store has
			return
		}
		spell := m.awaitSpell()
		again = spell != nil && spell.lead(standby)
	}
}

// awaitSpell returns nil if the member stops first.
func (m *member) awaitSpell() *Spell {
	for m.ctx.Err() == nil {
		if term := m.raft.CurrentTerm(); m.leadsIn(term) {
			s := &Spell{member: m, term: term, Founding: m.node.state.get().Founding}
			s.ctx, s.end = context.WithCancelCause(m.ctx)
			// Entries apply in order, so after one of its own the store has all that was ever committed.
			if s.commit(nil) == nil {
				return s
			}
		}
		select {
		case <-m.raft.LeaderCh():
		case <-time.After(m.node.pollInterval()):
		case <-m.ctx.Done():
		}
	}
	return nil
}

// lead reports whether the member may have another spell.
func (s *Spell) lead(standby Standby) (again bool) {
	m, n := s.member, s.member.node
	defer m.store.KeepForNone()
	defer s.tasks.Wait()
	defer s.end(errDeposed)
	s.tasks.Go(s.endWhenDeposed)
	s.leader = m.store.Lead(s.commit)
	m.machine.spell.Store(s)
	context.AfterFunc(s.ctx, func() { s.leader.End(context.Cause(s.ctx)) })
	s.Log = spellLog{s.leader.(leaderLog), m.store} //nolint:forcetypeassert // see replica.Leader

	serving, stopServing := context.WithCancelCause(s.ctx)
	defer stopServing(nil)
	served := make(chan error, 1)
	go func() { served <- standby.Lead(serving, s) }()

	select {
	case err := <-served:
		if s.ctx.Err() == nil {
			n.fail(errors.Join(errors.New("the broker has stopped"), err))
			return false
		}
		n.log.Warn("no longer leading", zap.Uint64("term", s.term), zap.NamedError("reason", context.Cause(s.ctx)))
		return m.ctx.Err() == nil
	case h := <-m.handovers:
		stopServing(errHandover)
		if err := <-served; err != nil {
			n.log.Warn("the broker did not stop cleanly", zap.Error(err))
		}
		s.end(errHandover)
		h.result <- m.transfer(h.to)
		return !h.final
	}
}

func (s *Spell) endWhenDeposed() {
	for {
		changed := s.member.node.LeaderChanged()
		if !s.member.leadsIn(s.term) {
			s.end(errDeposed)
		}
		select {
		case <-changed:
		case <-time.After(s.member.node.pollInterval()): // Raft tells of the leader before it changes its role
		case <-s.ctx.Done():
			return
		}
	}
}

// Ready lets new nodes vote from now on, and reports whether the broker may serve. A new cluster
// first waits for all its nodes, so as not to acknowledge what only its founder has.
func (s *Spell) Ready(ctx context.Context) bool {
	n := s.member.node
	s.tasks.Go(func() { s.member.promoteLearners(s.ctx) })
	if s.Founding && !s.awaitFounders(ctx) {
		return false
	}
	n.log.Info("leading", zap.Uint64("term", s.term))
	return true
}

func (s *Spell) awaitFounders(ctx context.Context) bool {
	n := s.member.node
	defer n.waiting.Store(nil)
	for members := n.state.get().Members; len(members.voters()) < len(members); members = n.state.get().Members {
		n.wait("the other nodes of the new cluster are still catching up")
		if !sleep(ctx, n.pollInterval()) {
			return false
		}
	}
	if err := n.state.update(func(s *state) { s.Founding = false }); err != nil {
		n.fail(err)
		return false
	}
	return true
}

// commit has one entry in flight at most, and its failure ends the spell. Raft may refuse one
// entry and take the next, which must then not have been proposed.
func (s *Spell) commit(payload []byte) error {
	m := s.member
	m.commitMu.Lock()
	defer m.commitMu.Unlock()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	applied := m.raft.Apply(encodeCommand(payload, s.term), 0)
	if applied.Error() == nil && applied.Response() == nil {
		return nil
	}
	if err := m.store.Err(); err != nil {
		s.end(asDeposal(m.store, err))
	}
	s.end(errDeposed)
	return context.Cause(s.ctx)
}

// handOver stops the broker and passes the leadership to the voter that is furthest on.
// If there is none, the broker goes on, unless this is final.
func (m *member) handOver(ctx context.Context, final bool) error {
	h := handover{to: m.successor(ctx), final: final, result: make(chan error, 1)}
	if h.to == nil && !final {
		return errNoSuccessor
	}
	select {
	case m.handovers <- h:
		return <-h.result
	case <-time.After(2 * m.node.cfg.ElectionTimeout):
		return errors.New("the node is not serving as the leader; try again")
	case <-m.ctx.Done():
		return errStopping
	}
}

var errNoSuccessor = errors.New("no other voter is reachable and has caught up")

func (m *member) successor(ctx context.Context) *Peer {
	others := m.roster().voters().without(m.node.self.Name).peers()
	return furthest(others, m.node.askAll(ctx, others))
}

func (m *member) transfer(to *Peer) error {
	if to == nil {
		return errNoSuccessor
	}
	m.node.log.Info("handing over", zap.String("to", to.Name))
	err := m.raft.LeadershipTransferToServer(raft.ServerID(to.Name), raft.ServerAddress(to.Address)).Error()
	if err != nil {
		return fmt.Errorf("node %s did not take over: %w", to.Name, err)
	}
	// The successor may still need this node's vote.
	for range 8 {
		if _, elected := m.node.Leader(); elected || !sleep(m.ctx, m.node.pollInterval()) {
			break
		}
	}
	return nil
}
