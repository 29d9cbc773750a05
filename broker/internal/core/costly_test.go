package core_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// cubic selects the odd jobs. On a heavy one it takes far more than a sender's allowance.
const cubic = "(EXISTS a IN parts: EXISTS b IN parts: EXISTS c IN parts: a + b + c < 0) OR MOD(n, 2) = 1"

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
	r := newRig(t, jobType+"DEFINE TOPIC t; ACCEPT Job; END;")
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
