//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// A load is what some work came to: its rate, and the broker's CPU time for each message.
type load struct{ rate, cpu *figure }

func newLoad(label string) load {
	return load{newFigure(label, perSecond), newFigure(label+": broker CPU", "µs")}
}

func (r *rig) recordLoad(l load, messages int, work func()) {
	before, err := sampleOf(r.broker)
	r.ok(err)
	work()
	after, err := sampleOf(r.broker)
	if r.ok(err) {
		r.record(l.rate, float64(messages)/after.at.Sub(before.at).Seconds())
		r.record(l.cpu, micros(after.cpu-before.cpu)/float64(messages))
	}
}

// share compares two loads by rate and by CPU, and returns the worse. The client may be
// what limits a rate, which would hide a cost in the broker.
func (r *results) share(l, of load) float64 {
	ours := func(f *figure) float64 { return r.median(jpmq.name, f) }
	return min(ours(l.rate)/ours(of.rate), ours(of.cpu)/ours(l.cpu))
}

var (
	sendPlain     = newLoad("Send jobs to 1M")
	sendIndexed   = newLoad("Send jobs to 1M with an index of three numbers")
	firstSorted   = newFigure("The first dequeue by a formula, from a sorted view of 1M", "s")
	firstIndexed  = newFigure("The first dequeue by a formula, from an index of 1M", "s")
	bytesPerIndex = newFigure("Memory per message in that index", "bytes")
)

// index measures what a shared index costs to build and to keep.
func index(ctx context.Context, t *turn) error {
	defer t.stop()
	return t.withRig(ctx, nil, func(r *rig) {
		jq, formula := newJobQueue(r), queries[2]
		d := newDepot(r, jq, shapes[0], false)
		takeFirst := func(f *figure, dequeue func(of string) int64) {
			first := take{courier: d.shape.draw(d.random), start: time.Now()}
			_, of := formula.texts(first.courier)
			first.id, first.end = dequeue(of), time.Now()
			if r.ok(nil) && r.ok(d.verify(formula, []take{first})) {
				r.record(f, first.end.Sub(first.start).Seconds())
			}
		}
		takeFirst(firstSorted, func(of string) int64 {
			r.define("DEFINE VIEW sorted; FROM jobs; OF %s; END;", of)
			return jq.takeOne("sorted", "", "")
		})
		r.drop("sorted")
		sortedBytes := r.viewBytes() // it may linger
		takeFirst(firstIndexed, func(of string) int64 { return jq.takeOne("jobs", "", of) })
		if indexBytes := r.viewBytes() - sortedBytes; r.ok(nil) {
			r.record(bytesPerIndex, indexBytes/float64(len(d.jobs)))
		}
	})
}

// indexedSends is a case of its own, so that no other view is there.
func indexedSends(ctx context.Context, t *turn) error {
	defer t.stop()
	return t.withRig(ctx, nil, func(r *rig) {
		jq, batch := newJobQueue(r), r.scaled(200_000)
		d := newDepot(r, jq, shapes[0], false)
		r.recordLoad(sendPlain, batch, func() { d.refill(batch) })
		_, of := queries[2].texts(d.shape.draw(d.random))
		jq.takeOne("jobs", "", of) // which waits for the index; that stays while fewer arrive than wait
		r.recordLoad(sendIndexed, batch, func() { d.refill(batch) })
	})
}

func (r *rig) viewBytes() float64 {
	var overview struct {
		Bytes float64 `json:"view_bytes"`
	}
	answer, err := r.fetch(http.MethodGet, "/overview", "")
	if r.ok(err) {
		r.ok(json.Unmarshal(answer, &overview))
	}
	return overview.Bytes
}

func (r *results) indexTargets() []target {
	ours := func(f *figure) float64 { return r.median(jpmq.name, f) }
	all := []target{
		{"The first dequeue from an index, against a sorted view", ours(firstIndexed) / ours(firstSorted), atMost, 2, "×"},
		{"Sending with an index, against none", r.share(sendIndexed, sendPlain), atLeast, 0.7, "×"},
		{"Memory per message in an index of three numbers", ours(bytesPerIndex), atMost, 64, " bytes"},
	}
	for _, c := range crowds {
		all = append(all, target{fmt.Sprintf("5,000 %ss with %s SPs, against one", c.node, c.kind), r.share(c.many, c.one), atLeast, 0.5, "×"})
	}
	return all
}
