package core_test

import (
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/inspect"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// large is more sends, or outcomes, than one batch of a commit takes.
const large = core.SliceLength + 100

// series returns the numbers from first to last.
func upTo(last int) (ids []int) {
	for id := 1; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func jobs(ids []int) (drafts []*draft) {
	for _, id := range ids {
		drafts = append(drafts, job(id))
	}
	return drafts
}

func (r *rig) stageAll(txn *core.Txn, to string, drafts ...*draft) {
	r.t.Helper()
	for _, s := range r.prepare(core.Address{Name: to}, drafts...) {
		txn.Send(s)
		r.must(s.Err)
	}
}

// checkStore ends the core, and wants jpmq check to find a sound store with that many messages.
func (r *rig) checkStore(messages int) {
	r.t.Helper()
	r.kill()
	found, _, err := inspect.Verify(r.dir)
	r.must(err)
	if found != messages {
		r.t.Errorf("the check found %d messages, want %d", found, messages)
	}
	r.open()
}

// A largeCommit takes every message of q, fails the first, rejects the second, accepts
// the rest, and sends as many to out.
type largeCommit struct {
	*rig
	consumer *receiver
	txn      *core.Txn
	outcomes []core.Settlement
}

func newLargeCommit(t *testing.T, tune ...func(*rig)) *largeCommit {
	r := newRig(t, jobType+"DEFINE QUEUE q; END; DEFINE QUEUE q.dead; END; DEFINE QUEUE out; ACCEPT Job; SET dedup_by = n; END;", tune...)
	r.fill(large, job)
	lc := &largeCommit{rig: r, consumer: r.attach(at("q")), txn: r.Begin()}
	lc.outcomes = settlements(core.Accepted, lc.consumer.drain(plenty)...)
	lc.outcomes[0].Verdict, lc.outcomes[1].Verdict = core.Failed, core.Rejected
	r.stageAll(lc.txn, "out", jobs(upTo(large))...)
	r.must(r.Sync())
	return lc
}

func (lc *largeCommit) wantAll() {
	lc.t.Helper()
	if got := lc.shows(at("q"), 1)[0]; got.count != 1 {
		lc.t.Errorf("the failed message came back as %+v", got)
	}
	lc.consume(at("q"), 1)
	lc.consume(at("q.dead"), 2)
	lc.send("out", job(1), job(large)) // repeats
	lc.consume(at("out"), upTo(large)...)
	lc.checkEmpty()
}

func (lc *largeCommit) wantNone() {
	lc.t.Helper()
	lc.consume(at("q"), upTo(large)...)
	lc.consume(at("q.dead"))
	lc.send("out", job(1), job(large)) // which are no repeats
	lc.consume(at("out"), 1, large)
	lc.checkEmpty()
}

func TestLargeCommitLeavesNothingBehind(t *testing.T) {
	lc := newLargeCommit(t)
	lc.must(lc.commit(lc.txn, lc.outcomes...))
	lc.consumer.close()
	lc.wantAll()
}

func TestCrashAfterEachBatchOfALargeCommit(t *testing.T) {
	mostMarkers := 0
	for batches := 1; ; batches++ {
		lc := newLargeCommit(t)
		lc.disk.cutAfter(batches)
		if lc.commit(lc.txn, lc.outcomes...) == nil {
			lc.checkStore(large + 2)
			lc.wantAll()
			break
		}
		lc.checkStore(large)
		mostMarkers = max(mostMarkers, lc.found[record.KindUncommitted])
		lc.wantNone()
	}
	if mostMarkers < 2 {
		t.Errorf("a crash left at most %d markers, so none fell late in the commit", mostMarkers)
	}
}

func TestLargeCommitOnAFullDisk(t *testing.T) {
	lc := newLargeCommit(t)
	lc.disk.setFull(true)
	lc.refused(lc.commit(lc.txn, lc.outcomes...), fault.RolledBack, "full")
	lc.must(lc.commit(lc.Begin(), lc.outcomes[2:]...)) // acceptances need no room
	lc.freeDisk()
	lc.crash()
	lc.consume(at("q"), 1, 2)
	lc.consume(at("out"))
	lc.checkEmpty()
}

func TestOthersGoOnDuringALargeCommit(t *testing.T) {
	lc := newLargeCommit(t)
	out, other := lc.attach(at("out")), lc.Connect(lc.client)
	plain, repeat := lc.prepare(core.Address{Name: "other"}, job(7)), lc.prepare(core.Address{Name: "out"}, job(large))

	lc.must(lc.Sync())
	writing := lc.disk.replies.shut()
	committed := begin(func(done func(error)) { go lc.txn.Commit(lc.outcomes, done) })
	await(t, writing, "the first slice")
	sent := begin(func(done func(error)) { other.Publish(plain, done) })
	repeated := begin(func(done func(error)) { go other.Publish(repeat, done) })
	out.takeAll()
	lc.disk.replies.open()

	for _, result := range []<-chan error{committed, sent, repeated} {
		lc.must(await(t, result, "an answer"))
	}
	if repeat[0].RepeatOf == 0 {
		t.Error("a later send overtook the commit in a queue with keys")
	}
	lc.consumer.close()
	out.close()
	lc.consume(at("other"), 7)
	lc.wantAll()
}

func TestLargeCommitSparesSharedBodies(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC q; END;")
	one, other := r.attach(at("q").durably("one")), r.attach(at("q").durably("other"))
	r.fill(large, job)
	outcomes := settlements(core.Accepted, one.drain(plenty)...)
	r.must(r.commit(r.Begin(), outcomes...))
	other.close()
	r.checkStore(large)
	r.consume(at("q").durably("one"))
	r.consume(at("q").durably("other"), upTo(large)...)
	r.checkEmpty()
}

func TestBodiesWithoutEntryRecordsAreNoDamage(t *testing.T) {
	r := newRig(t, "DEFINE TOPIC t; END;")
	r.attach(at("t"))
	r.send("t", job(1), job(2), job(3))
	r.checkStore(0)
	if r.found[record.KindBody] != 3 || r.found[record.KindEntry] != 0 {
		t.Errorf("a subscription that is not durable left %v", r.found)
	}
	r.checkEmpty()
}
