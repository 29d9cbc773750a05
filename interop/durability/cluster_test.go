//go:build linux

package durability

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestClusterLedger(t *testing.T) {
	t.Parallel()
	binary := buildVariant(t, skewedClock...)
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			t.Parallel()
			r := newClusterTrial(t, binary, size)
			for round := 1; r.tally[allFaults] < scale(len(faults), 520) || r.hasUntriedFaults(); round++ {
				r.round(round)
				if t.Failed() {
					return
				}
			}
			r.wantBalanced()
		})
	}
}

// A clusterTrial runs the workload against a cluster, through rounds of faults.
type clusterTrial struct {
	*cluster
	*workload
	crew   *crew
	random *rand.Rand
	size   int // the cluster has this many nodes, or one more

	deck     []fault // those whose turn has yet to come
	tally    map[string]int
	led      *node // when the round began
	refills  int   // that startRefill has tried for
	change   *change
	requests sync.WaitGroup
}

const (
	allFaults = "faults in all"
	// logSize follows from the store's limit. It is small, so that nodes fall behind it.
	logSize    = 4 * mib
	storeLimit = "64MiB"
)

func newClusterTrial(t *testing.T, binary string, size int) *clusterTrial {
	file := filepath.Join(t.TempDir(), "workload.jpmq")
	check(t, os.WriteFile(file, []byte(workloadDefinitions+clusterDefinitions), 0o600))
	r := &clusterTrial{workload: &workload{ledger: newLedger()}, size: size, tally: map[string]int{}}
	r.random = rand.New(rand.NewPCG(seeded(t).Uint64(), uint64(size)))
	r.leeway.overtaking = true
	r.cluster = startCluster(t, binary, size, "--max-store-size", storeLimit, file)
	r.startCrew()
	r.awaitProgress()
	return r
}

func (r *clusterTrial) startCrew() {
	const pace = 100 * time.Millisecond
	r.crew = startCrew(r.workload, r.cluster, pace, r.random)
}

// awaitProgress goes by the clients' work, so a slow machine only takes longer.
func (r *clusterTrial) awaitProgress() {
	r.t.Helper()
	goal := r.progress.Load() + 30
	r.await("the clients to make progress", func() bool { return r.progress.Load() >= goal })
}

func (r *clusterTrial) sleepUpTo(most time.Duration) {
	time.Sleep(time.Duration(r.random.Int64N(int64(most))))
}

// round starts something that is worth disturbing, piles up faults, and ends them. The cluster
// must then serve again. The next round does not wait for every node to catch up.
func (r *clusterTrial) round(number int) {
	r.led = r.anyLeader()
	r.note("round %d: %s leads", number, r.led.name)
	[]func(){func() {}, r.startRefill, r.startLargeMessage, r.startLargeTransaction}[number%4]()
	for range 2 + r.random.IntN(3) {
		r.inflict()
		r.sleepUpTo(250 * time.Millisecond)
	}
	r.sleepUpTo(1200 * time.Millisecond) // often for longer than an election takes
	r.heal(number%4 == 0)
	r.finishChange()
	r.awaitProgress()
	if number%20 == 0 {
		r.compareReplicas()
		r.startCrew()
	}
}

