package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/persist"
)

// A member is a node's open store and its running Raft.
type member struct {
	node      *Node
	store     replica.Store
	logs      *logStore
	streams   *streams
	transport *transport
	machine   *fsm
	standbys  presence
	raft      *raft.Raft
	started   chan struct{} // closed once raft is set

	// Raft may never answer a call that is under way when it shuts down. So each is made
	// by a task, or with one of the two locks and a look at ctx, and stop waits for those.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	tasks    sync.WaitGroup
	commitMu sync.Mutex // held while a batch is in flight
	changeMu sync.Mutex // held to change the membership

	handovers chan handover
	screening sync.WaitGroup
}

// openStore opens the node's store. If that is damaged or gone, it starts with an empty one.
func (n *Node) openStore() (replica.Store, error) {
	var damage error
	if n.folder.HasStore() || n.state.get().Abstaining {
		store, err := n.folder.Open()
		if !errors.Is(err, persist.ErrDamaged) {
			return store, err
		}
		damage = err
	} else {
		damage = fmt.Errorf("%w: its file is missing from %s", persist.ErrDamaged, n.cfg.Dir)
	}
	if n.state.get().Members.isOnlyVoter(n.self.Name) {
		return nil, damage // nobody could refill it
	}
	if err := n.state.update(func(s *state) { s.Abstaining = true }); err != nil {
		return nil, err
	}
	if err := n.setAside(damage); err != nil {
		return nil, err
	}
	return n.folder.Open()
}

func (n *Node) setAside(damage error) error {
	aside, err := n.folder.SetAside()
	if err != nil {
		return fmt.Errorf("cannot set a damaged store aside: %w", err)
	}
	n.log.Error("set a damaged store aside, to be refilled by the others", zap.String("folder", aside), zap.NamedError("damage", damage))
	return nil
}

// suggestRoom points to the damaged stores, if err may be for want of the room that they take.
func (n *Node) suggestRoom(err error) error {
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, persist.ErrFull)
	if aside := n.folder.SetAsideFolders(); full && len(aside) > 0 {
		return fmt.Errorf("%w; to make room, move or delete the damaged store in %s, and start again", err, strings.Join(aside, " and "))
	}
	return err
}

func (n *Node) startMember() (*member, error) {
	store, err := n.openStore()
	if err != nil {
		return nil, err
	}
	m := &member{node: n, store: store, streams: newStreams(n), started: make(chan struct{}), handovers: make(chan handover)}
	m.logs = &logStore{store: store, patience: diskPatience * n.cfg.ElectionTimeout}
	m.transport = newTransport(m)
	m.standbys.patience = silencePatience * n.cfg.ElectionTimeout
	m.machine = &fsm{store: store, state: n.state}
	votes := &stableStore{state: n.state, store: store}
	m.raft, err = raft.NewRaft(n.raftConfig(), m.machine, m.logs, votes, m.machine, m.transport)
	if err != nil {
		return nil, errors.Join(err, m.transport.Close(), store.Close())
	}
	close(m.started)
	m.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if change, ok := o.Data.(raft.LeaderObservation); ok {
			n.logLeader(string(change.LeaderID))
			n.leaderChanged()
		}
		return false
	}))
	m.ctx, m.cancel = context.WithCancelCause(context.Background())
	m.screening.Go(m.transport.screenCalls)
	m.tasks.Go(m.leadWhenElected)
	m.tasks.Go(m.stopAbstaining)
	m.tasks.Go(m.fillVacancies)
	n.member.Store(m)
	n.leaderChanged()
	return m, nil
}

func (n *Node) logLeader(name string) {
	switch name {
	case "":
		n.log.Warn("the cluster has no leader that this node knows of")
	case n.self.Name: // see lead
	default:
		n.log.Info("following", zap.String("leader", name))
	}
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(n.self.Name), n.raftLog, true
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = n.cfg.ElectionTimeout, n.cfg.ElectionTimeout, n.cfg.ElectionTimeout
	c.ShutdownOnRemove = false
	c.MaxAppendEntries = 16 // each may have megabytes

	// The store is its own snapshot.
	c.NoSnapshotRestoreOnStart, c.SnapshotThreshold, c.SnapshotInterval = true, math.MaxUint64, 24*time.Hour
	return c
}

// stopRaft leaves the store open, with nothing else using it.
func (m *member) stopRaft() {
	m.cancel(errStopping)
	m.tasks.Wait()
	for _, calls := range []*sync.Mutex{&m.commitMu, &m.changeMu} {
		calls.Lock()
		defer calls.Unlock()
	}
	m.node.member.Store(nil)
	m.node.leaderChanged()

	shutdown := m.raft.Shutdown()
	_ = m.transport.Close() // it cannot fail, and it ends the calls that Raft waits for
	_ = shutdown.Error()    // nor can this
	m.transport.CloseStreams()
	m.streams.served.Wait()
	m.screening.Wait()
}

// roster returns the latest membership, which may not be committed yet.
func (m *member) roster() roster { return rosterOf(m.raft.GetConfiguration().Configuration()) }

func (m *member) leadsIn(term uint64) bool {
	return m.raft.State() == raft.Leader && m.raft.CurrentTerm() == term && !m.logs.hangs()
}

// stopAbstaining waits until the store has all that a leader had at some moment after the
// node came back. That includes whatever the node had acknowledged and may yet count.
func (m *member) stopAbstaining() {
	n := m.node
	var goal report
	for n.state.get().Abstaining && sleep(m.ctx, n.pollInterval()) {
		if leader, ok := n.Leader(); ok && goal.Term != m.raft.CurrentTerm() {
			if a := n.ask(m.ctx, leader); a.Leads && a.Term >= m.raft.CurrentTerm() {
				goal = a.report
			}
		}
		if !goal.Leads || m.raft.AppliedIndex() < goal.Last {
			continue
		}
		// It may have voted in this term before it forgot.
		err := n.state.update(func(s *state) { s.Abstaining, s.VoteTerm, s.VoteFor = false, s.Term, "-" })
		if err != nil {
			n.fail(err)
			return
		}
		n.log.Info("caught up with the leader")
	}
}
