//go:build linux

package durability

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestLedgerSurvivesKills(t *testing.T) {
	r := newTrial(t)
	for i := range scale(24, 300) {
		r.crash(i)
	}
	r.wantBalanced()
}

func TestLedgerSurvivesPowerLoss(t *testing.T) {
	r := newTrial(t)
	r.disk = newDisk(t, r.dir)
	r.disk.setLatency(time.Millisecond)
	for i := range scale(24, 300) {
		r.crash(i)
		// After a mere kill, the next broker meets writes that were never synced.
		if r.random.IntN(4) > 0 {
			r.count("power losses")
			if r.disk.unsynced() > 0 {
				r.count("power losses with writes not synced")
			}
			r.disk.losePower(r.random, []float64{0, 0.5, 0.9, 1}[r.random.IntN(4)])
		}
	}
	r.wantBalanced()
}

func TestLedgerNoticesSkippedSyncs(t *testing.T) {
	r := newTrial(t)
	r.disk = newDisk(t, r.dir)
	r.duringTraffic()
	r.disk.deafen()
	r.duringTraffic()
	r.disk.losePower(r.random, 0)
	b := r.settle()
	if len(b.classes[lost]) == 0 {
		t.Errorf("the ledger missed the loss:\n%v", b)
	}
	t.Logf("as it should, the ledger found:\n%s", strings.Join(b.faults(), "\n"))
}

// A trial runs a workload against one life of the broker after another.
type trial struct {
	*workload
	t      *testing.T
	random *rand.Rand
	dir    string
	args   []string
	disk   *disk // nil for the real one

	startUp time.Duration // the latest, up to listening
}

func newTrial(t *testing.T) *trial {
	r := &trial{workload: &workload{ledger: newLedger()}, t: t, random: seeded(t), dir: t.TempDir()}
	file := filepath.Join(t.TempDir(), "workload.jpmq")
	check(t, os.WriteFile(file, []byte(workloadDefinitions), 0o600))
	r.args = serveArgs(r.dir, file)
	return r
}

// crash starts a process on the folder and kills it. The kinds take turns, so that
// even a short run has them all.
func (r *trial) crash(turn int) {
	[]func(){
		r.atCallOfRecovery, r.duringTraffic, r.duringCompaction, r.duringTraffic, r.duringStartUp, r.duringTraffic,
		r.duringCompaction, r.duringOfflineCompaction, r.duringTraffic, r.duringCompaction, r.atCallOfRecovery, r.duringTraffic,
	}[turn%12]()
}

// A life is one process, and where it has got to.
type life struct {
	*process
	calls      atomic.Int64
	killAtCall atomic.Int64 // 0 for never
	// The first compacting commit after this is set dies at that call from its start.
	killInCompaction atomic.Int64

	// These belong to the supervisor until the process has exited.
	watch            commitWatch
	killedCompacting bool
}

func (r *trial) launch(killAtCall int, args ...string) *life {
	l := new(life)
	l.killAtCall.Store(int64(killAtCall))
	l.process = launch(r.t, func(p *process, c call) answer {
		l.watch.see(c)
		aimed := l.watch.compacting && l.killInCompaction.Load() > 0 && l.killInCompaction.Add(-1) == 0
		if l.calls.Add(1) == l.killAtCall.Load() || aimed {
			l.killedCompacting = l.watch.compacting
			p.kill()
			return 0
		}
		if r.disk == nil {
			return proceed
		}
		return r.disk.serve(p, c)
	}, args...)
	return l
}

// bury waits for a broker's death, and notes where it came.
func (r *trial) bury(l *life) {
	if l.wait(); !l.killed.Load() {
		r.t.Fatalf("the broker died by itself:\n%s", l.output())
	}
	if strings.Contains(l.output(), `"level":"error"`) {
		r.breach("the broker logged an error:\n%s", l.output())
	}
	r.count("kills")
	switch {
	case l.killedCompacting:
		r.count(inCompaction)
	case l.address() != "":
		r.count(inTraffic)
	case l.calls.Load() > 0: // opening the store starts with a sync
		r.count(inRecovery)
	default:
		r.count("kills before the store was opened")
	}
}

const (
	inTraffic           = "kills at a random moment of traffic"
	inCompaction        = "kills inside a commit that was compacting"
	inRecovery          = "kills during recovery"
	inOfflineCompaction = "kills during jpmq compact"

	publishes       = "publishes confirmed"
	operatorMoves   = "messages moved by an operator"
	deadByRejection = "dead letters: rejected"
	deadByFailures  = "dead letters: max_deliveries"
	deadByExpiry    = "dead letters: expired"
)

func (r *trial) atCallOfRecovery() {
	const fewestCalls = 6 // two syncs to open, then a commit of two writes and two syncs
	r.bury(r.launch(1+r.random.IntN(fewestCalls), r.args...))
}

func (r *trial) duringStartUp() {
	l := r.launch(0, r.args...)
	time.Sleep(time.Duration(r.random.Float64() * float64(r.startUp)))
	l.kill()
	r.bury(l)
}

func (r *trial) duringTraffic() {
	r.traffic(func(l *life) {
		time.Sleep(time.Duration(r.random.Int64N(int64(5 * time.Millisecond))))
		l.kill()
	})
}

func (r *trial) duringCompaction() {
	r.traffic(func(l *life) { l.killInCompaction.Store(1 + r.random.Int64N(12)) })
}

// traffic lets the clients get some work done, however slow the machine, and then calls strike.
func (r *trial) traffic(strike func(*life)) {
	began := time.Now()
	l := r.launch(0, r.args...)
	address := l.address()
	r.startUp = time.Since(began)
	if address == "" {
		r.t.Fatalf("the broker did not recover:\n%s", l.output())
	}
	goal := r.progress.Load() + 100 + r.random.Int64N(900)
	wait := r.start(l.process, address, r.random)
	defer wait()
	defer l.kill() // in case the test fails
	await(r.t, "the clients to make progress", func() bool { return l.gone() || r.progress.Load() >= goal })
	strike(l)
	r.bury(l)
}

func (r *trial) duringOfflineCompaction() {
	l := r.launch(1+r.random.IntN(1<<r.random.IntN(8)), "compact", r.dir)
	if code := l.wait(); l.killed.Load() {
		r.count("kills")
		r.count(inOfflineCompaction)
	} else if code != 0 {
		r.t.Fatalf("jpmq compact failed:\n%s", l.output())
	}
}

// settle drains the store, and balances the ledger.
func (r *trial) settle() balance {
	jpmq(r.t, 0, "check", r.dir)
	p := launch(r.t, nil, r.args...)
	c := p.connect()
	r.finish(c)
	check(r.t, c.err)
	p.stop()
	return r.balance()
}

func (r *trial) wantBalanced() {
	b := r.settle()
	r.t.Logf("\n%v", b)
	for _, fault := range b.faults() {
		r.t.Error(fault)
	}
	for _, what := range []string{
		inTraffic, inCompaction, inRecovery, "commits over $txn", "commits by the coordinator",
		"resends to the exactly-once queue", "scheduled messages", "retries", "deliveries in groups",
		publishes, operatorMoves, deadByRejection, deadByFailures, deadByExpiry,
	} {
		if b.tally[what] == 0 {
			r.t.Errorf("the run had no %s", what)
		}
	}
}
