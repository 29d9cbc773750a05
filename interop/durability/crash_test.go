//go:build linux

package durability

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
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
	r.wantLoss()
}

// Checkpoints then go ahead of the log, which can leave the store damaged as well.
func TestLedgerNoticesSkippedSyncsOfTheLog(t *testing.T) {
	r := newTrial(t)
	r.disk = newDisk(t, r.dir)
	r.traffic(nil, func(l *life) {
		r.disk.deafenFile(logName)
		goal := r.progress.Load() + 500
		await(t, "the clients to make progress", func() bool { return r.progress.Load() >= goal })
		l.aim.Store(&aim{inRecycling, 20}) // so that some appends come after the last checkpoint
	})
	r.disk.losePower(r.random, 0)
	damaged := t.TempDir()
	check(t, os.CopyFS(damaged, os.DirFS(r.dir)))
	check(t, os.RemoveAll(r.dir))
	jpmq(t, 0, "check", damaged, "--salvage", r.dir)
	r.wantLoss()
}

// The log is then reused over what the file never got.
func TestSkippedSyncsOfCheckpointsAreNoticed(t *testing.T) {
	const callsInALap = 2 * mib / pageSize // at most, of the log that this limit allows
	r := newTrial(t)
	r.args = append(r.args, "--max-store-size", "16MiB")
	r.disk = newDisk(t, r.dir)
	r.traffic(nil, func(l *life) {
		r.disk.deafenFile(storeName)
		l.aim.Store(&aim{inRecycling, callsInALap + 20})
	})
	r.disk.losePower(r.random, 0)
	wantText(t, jpmq(t, 1, "check", r.dir), "the log fails its checksum", "are lost")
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
		r.atCallOfRecovery, r.duringTraffic, r.during(inCheckpoint, 24), r.during(inRecycling, 12), r.duringStartUp,
		r.duringCompaction, r.duringOfflineCompaction, r.onANewLog(inAppend, 60), r.duringUpgrade,
		r.onANewLog(inLogSetUp, 7), r.duringStop, r.during(inRecycling, 12),
	}[turn%12]()
}

// A life is one process, and where it has got to.
type life struct {
	*process
	calls      atomic.Int64
	killAtCall atomic.Int64 // 0 for never
	aim        atomic.Pointer[aim]
	occasion   string // for the tally, if the phase of the last call does not say it

	// These belong to the supervisor until the process has exited.
	watch    phaseWatch
	killedIn phase // if it was killed at a call
}

// An aim is to kill a process at its nth call from now that is in some phase.
type aim struct {
	phase phase
	n     int
}

// hits counts a call, and reports whether it is the one.
func (a *aim) hits(p phase) bool {
	if a == nil || a.phase != p {
		return false
	}
	a.n--
	return a.n == 0
}

