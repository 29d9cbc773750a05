package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// A Status is the cluster as one node finds it.
type Status struct {
	Leader *string      `json:"leader"`
	Nodes  []NodeStatus `json:"nodes"`
	Term   uint64       `json:"term"`
	// Problem says why there is no leader, and what else an operator must mend.
	Problem string `json:"problem,omitempty"`
}

// A NodeStatus describes a member.
type NodeStatus struct {
	Peer
	// Role is leader, standby, or learner for a node that does not vote until it has caught up.
	Role      string `json:"role"`
	Reachable bool   `json:"reachable"`
	// Lag is how many of the leader's committed entries its log lacks, or nil if that is unknown.
	Lag *uint64 `json:"lag"`
	// LastEntry is the number of the last entry in its log, if it runs.
	LastEntry uint64 `json:"last_entry,omitempty"`
}

// A stranger is a node of another cluster that takes this node for one of its own.
type stranger struct {
	Peer
	called time.Time
}

// Status asks every member.
func (n *Node) Status(ctx context.Context) Status {
	members := n.report().Members
	peers := members.peers()
	if len(peers) == 0 {
		peers = n.cfg.Peers
	}
	answers := n.askAll(ctx, peers)
	for _, p := range peers {
		if len(members) == 0 { // this node has not joined
			members = answers[p.Name].Members
		}
	}
	status := Status{Term: n.state.get().Term}
	leader, _ := n.Leader()
	if answers[leader.Name].Leads {
		status.Leader = &leader.Name
	}
	status.Problem = strings.Join(slices.Concat(n.whyNotServing(status.Leader != nil, members, answers), n.mismatches(peers, answers)), "; ")
	for _, p := range peers {
		a := answers[p.Name]
		node := NodeStatus{Peer: p, Role: "standby", Reachable: a.err == nil, LastEntry: a.Last}
		if s, _ := members.find(p.Name); !s.Voter || a.Abstaining {
			node.Role = "learner"
		}
		if status.Leader != nil && p.Name == leader.Name {
			node.Role = "leader"
		}
		if status.Leader != nil && a.Running {
			committed := answers[leader.Name].Applied
			node.Lag = new(committed - min(committed, a.Last))
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

func (n *Node) whyNotServing(hasLeader bool, members roster, answers map[string]answer) (reasons []string) {
	if why := n.waiting.Load(); why != nil {
		return []string{fmt.Sprintf("node %s is not serving yet: %s", n.self.Name, *why)}
	}
	if hasLeader {
		return nil
	}
	reasons = append(reasons, n.WhyNoLeader())
	voters := members.voters()
	emptied := 0
	for _, v := range voters {
		if a := answers[v.Name]; a.err == nil && (a.Cluster == "" || a.Abstaining) {
			emptied++
		}
	}
	if len(voters)-emptied < voters.majority() {
		reasons = append(reasons, fmt.Sprintf("%d of the %d voters have lost their data, so see jpmq cluster recover", emptied, len(voters)))
	}
	return reasons
}

// mismatches describes the peers that are there, but cannot work with this node.
func (n *Node) mismatches(peers []Peer, answers map[string]answer) (found []string) {
	const remembered = 30 * time.Second // a node that is refused calls again sooner
	for _, p := range peers {
		err := answers[p.Name].err
		if _, away := errors.AsType[net.Error](err); err != nil && !away {
			found = append(found, fmt.Sprintf("node %s: %v", p.Name, err))
		}
	}
	if s := n.stranger.Load(); s != nil && time.Since(s.called) < remembered {
		found = append(found, fmt.Sprintf("there are two clusters: %s is of another, which lists node %s too", s.Peer, n.self.Name))
	}
	return found
}
