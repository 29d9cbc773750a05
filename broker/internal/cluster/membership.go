package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
)

// changeTimeout is how long a change of membership waits for the one before it.
const changeTimeout = 10 * time.Second

// leading returns the member if it leads.
func (n *Node) leading() (*member, error) {
	if m := n.member.Load(); m != nil && m.raft.State() == raft.Leader {
		return m, nil
	}
	return nil, journal.ErrNotLeader
}

// change makes the change that plan asks of Raft, given the present members.
func (m *member) change(plan func(roster) (raft.Future, error)) error {
	m.changeMu.Lock()
	defer m.changeMu.Unlock()
	if m.ctx.Err() != nil {
		return errStopping
	}
	done, err := plan(m.roster())
	if err != nil {
		return err
	}
	if err := done.Error(); err != nil {
		return fmt.Errorf("%w: the change may or may not have been made (%w)", journal.ErrNotLeader, err)
	}
	return nil
}

// Add adds a node, which need not be running yet. It votes once it has caught up. Only the leader can.
func (n *Node) Add(ctx context.Context, p Peer) error {
	m, err := n.leading()
	if err != nil {
		return err
	}
	return m.change(func(members roster) (raft.Future, error) {
		if err := cmp.Or(p.check(), p.clash(members.peers()), n.cfg.checkProtected(p.Address)); err != nil {
			return nil, err
		}
		a := n.ask(ctx, p)
		if _, refused := errors.AsType[refusal](a.err); refused {
			return nil, a.err
		}
		if a.HasData {
			return nil, fmt.Errorf("node %s holds a store of its own, which joining would discard; give it an empty folder", p.Name)
		}
		return m.raft.AddNonvoter(raft.ServerID(p.Name), raft.ServerAddress(p.Address), 0, changeTimeout), nil
	})
}

// Remove removes a node, unless the rest would have no majority. Only the leader can.
func (n *Node) Remove(ctx context.Context, name string) error {
	m, err := n.leading()
	if err != nil {
		return err
	}
	err = m.change(func(members roster) (raft.Future, error) {
		if _, listed := members.find(name); !listed {
			return nil, fault.Errorf(fault.NotFound, "the cluster has no node %.100q", name)
		}
		rest := members.voters().without(name)
		if ready := countReady(n.askAll(ctx, rest.peers())); ready < rest.majority() {
			return nil, fault.Errorf(fault.Precondition, "without node %s the cluster would have no majority: %d of the other %d voters are ready", name, ready, len(rest))
		}
		return m.raft.RemoveServer(raft.ServerID(name), 0, changeTimeout), nil
	})
	if err == nil && name == n.self.Name {
		m.callElection(ctx)
	}
	return err
}

// callElection spares the others the election timeout after their leader has removed itself.
func (m *member) callElection(ctx context.Context) {
	if next := m.successor(context.WithoutCancel(ctx)); next != nil { // the request ends with the spell
		request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
		_ = m.transport.TimeoutNow(raft.ServerID(next.Name), raft.ServerAddress(next.Address), &request, &raft.TimeoutNowResponse{}) // or they wait
	}
}

// StepDown hands the leadership to another node. Only the leader can.
func (n *Node) StepDown(ctx context.Context) error {
	m, err := n.leading()
	if err != nil {
		return err
	}
	if err := m.handOver(ctx, false); err != nil {
		return fault.Wrap(fault.Precondition, err)
	}
	return nil
}

// promoteLearners gives a vote to each node that has all that was committed a moment ago.
func (m *member) promoteLearners(ctx context.Context) {
	for {
		committed := m.raft.CommitIndex()
		if !sleep(ctx, m.node.pollInterval()) {
			return
		}
		for _, s := range m.roster() {
			if s.Voter {
				continue
			}
			if a := m.node.ask(ctx, s.Peer); a.canVote() && a.Applied >= committed {
				m.promote(s)
			}
		}
	}
}

func (m *member) promote(learner seat) {
	err := m.change(func(members roster) (raft.Future, error) {
		if !slices.Contains(members, learner) {
			return nil, errors.New("it has been removed")
		}
		return m.raft.AddVoter(raft.ServerID(learner.Name), raft.ServerAddress(learner.Address), 0, changeTimeout), nil
	})
	if err != nil {
		m.node.warn("cannot give a node its vote", zap.String("node", learner.Name), zap.Error(err))
		return
	}
	m.node.log.Info("a node has caught up, and votes", zap.String("node", learner.Name))
}
