package server_test

import (
	"encoding/binary"
	"testing"
	"time"
)

var onlyAccepted = sourceWith(fields{sourceOutcomes: sym("amqp:accepted:list")})

func TestSenderThatAsksIsToldWhatWasNotStored(t *testing.T) {
	r := start(t)
	r.define("DEFINE QUEUE once; ACCEPT Job; SET dedup_by = name; END;")
	p := r.dial()
	asking := p.sender("", attachWith(fields{attachDesired: sym("jpmq:report-unstored")}))
	if at(asking.attached, attachOffered) == nil || at(p.sender("once").attached, attachOffered) != nil {
		t.Fatal("the capability must be offered to those who ask, and only to them")
	}
	wantReport := func(m []byte, why string) (firstStored time.Time) {
		t.Helper()
		outcome := asking.send(m)
		want(t, "outcome", codeOf(outcome), codeOf(modified))
		want(t, "cause", lookUp(at(outcome, 2), "x-opt-jpmq-unstored"), why)
		firstStored, _ = lookUp(at(outcome, 2), "x-opt-jpmq-first-stored").(time.Time)
		return firstStored
	}

	before := time.Now().Truncate(time.Millisecond)
	asking.put(job("a", 1, to("once")))
	after := time.Now()
	if first := wantReport(job("a", 2, to("once")), "repeat"); first.Before(before) || first.After(after) {
		t.Errorf("the first was stored at %v, want between %v and %v", first, before, after)
	}
	asking.put(job("b", 1, to("once")))
	wantRejected(t, asking.send(note("n", to("once"))), invalidField)

	wantReport(job("a", 1, to("events")), "no-subscriber")
	p.receiver("events?sp=rank > 5")
	wantReport(job("a", 1, to("events")), "no-subscriber")
	asking.put(job("a", 9, to("events")))

	p.sender("").put(job("a", 3, to("once")), job("a", 1, to("events")))
	r.wantWaiting("once", "a b")
}

func TestRelayErrorCarriesTheDeliveryTag(t *testing.T) {
	p := start(t).dial()
	for condition, m := range map[string][]byte{notFound: text("m", to("nowhere?create=false")), invalidField: note("n", to("jobs"))} {
		wantTag := func(err any, id uint32) {
			t.Helper()
			wantError(t, err, condition)
			want(t, "delivery-tag", lookUp(at(err, 2), "delivery-tag"), binary.BigEndian.AppendUint32(nil, id))
		}
		l := p.sender("")
		id := l.post(m)
		wantTag(at(l.outcome(id), 0), id)
		id = l.post(m, presettled)
		wantTag(l.detachError(), id)
		l = p.sender("", onlyAccepted)
		id = l.post(m)
		wantTag(l.detachError(), id)
	}
}

func TestSenderThatTakesNoRejectionIsDetachedAfterItsOtherOutcomes(t *testing.T) {
	r := start(t)
	p := r.dial()
	l := p.sender("jobs", onlyAccepted)
	r.store.stall()
	first, bad, last := l.post(job("a", 1)), l.post(note("n")), l.post(job("b", 1))
	p.catchUp()
	r.store.resume()
	wantError(t, l.detachError(), invalidField, "rank")
	want(t, "outcomes", []any{at(p.outcomes[first], 4), p.outcomes[bad], at(p.outcomes[last], 4)}, []any{accepted, nil, accepted})
	r.wantWaiting("jobs", "a b")

	c := p.coordinator()
	id := c.declare()
	l = p.sender("jobs", onlyAccepted)
	p.together(func() {
		l.post(note("n"), joining(id))
		l.post(job("unanswered", 1))
	})
	wantError(t, l.detachError(), invalidField, "rank")
	wantRejected(t, c.send(commitOf(id)), rolledBack, "rank")
	r.wantWaiting("jobs", "a b")
}
