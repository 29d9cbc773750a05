//go:build linux

package durability

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A fault lasts until the end of its round. inflict reports false if it cannot happen now.
type fault struct {
	name    string
	inflict func(*clusterTrial) bool
}

var faults = []fault{
	{"kills", (*clusterTrial).kill},
	{"kills at a write or sync", (*clusterTrial).killAtCall},
	{"clean stops", (*clusterTrial).terminate},
	{"pauses", (*clusterTrial).pause},
	{"power losses on all nodes", (*clusterTrial).losePower},
	{"partitions, symmetric", (*clusterTrial).split},
	{"partitions, one-way", (*clusterTrial).cutOneWay},
	{"partitions, bridged", (*clusterTrial).bridge},
	{"slow disks", (*clusterTrial).slowDisk},
	{"full disks", (*clusterTrial).fullDisk},
	{"skewed clocks", (*clusterTrial).skewClock},
	{"wiped disks", (*clusterTrial).wipe},
	{"flipped bits", (*clusterTrial).flipBits},
	{"flipped bits under a running node", (*clusterTrial).rot},
	{"truncated files", (*clusterTrial).truncate},
	{"changes of membership", (*clusterTrial).changeMembers},
	{"handovers", (*clusterTrial).stepDown},
}

const (
	stateName = "jpmq.cluster"
	maxSkew   = time.Hour
)

// victim favours the node that led when the round began, and one that is being refilled.
func (r *clusterTrial) victim() *node {
	choice, anyone := r.random.IntN(3), r.anyNode()
	refilling := r.network.refilling()
	for _, n := range r.nodes {
		if choice == 0 && n == r.led || choice == 1 && n.name == refilling {
			return n
		}
	}
	return anyone
}

func (r *clusterTrial) anyNode() *node { return r.nodes[r.random.IntN(len(r.nodes))] }

// shuffled returns all the nodes, with a victim first.
func (r *clusterTrial) shuffled() []*node {
	first := r.victim()
	rest := r.others(first)
	r.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return append([]*node{first}, rest...)
}

func (r *clusterTrial) toRunning(harm func(*node)) bool {
	n := r.victim()
	if !n.isUp() || n.stopping {
		return false
	}
	harm(n)
	return true
}

// kill sometimes starts the node again at once, in the midst of the round's other faults.
func (r *clusterTrial) kill() bool {
	return r.toRunning(func(n *node) {
		full := n.starved
		n.halt()
		if n.starved = full; r.random.IntN(2) == 0 {
			n.start()
		}
	})
}

// killAtCall kills a node that makes no such call soon all the same.
func (r *clusterTrial) killAtCall() bool {
	return r.toRunning(func(n *node) {
		n.callsLeft.Store(1 + r.random.Int64N(20))
		select {
		case <-n.exited:
		case <-time.After(300 * time.Millisecond):
			n.kill()
		}
	})
}

func (r *clusterTrial) terminate() bool {
	return r.toRunning(func(n *node) {
		n.address() // from then on it handles the signal
		n.stopping = true
		n.signal(syscall.SIGTERM)
	})
}

func (r *clusterTrial) pause() bool {
	return r.toRunning(func(n *node) {
		n.address()
		n.signal(syscall.SIGSTOP)
	})
}

func (r *clusterTrial) losePower() bool {
	for _, n := range r.nodes {
		n.disk.deafen()
	}
	r.cutPower(r.nodes...)
	return true
}

// cutPower leaves the nodes stopped.
func (r *clusterTrial) cutPower(nodes ...*node) {
	for _, n := range nodes {
		if n.isUp() {
			n.kill()
		}
	}
	for _, n := range nodes {
		n.halt()
		n.freeDisk()
		n.remove("damaged-*")
		if n.disk.unsynced() > 0 {
			r.count("disks that lost power with writes not synced")
		}
		n.disk.losePower(r.random, []float64{0, 0.5, 0.9, 1}[r.random.IntN(4)])
	}
}

func (r *clusterTrial) anyCut() cut { return []cut{stalled, stalled, rejected}[r.random.IntN(3)] }

func (c *cluster) separate(these, those []*node, how cut) {
	for _, a := range these {
		for _, b := range those {
			c.network.cut(a.name, b.name, how)
			c.network.cut(b.name, a.name, how)
		}
	}
}

func (r *clusterTrial) split() bool {
	nodes := r.shuffled()
	few := 1 + r.random.IntN(len(nodes)/2)
	r.separate(nodes[:few], nodes[few:], r.anyCut())
	return true
}

func (r *clusterTrial) cutOneWay() bool {
	nodes, how, outward := r.shuffled(), r.anyCut(), r.random.IntN(2) == 0
	for _, other := range nodes[1:] {
		if outward {
			r.network.cut(nodes[0].name, other.name, how)
		} else {
			r.network.cut(other.name, nodes[0].name, how)
		}
	}
	return true
}

// bridge leaves one node that both sides can reach.
func (r *clusterTrial) bridge() bool {
	nodes := r.shuffled()
	middle := len(nodes) / 2
	r.separate(nodes[:middle], nodes[middle+1:], r.anyCut())
	return true
}

func (r *clusterTrial) slowDisk() bool {
	r.victim().disk.setLatency(time.Duration(20+r.random.IntN(600)) * time.Millisecond)
	return true
}

