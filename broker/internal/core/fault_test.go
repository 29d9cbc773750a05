package core_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

func TestRepeatOfARefusedSendIsStored(t *testing.T) {
	r := newRig(t, jobQueue("SET dedup_by = key;"))
	txn := r.Begin()
	r.must(r.stage(txn, "q", keyed(4, "a")))
	r.disk.setFull(true)
	first := r.prepare(core.Address{Name: "q"}, keyed(1, "a"), keyed(2, "a"))
	r.refused(r.publish(first), fault.Exhausted, "full")
	r.refused(first[1].Err, fault.Exhausted, "full") // accepting it would have lost both
	r.disk.setFull(false)

	r.disk.replies.shut()
	repeat, committed := r.startPublish(r.prepare(core.Address{Name: "q"}, keyed(3, "a"))), r.startCommit(txn)
	r.disk.replies.open()
	r.must(await(t, repeat, "the repeat"))
	r.must(await(t, committed, "the commit"))
	r.crash()
	r.send("q", keyed(5, "a"))
	r.consume(at("q"), 3)
	r.checkEmpty()
}

func TestRefusedCommitAmongOthersInFlight(t *testing.T) {
	r := newRig(t, jobQueue("SET group_by = key; SET dedup_by = n; SET max_messages = 6;"))
	r.send("q", keyed(1, "a"), keyed(2, "a"), keyed(3, "b"))
	k := r.attach(at("q"))
	held := k.takeAll(3, 1)
	txn := r.Begin()
	r.must(r.stage(txn, "q", keyed(4, "c")))
	r.disk.setFull(true)
	refused := r.startCommit(txn, slices.Concat(settlements(core.Rejected, held[0]), settlements(core.Accepted, held[1]))...)
	r.freeDisk()
	r.disk.replies.shut()
	behind := r.startPublish(r.prepare(core.Address{Name: "q"}, keyed(5, "c"), keyed(6, "c")))
	k.takeAll()
	r.disk.replies.open()

	r.refused(await(t, refused, "the commit"), fault.RolledBack, "full")
	r.must(await(t, behind, "the send"))
	r.shows(at("q.dead"))
	r.decide(core.Accepted, k.takeAll(5)...) // 2 still waits for 1
	r.send("q", keyed(4, "c"))
	r.decide(core.Accepted, held...)
	r.decide(core.Accepted, k.takeAll(6, 2)...)
	r.decide(core.Accepted, k.takeAll(4)...)
	k.close()
	r.checkEmpty()
}

func TestFullStoreStillDrains(t *testing.T) {
	r := newRig(t, "DEFINE QUEUE q; END;", func(r *rig) { r.options.MaxSize = 16 << 20 })
	large := func(id int) *draft { return text(id, strings.Repeat("x", 256<<10)) }
	var stored []int
	for id := 1; ; id++ {
		if err := r.trySend("q", large(id)); err != nil {
			r.refused(err, fault.Exhausted, "full")
			break
		}
		stored = append(stored, id)
	}
	k := r.attach(at("q"))
	held := k.takeAll(stored...)
	r.decide(core.Rejected, held[0])
	r.must(r.commit(r.Begin(), settlements(core.Accepted, held[1:]...)...))
	r.send("q", large(0))
	k.close()
	r.consume(at("q"), 0)
	r.consume(at("q.dead"), 1)
	r.checkEmpty()
}

func TestAMessageLargerThanTheStoreDoesNotMakeItFull(t *testing.T) {
	const limit = 2 << 20
	r := newRig(t, "DEFINE QUEUE q; END;", func(r *rig) { r.options.MaxSize, r.limits.StoreSize = limit, limit })
	r.refused(r.trySend("q", text(1, strings.Repeat("x", limit))), fault.Exhausted, "the whole store", "--max-store-size")
	if r.StoreFull() {
		t.Error("the store counts as full")
	}
}

func TestAFullStoreTakesADefinitionThatForgetsItsKeys(t *testing.T) {
	const dedup = "SET dedup_by = n; SET dedup_window = "
	for _, options := range []string{"", dedup + "'1s';"} {
		r := newRig(t, jobQueue(dedup+"'1h';"))
		r.fill(300, job)
		k := r.attach(at("q"))
		r.decide(core.Accepted, k.drain(300)...)
		k.close()
		r.clock.advance(time.Minute)
		r.disk.setFull(true)
		r.refused(r.tryDefine(jobQueue(dedup+"'2h';")), fault.Exhausted)
		r.define(jobQueue(options))
		r.disk.setFull(false)
		r.checkEmpty()
	}
}

func TestCrashBetweenTheWritesOfAReplacement(t *testing.T) {
	for name, hold := range map[string]bool{"waiting": false, "held": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jobQueue("SET last_value_by = key;"))
			r.send("q", keyed(9, "a"))
			if k := r.attach(at("q")); hold {
				r.decide(core.Failed, k.take(9)...)
				k.take(9)
			}
			r.disk.cutAfter(1)
			r.send("q", keyed(1, "a"))
			if r.crash(); r.found[record.KindEntry] != 2 || r.found[record.KindSuperseded] != 0 {
				t.Fatalf("the crash did not fall between the writes: %v", r.found)
			}
			r.consume(at("q"), 1)
			r.checkEmpty()
		})
	}
}

func TestReplacedMessageStaysGoneAfterItsSuccessor(t *testing.T) {
	r := newRig(t, jobQueue("SET last_value_by = key;"))
	r.send("q", keyed(1, "a"))
	r.attach(at("q")).take(1)
	r.send("q", keyed(2, "a"))
	r.consume(at("q"), 2)
	r.crash()
	r.shows(at("q"))
	r.checkEmpty()
}

func TestUnsubscribeCrossesACommit(t *testing.T) {
	for name, full := range map[string]bool{"stored": false, "refused": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, jobType+"DEFINE TOPIC t; ACCEPT Job; SET dedup_by = n; END;")
			k := r.attach(at("t").durably("s"))
			r.send("t", job(1), job(2), job(3))
			held, txn := k.takeAll(1, 2, 3), r.Begin()
			r.must(r.stage(txn, "t", job(4)))
			r.disk.replies.shut()
			r.disk.setFull(full)
			committed := r.startCommit(txn, core.Settlement{Delivery: held[0], Outcome: core.Outcome{Verdict: core.Rejected}},
				core.Settlement{Delivery: held[1], Outcome: core.Outcome{Verdict: core.Failed}}, core.Settlement{Delivery: held[2], Outcome: core.Outcome{Verdict: core.Accepted}})
			r.must(k.Close(true))
			r.disk.replies.open()
			r.freeDisk()
			if err := await(t, committed, "the commit"); !full {
				r.must(err)
				r.consume(at("t.dead"), 1)
			} else if !errors.Is(err, persist.ErrFull) {
				t.Errorf("the commit gave %v", err)
			}
			r.checkEmpty()
		})
	}
}