func (r *trial) launch(killAtCall int, args ...string) *life {
	l := new(life)
	l.killAtCall.Store(int64(killAtCall))
	l.process = launch(r.t, func(p *process, c call) answer {
		phase := l.watch.see(c)
		aimed := l.aim.Load().hits(phase)
		if l.calls.Add(1) == l.killAtCall.Load() || aimed {
			l.killedIn = phase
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
	case l.occasion != "":
		r.count(l.occasion)
	case l.address() != "" && l.killedIn != "":
		r.count(l.killedIn)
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
	inStop              = "kills during a clean stop"
	inUpgrade           = "kills during an upgrade from format 1"
	inRecovery          = "kills during recovery"
	inOfflineCompaction = "kills during jpmq compact"

	publishes       = "publishes confirmed"
	operatorMoves   = "messages moved by an operator"
	deadByRejection = "dead letters: rejected"
	deadByFailures  = "dead letters: max_deliveries"
	deadByExpiry    = "dead letters: expired"
)

func (r *trial) atCallOfRecovery() {
	const fewestCalls = 5 // three syncs to open, then an append and its sync
	r.bury(r.launch(1+r.random.IntN(fewestCalls), r.args...))
}

func (r *trial) duringStartUp() {
	l := r.launch(0, r.args...)
	time.Sleep(time.Duration(r.random.Float64() * float64(r.startUp)))
	l.kill()
	r.bury(l)
}

func (r *trial) duringTraffic() {
	r.traffic(nil, func(l *life) {
		time.Sleep(time.Duration(r.random.Int64N(int64(5 * time.Millisecond))))
		l.kill()
	})
}

// during returns a crash at one of the next few calls in a phase.
func (r *trial) during(p phase, calls int) func() {
	return func() {
		r.traffic(nil, func(l *life) { l.aim.Store(&aim{p, 1 + r.random.IntN(calls)}) })
	}
}

// onANewLog is like during, for a phase that only a new log is sure to go through.
func (r *trial) onANewLog(p phase, calls int) func() {
	return func() {
		r.stopCleanly()
		r.traffic(&aim{p, 1 + r.random.IntN(calls)}, func(*life) {})
	}
}

// duringCompaction first puts so much in the file that taking it calls for compaction.
// What workers take soon after it is sent dies in the log, and leaves no holes.
func (r *trial) duringCompaction() {
	const fewestCalls = 4 // of a commit
	live := 0
	for _, data := range recordsOf(r.t, r.dir) {
		live += len(data)
	}
	l := r.launchAndListen()
	c := l.connect()
	r.fillBacklog(c, live+4*mib)
	check(r.t, c.err)
	l.stop()
	r.traffic(&aim{inCompaction, 1 + r.random.IntN(fewestCalls)}, func(*life) {})
}

// duringStop kills a broker in the last checkpoint, or in the commit that ends its log.
func (r *trial) duringStop() {
	const fewestCalls = 8 // two commits, each of two writes and two syncs
	l := r.launchAndListen()
	l.occasion = inStop
	l.aim.Store(&aim{inCheckpoint, 1 + r.random.IntN(fewestCalls)})
	check(r.t, l.cmd.Process.Signal(syscall.SIGTERM))
	if code := l.wait(); l.killed.Load() {
		r.bury(l)
	} else if code != 0 {
		r.t.Fatalf("the broker did not stop cleanly:\n%s", l.output())
	}
}

func (r *trial) duringUpgrade() {
	const fewestCalls = 13 // two syncs to open, five writes and two syncs for the log, and a commit
	r.stopCleanly()
	revertToFormat1(r.t, r.dir)
	if r.disk != nil {
		r.disk.settle()
	}
	l := r.launch(1+r.random.IntN(fewestCalls), r.args...)
	l.occasion = inUpgrade
	r.bury(l)
}

func (r *trial) stopCleanly() { r.launchAndListen().stop() }

func (r *trial) launchAndListen() *life {
	l := r.launch(0, r.args...)
	if l.address() == "" {
		r.t.Fatalf("the broker did not recover:\n%s", l.output())
	}
	return l
}

// traffic lets the clients get some work done, however slow the machine, and then calls strike.
// An early aim, if not nil, holds from their start.
func (r *trial) traffic(early *aim, strike func(*life)) {
	began := time.Now()
	l := r.launchAndListen()
	address := l.address()
	r.startUp = time.Since(began)
	l.aim.Store(early)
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

func (r *trial) wantLoss() {
	b := r.settle()
	if len(b.classes[lost]) == 0 {
		r.t.Errorf("the ledger missed the loss:\n%v", b)
	}
	r.t.Logf("as it should, the ledger found:\n%s", strings.Join(b.faults(), "\n"))
}

func (r *trial) wantBalanced() {
	b := r.settle()
	r.t.Logf("\n%v", b)
	for _, fault := range b.faults() {
		r.t.Error(fault)
	}
	for _, what := range []string{
		inTraffic, inAppend, inRecycling, inLogSetUp, inCheckpoint, inCompaction, inRecovery, inStop, inUpgrade,
		"commits over $txn", "commits by the coordinator",
		"resends to the exactly-once queue", "scheduled messages", "retries", "deliveries in groups",
		publishes, operatorMoves, deadByRejection, deadByFailures, deadByExpiry,
	} {
		if b.tally[what] == 0 {
			r.t.Errorf("the run had no %s", what)
		}
	}
}