func (r *clusterTrial) fullDisk() bool {
	r.allow(func(l *leeway) { l.full = true })
	r.victim().fillDisk()
	return true
}

// skewClock starts a node again with a wrong clock. That lasts for some rounds, so that it may come to lead.
func (r *clusterTrial) skewClock() bool {
	return r.toRunning(func(n *node) {
		r.allow(func(l *leeway) { l.skewed = true })
		full := n.starved
		n.halt()
		n.starved, n.skew = full, time.Duration((2*r.random.Float64()-1)*float64(maxSkew))
		n.start()
	})
}

// mayForget reports whether a majority would still have all that it has acknowledged, if n did not.
func (r *clusterTrial) mayForget(n *node) bool {
	forgetful := 1
	for _, other := range r.others(n) {
		if other.forgetful {
			forgetful++
		}
	}
	return forgetful <= (len(r.nodes)-1)/2
}

// toMinority halts a node and harms its folder.
func (r *clusterTrial) toMinority(harm func(*node) bool) bool {
	n := r.victim()
	if !r.mayForget(n) {
		return false
	}
	n.halt()
	n.freeDisk()
	if !harm(n) {
		return false
	}
	n.disk.settle()
	n.forgetful = true
	if r.random.IntN(2) == 0 {
		n.start()
	}
	return true
}

func (r *clusterTrial) wipe() bool {
	return r.toMinority(func(n *node) bool { n.wipe(); return true })
}

func (r *clusterTrial) toFile(change func(content []byte) []byte) bool {
	return r.toMinority(func(n *node) bool {
		path := filepath.Join(n.dir, []string{storeName, storeName, logName, logName, stateName}[r.random.IntN(5)])
		content, err := os.ReadFile(path)
		if err != nil || len(content) == 0 { // it is new, or was harmed before
			return false
		}
		check(r.t, os.WriteFile(path, change(content), 0o600))
		return true
	})
}

// usedByte looks for one that is not zero, since much of a file is unused.
func (r *clusterTrial) usedByte(content []byte) (at int) {
	for range 1000 {
		if at = r.random.IntN(len(content)); content[at] != 0 {
			break
		}
	}
	return at
}

func (r *clusterTrial) flipBits() bool {
	return r.toFile(func(content []byte) []byte {
		for range 1 << r.random.IntN(6) {
			content[r.usedByte(content)] ^= 1 << r.random.IntN(8)
		}
		return content
	})
}

// rot harms a store that is open. Its node is started again when the round ends, and checks it then.
func (r *clusterTrial) rot() bool {
	n := r.victim()
	if !n.isUp() || !r.mayForget(n) {
		return false
	}
	file, err := os.OpenFile(filepath.Join(n.dir, storeName), os.O_RDWR, 0)
	if err != nil { // it has yet to be filled
		return false
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	check(r.t, err)
	n.rotting, n.forgetful = true, true
	for range 1 << r.random.IntN(12) {
		at := r.usedByte(content)
		_, _ = file.WriteAt([]byte{content[at] ^ 1<<r.random.IntN(8)}, int64(at)) // a full disk may refuse
	}
	return true
}

func (r *clusterTrial) truncate() bool {
	return r.toFile(func(content []byte) []byte { return content[:r.random.IntN(len(content))>>r.random.IntN(4)] })
}

func (r *clusterTrial) stepDown() bool {
	n := r.anyNode()
	r.requests.Go(func() { n.request(http.MethodPost, "/cluster/step-down", "", nil) })
	return true
}

// A change of membership is asked for during a round, and seen through at its end.
type change struct {
	node   *node
	adding bool
}

func (c change) askOf(n *node) {
	if !c.adding {
		n.request(http.MethodDelete, "/cluster/nodes/"+c.node.name, "", nil)
		return
	}
	_, address, _ := strings.Cut(c.node.peer, "=")
	body, _ := json.Marshal(map[string]string{"name": c.node.name, "address": address})
	n.request(http.MethodPost, "/cluster/nodes", string(body), nil)
}

// changeMembers adds a node and removes one by turns.
func (r *clusterTrial) changeMembers() bool {
	if r.change != nil {
		return false
	}
	c := change{r.victim(), len(r.nodes) == r.size}
	if c.adding {
		c.node = r.newNode()
		c.node.start()
	} else if r.nodes[r.size].forgetful { // the rest would be too few to lose another
		return false
	}
	r.change = &c
	through := r.anyNode()
	r.requests.Go(func() { c.askOf(through) })
	return true
}

// finishChange trusts the leader's list only when something has been committed after it, in the same term.
func (r *clusterTrial) finishChange() {
	c := r.change
	if c == nil {
		return
	}
	r.await(fmt.Sprintf("a change of membership, %+v", c), func() bool {
		leader, before := r.leader()
		if _, listed := before.of(c.node); listed != c.adding {
			c.askOf(leader)
			return false
		}
		leader.connect().close()
		_, after := r.leader()
		return after.Term == before.Term
	})
	r.change = nil
	if !c.adding {
		c.node.wipe()
		r.setNodes(slices.DeleteFunc(slices.Clone(r.nodes), func(n *node) bool { return n == c.node }))
	}
}
