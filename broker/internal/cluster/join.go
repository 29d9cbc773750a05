package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
)

// loneWait, in election timeouts, is how long an empty node that lists only itself listens
// before it founds a cluster. It may have had one, grown by add, that is calling it.
const loneWait = 6

// A delay is a reason to look again later.
type delay string

func (d delay) Error() string { return string(d) }

func delayf(format string, args ...any) error { return delay(fmt.Sprintf(format, args...)) }

// join returns once the node has a cluster, or is stopping.
func (n *Node) join() error {
	defer n.waiting.Store(nil)
	start := time.Now()
	for n.state.get().Cluster == "" {
		err := n.tryJoining(time.Since(start))
		why, again := errors.AsType[delay](err)
		if !again {
			return err
		}
		if n.ctx.Err() == nil {
			n.wait(string(why))
		}
		if !sleep(n.ctx, n.pollInterval()) {
			return nil
		}
	}
	return nil
}

func (n *Node) tryJoining(waited time.Duration) error {
	peers := n.cfg.Peers
	if caller := n.caller.Load(); caller != nil && caller.clash(peers) == nil {
		peers = append(slices.Clone(peers), *caller)
	}
	answers := n.askAll(n.ctx, peers)
	n.forgetEmptiedCaller(answers)

	var newest report
	for _, p := range peers {
		a := answers[p.Name]
		if a.Cluster == "" {
			continue
		}
		if newest.Cluster != "" && newest.Cluster != a.Cluster {
			return delayf("its peers are of two clusters, %s and %s; check --peers", newest.Cluster, a.Cluster)
		}
		if newest.Cluster == "" || a.isNewerThan(newest) {
			newest = a.report
		}
	}
	switch {
	case newest.Cluster != "":
		return n.joinCluster(newest)
	case n.state.get().Abstaining || n.caller.Load() != nil:
		return delay("it has been in a cluster, and no node of that answers")
	case len(peers) == 1 && !n.hasData && waited < loneWait*n.cfg.ElectionTimeout:
		return delay("it listens for a cluster that it may have been in, before it founds one")
	}
	return n.foundIfChosen(answers)
}

// forgetEmptiedCaller lets a node found a cluster once the folders of the one that called
// have been emptied. That needs an answer from each of its peers, of which the caller is one.
func (n *Node) forgetEmptiedCaller(answers map[string]answer) {
	caller := n.caller.Load()
	if caller == nil || !slices.Contains(n.cfg.Peers, *caller) {
		return
	}
	if a := answers[caller.Name]; a.err == nil && a.Cluster == "" {
		n.caller.CompareAndSwap(caller, nil)
	}
}

func (r report) isNewerThan(other report) bool {
	if r.Abstaining != other.Abstaining {
		return other.Abstaining
	}
	return r.Term > other.Term || r.Term == other.Term && r.Last > other.Last
}

// joinCluster cannot tell a new node from one whose disk was wiped, so it takes each for
// the latter. That one may have voted for a leader, and must never again heed an earlier
// one. So it takes the highest term of enough voters to meet every majority.
func (n *Node) joinCluster(found report) error {
	if n.hasData {
		return delayf("%s holds a store of its own, and its peers have a cluster already; joining would discard that store, so empty either this folder or theirs", n.cfg.Dir)
	}
	if own, listed := found.Members.find(n.self.Name); !listed {
		return delayf("its peers have a cluster that does not list it; run: jpmq cluster add %s", n.self)
	} else if own.Peer != n.self {
		return delayf("its cluster lists it as %s, and --peers as %s", own.Peer, n.self)
	}

	voters := found.Members.voters()
	var witnesses int
	term := found.Term
	for _, a := range n.askAll(n.ctx, voters.peers()) {
		if a.Cluster == found.Cluster && !a.Abstaining {
			witnesses++
			term = max(term, a.Term)
		}
	}
	if need := len(voters) - voters.majority() + 1; witnesses < need {
		return delayf("it has no data, and must hear from %d voters that have theirs before it joins; %d answer", need, witnesses)
	}

	if n.folder.HasStore() {
		if err := n.setAside(errors.New("the state that went with it is lost")); err != nil {
			return err
		}
	}
	n.log.Info("joining a cluster", zap.String("cluster", found.Cluster))
	return n.state.update(func(s *state) {
		*s = state{Cluster: found.Cluster, Node: n.self.Name, Term: term, Members: found.Members, Abstaining: true}
	})
}

// foundIfChosen founds a cluster if every peer is there, is new, and lists the same peers.
// They then all choose the same founder: the one that has data, or else the first by name
// that has users, or else the first by name.
func (n *Node) foundIfChosen(answers map[string]answer) error {
	var withData, withUsers []string
	for _, p := range n.cfg.Peers {
		switch a := answers[p.Name]; {
		case a.err != nil:
			return delayf("a new cluster needs all its nodes, and %s does not answer: %v", p, withoutPorts(a.err))
		case a.Abstaining:
			return delayf("node %s has been in a cluster, and no node of that answers", p.Name)
		case !slices.Equal(a.Peers, n.cfg.Peers):
			return delayf("a new cluster needs the same --peers on all its nodes, and node %s has %v", p.Name, a.Peers)
		case a.HasData:
			withData = append(withData, p.Name)
		case a.HasUsers:
			withUsers = append(withUsers, p.Name)
		}
	}
	if len(withData) > 1 {
		return delayf("the nodes %v each hold a store, and a cluster can start from only one; give the others empty folders", withData)
	}
	if founder := slices.Concat(withData, withUsers, []string{n.cfg.Peers[0].Name})[0]; founder != n.self.Name {
		return delayf("node %s is about to found the cluster", founder)
	}
	return n.found()
}

// found starts a cluster in which only this node votes. The others join as any new node does.
func (n *Node) found() error {
	at, err := n.folder.Seed()
	if err != nil {
		return err
	}
	var members roster
	for _, p := range n.cfg.Peers {
		members = append(members, seat{p, p == n.self})
	}
	id := rand.Text()[:12]
	n.log.Warn("founding a new cluster", zap.String("cluster", id), zap.Stringers("nodes", n.cfg.Peers), zap.Bool("from_existing_store", n.hasData))
	return n.state.update(func(s *state) {
		*s = state{Cluster: id, Node: n.self.Name, Term: at.Term, Members: members, MembersIndex: at.Index, Founding: true}
	})
}
