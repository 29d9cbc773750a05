package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// cubic selects the jobs 1, 3 and 5. On a heavy one it takes far more than a sender's allowance.
const cubic = "(EXISTS a IN parts: EXISTS b IN parts: EXISTS c IN parts: a + b + c < 0) OR n IN (1, 3, 5)"

func heavy(n int) *draft {
	return text(n, fmt.Sprintf(`{"n":%d,"key":"a","parts":[%s1]}`, n, strings.Repeat("1,", 29)))
}

func TestCostlyViewIsLeftToTheBackground(t *testing.T) {
	r := newRig(t, jobQueue(""))
	k := r.attach(at("q").where(cubic))
	reading := r.disk.reads.shut()
	r.send("q", job(1), heavy(2), heavy(3), heavy(5))
	await(t, reading, "the view's worker")
	if got, dry, err := k.Pull(nil, 10, true); len(got) > 0 || dry || err != nil {
		t.Fatalf("an incomplete order gave %d messages, dry %v, error %v", len(got), dry, err)
	}
	held := r.attach(at("q")).drain(1) // other consumers do not wait
	r.disk.reads.open()
	r.expect(held, 5)
	k.takeAll(3, 1)

	k.close()
	r.checkViews(0) // it would go on costing
}

func TestViewThatBecomesCheapGoesBackToSenders(t *testing.T) {
	r := newRig(t, jobQueue(""))
	k := r.attach(at("q").where(cubic))
	r.send("q", heavy(1))
	k.takeAll(1)
	r.send("q", job(3))
	k.takeAll(3)
	r.AwaitIdle()

	r.disk.reads.shut()
	r.send("q", job(5))
	got := k.pull(1)
	r.disk.reads.open()
	r.expect(got, 5)
}

func TestRespeltSelectorKeepsItsSubscription(t *testing.T) {
	r := newRig(t, jobTopic)
	subscription := at("t").durably("s")
	r.attach(subscription.where("n > 0").selecting("colour = 'red'")).close()
	r.send("t", job(1).property("colour", "red"))
	respelt := subscription.where("( n>0 )").selecting("  colour='red'")
	for range 2 {
		k := r.attach(respelt)
		r.decide(core.Released, k.takeAll(1)...)
		k.close()
		r.restart()
	}
	r.consume(subscription.where("n > 0").selecting("colour = 'blue'"))
	r.checkEmpty()
}

const jobTopic = jobType + "DEFINE TOPIC t; ACCEPT Job; END;"

func TestCostlyFilterDelaysOnlyItsSubscriber(t *testing.T) {
	r := newRig(t, jobTopic)
	costly, plain := r.attach(at("t").where(cubic)), r.attach(at("t"))
	reading := r.disk.reads.shut()
	r.send("t", job(1), heavy(2), heavy(3), job(4), job(5))
	await(t, reading, "the filter")
	all := plain.drain(plenty)
	early, dry, err := costly.Pull(nil, 10, true)
	if len(early) != 1 || dry || err != nil {
		t.Fatalf("before its filter ran, the subscriber got %d messages, dry %v, error %v", len(early), dry, err)
	}
	r.disk.reads.open()
	r.decide(core.Accepted, r.expect(all, 1, 2, 3, 4, 5)...)
	r.decide(core.Accepted, r.expect(append(early, costly.drain(plenty)...), 1, 3, 5)...)
	costly.close()
	plain.close()
	r.checkEmpty()
}

func TestCostlyFilterResumesAfterACrash(t *testing.T) {
	r := newRig(t, jobTopic)
	subscription := at("t").durably("s").where(cubic)
	r.attach(subscription).close()
	r.disk.cutAfter(1)
	r.send("t", heavy(2), heavy(3), job(5))
	r.crash()
	r.consume(subscription, 3, 5)
	r.checkEmpty()
}

func TestSubscriptionEndsWhileItsFilterRuns(t *testing.T) {
	r := newRig(t, jobTopic)
	k := r.attach(at("t").durably("s").where(cubic))
	reading := r.disk.reads.shut()
	r.send("t", heavy(2), heavy(3))
	await(t, reading, "the filter")
	r.must(k.Close(true))
	r.disk.reads.open()
	r.checkEmpty()
}

func TestMessageThatACostlyFilterRejectsHasNoEffect(t *testing.T) {
	for option, want := range map[string][]int{
		"SET last_value_by = key;": {3},
		"SET dedup_by = key;":      {1},
		"SET max_messages = 2;":    {1, 3},
		"SET group_by = key;":      {1},
	} {
		t.Run(option, func(t *testing.T) {
			r := newRig(t, jobType+"DEFINE TOPIC t; ACCEPT Job; "+option+" END;")
			k := r.attach(at("t").where(cubic))
			r.send("t", heavy(0), heavy(1), heavy(2), heavy(3), heavy(4))
			k.takeAll(want...)
		})
	}
}

func TestSenderThatAsksLearnsThatACostlyFilterTookNothing(t *testing.T) {
	r := newRig(t, jobTopic)
	r.attach(at("t").where(cubic))
	sends := r.prepare(core.Address{Name: "t", ReportsUnrouted: true}, heavy(2), heavy(3))
	r.must(r.publish(sends))
	if !sends[0].Unrouted || sends[1].Unrouted {
		t.Errorf("unrouted: %v and %v, want only the first", sends[0].Unrouted, sends[1].Unrouted)
	}
}