// note adds to the story that a failure is told with.
func (r *clusterTrial) note(format string, args ...any) {
	story, err := os.OpenFile(filepath.Join(r.t.ArtifactDir(), "faults.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(r.t, err)
	defer story.Close()
	fmt.Fprintln(story, time.Now().UTC().Format(time.RFC3339Nano), fmt.Sprintf(format, args...))
}

// inflict deals the faults like cards, so that even a short run has them all. One that cannot happen now waits.
func (r *clusterTrial) inflict() {
	if len(r.deck) < scale(1, 3) {
		for _, i := range r.random.Perm(len(faults)) {
			r.deck = append(r.deck, faults[i])
		}
	}
	inRefill, inChange := r.network.refilling() != "", r.change != nil
	for i, f := range r.deck {
		if !f.inflict(r) {
			continue
		}
		r.deck = slices.Delete(r.deck, i, i+1)
		r.note("%s", f.name)
		r.tally[allFaults]++
		r.tally["faults: "+f.name]++
		if inRefill {
			r.tally["faults during a refill"]++
		}
		if inChange {
			r.tally["faults during a change of membership"]++
		}
		return
	}
}

func (r *clusterTrial) hasUntriedFaults() bool {
	return slices.ContainsFunc(faults, func(f fault) bool { return r.tally["faults: "+f.name] == 0 })
}

// startRefill stops a standby, and returns when it is being sent a snapshot or has caught up without one.
func (r *clusterTrial) startRefill() {
	r.awaitVoters()
	leader := r.anyLeader()
	standbys := r.others(leader)
	n := standbys[r.random.IntN(len(standbys))]
	n.halt()
	r.refills++
	switch r.refills % 3 {
	case 0: // the leader keeps the entries for it
		r.lapLog(leader)
	case 1: // the next leader has not
		r.lapLog(leader)
		leader.request(http.MethodPost, "/cluster/step-down", "", nil)
	case 2:
		n.wipe()
	}
	r.network.slowRefills()
	n.start()
	r.await("a node to be refilled, or to catch up", func() bool {
		if r.network.refilling() != "" {
			return true
		}
		_, v := r.leader()
		seen, _ := v.of(n)
		return seen.Lag != nil && *seen.Lag < 10
	})
}

func (r *clusterTrial) lapLog(leader *node) {
	<-r.crew.once(leader, func(c *client) {
		for range 10 {
			r.sendLarge(c, logSize/8)
		}
	})
}

func (r *clusterTrial) startLargeMessage() {
	size := mib + r.random.IntN(5*mib)
	r.crew.once(r.anyNode(), func(c *client) { r.sendLarge(c, size) })
	r.sleepUpTo(400 * time.Millisecond)
}

func (r *clusterTrial) startLargeTransaction() {
	r.crew.once(r.anyNode(), r.sendManyAtOnce)
	r.sleepUpTo(400 * time.Millisecond)
}

// heal ends the faults, and if told to, sets the clocks right.
func (r *clusterTrial) heal(clocks bool) {
	r.note("healing")
	r.network.heal()
	for _, n := range r.nodes {
		n.freeDisk()
		n.disk.setLatency(0)
		n.signal(syscall.SIGCONT)
	}
	for _, n := range r.shuffled() {
		if n.stopping {
			n.wait()
		}
		if n.rotting {
			n.halt()
			n.disk.settle()
			n.rotting = false
		}
		if clocks && n.skew != 0 {
			n.halt()
			n.skew = 0
		}
		n.removeSetAside()
		n.revive()
	}
	r.requests.Wait()
	r.awaitProgress()
	r.allow(func(l *leeway) { l.full, l.skewed = false, l.skewed && !clocks })
}

// removeSetAside does so only while the node is stopped, since it may be in the act.
func (n *node) removeSetAside() {
	if !n.isUp() {
		n.halt()
		n.remove("damaged-*")
	}
}

// compareReplicas leaves the crew stopped.
func (r *clusterTrial) compareReplicas() {
	r.crew.stop()
	r.tally["records compared on all replicas"] += r.wantSameRecords()
	r.tally["comparisons of the replicas"]++
}

// settle drains the cluster, and balances the ledger.
func (r *clusterTrial) settle() balance {
	r.compareReplicas()
	// What a fast clock has put off is due by a faster one. A loaded machine must cause no election now.
	r.allow(func(l *leeway) { l.horizon = time.Time{} })
	for _, n := range r.nodes {
		n.halt()
	}
	r.flags = append(r.flags, "--election-timeout", "3s")
	for _, n := range r.nodes {
		n.skew = 2 * maxSkew
		n.start()
	}
	r.allow(func(l *leeway) { l.skewed = true })
	c := r.anyNode().connect()
	r.finish(c)
	for _, queue := range []string{"large", "batch"} {
		r.recordLeftOver(queue, c.drain(queue))
	}
	check(r.t, c.err)
	c.close()
	r.compareReplicas()

	_, v := r.leader()
	r.tally["terms"] = int(v.Term)
	for _, n := range r.nodes {
		n.halt()
	}
	for _, n := range r.everyNode {
		r.tally["damaged stores set aside"] += strings.Count(n.past.String(), "set a damaged store aside")
		r.tally["nodes that stopped by themselves"] += strings.Count(n.past.String(), "jpmq: the broker stopped")
		r.tally["refills begun"] += strings.Count(n.past.String(), "being refilled by the leader")
	}
	b := r.balance()
	for what, n := range r.tally {
		b.tally[what] = n
	}
	return b
}

func (r *clusterTrial) wantBalanced() {
	b := r.settle()
	r.t.Logf("\n%v", b)
	for _, fault := range b.faults() {
		r.t.Error(fault)
	}
	for _, what := range []string{"commits over $txn", "commits by the coordinator", "scheduled messages", "deliveries in groups", "refills begun", publishes, operatorMoves} {
		if b.tally[what] == 0 {
			r.t.Errorf("the run had no %s", what)
		}
	}
}
