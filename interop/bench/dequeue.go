//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A jobStore is a broker or a database with one queue of jobs. As with a rig, its first
// error ends the scenario.
type jobStore interface {
	// add returns once the jobs are on disk. It is for one goroutine at a time.
	add(jobs []job)
	// prepare does what is to be done before a query is timed.
	prepare(q *query)
	connect() dequeuer
}

// A dequeuer is one consumer. It returns a job's id once its removal is on disk.
type dequeuer func(q *query, courier job) (id int64)

type dequeueRun struct {
	shape, query string
	consumers    int
	shallow      bool
}

// dequeueRates has a figure for each run.
var dequeueRates = func() map[dequeueRun]*figure {
	rates := map[dequeueRun]*figure{}
	for _, s := range shapes {
		for _, q := range queries {
			for _, consumers := range q.crowds {
				rates[dequeueRun{s.name, q.name, consumers, false}] = newFigure(fmt.Sprintf("New constants: %s, %s, 1M, %d at once", q.name, s.name, consumers), perSecond)
			}
			rates[dequeueRun{s.name, q.name, 1, true}] = newFigure(fmt.Sprintf("New constants: %s, %s, 10,000", q.name, s.name), perSecond)
		}
	}
	return rates
}()

// stockRates are those of the first shape and query through a stock client, by the number of consumers.
var stockRates = func() map[int]*figure {
	rates := map[int]*figure{}
	for _, consumers := range queries[0].crowds {
		label := fmt.Sprintf("New constants through go-amqp: %s, %s, 1M, %d at once", queries[0].name, shapes[0].name, consumers)
		rates[consumers] = newFigure(label, perSecond)
	}
	return rates
}()

// dequeue times dequeues that each have new constants, while a sender replaces what they take.
func dequeue(ctx context.Context, t *turn) error {
	defer t.stop()
	for _, s := range shapes {
		if t.contender == postgreSQL {
			if err := t.withDatabase(ctx, func(db *database) { newDepot(db.rig, db, s, false).measureAll() }); err != nil {
				return err
			}
			continue
		}
		for _, shallow := range []bool{true, false} {
			if err := t.withRig(ctx, nil, func(r *rig) { newDepot(r, newJobQueue(r), s, shallow).measureAll() }); err != nil {
				return err
			}
		}
	}
	return nil
}

// A depot is a store that is kept at one depth, and the history of its jobs.
type depot struct {
	*rig
	history
	store   jobStore
	shape   shape
	shallow bool
	random  *rand.Rand
}

func newDepot(r *rig, store jobStore, s shape, shallow bool) *depot {
	d := &depot{rig: r, store: store, shape: s, shallow: shallow, random: rand.New(rand.NewPCG(14, 0))}
	if shallow {
		d.refill(min(10_000, r.backlogSize()))
	} else {
		d.refill(r.backlogSize())
	}
	return d
}

func (d *depot) refill(n int) {
	first := len(d.jobs)
	for range n {
		j := d.shape.draw(d.random)
		j.id = int64(len(d.jobs))
		d.jobs = append(d.jobs, j)
	}
	d.store.add(d.jobs[first:])
	d.confirmed = append(d.confirmed, slices.Repeat([]time.Time{time.Now()}, n)...)
	d.asked = append(d.asked, make([]time.Time, n)...)
}

func (d *depot) measureAll() {
	for _, q := range queries {
		d.store.prepare(q)
		d.measure(q, d.store.connect, 1, d.times(1.0/3)) // which also builds JPMQ's index
		for _, consumers := range q.crowds {
			if f := dequeueRates[dequeueRun{d.shape.name, q.name, consumers, d.shallow}]; f != nil {
				d.recordRate(f, q, d.store.connect, consumers)
			}
			if jq, ok := d.store.(*jobQueue); ok && q == queries[0] && d.shape.name == shapes[0].name && !d.shallow {
				d.recordRate(stockRates[consumers], q, jq.connectStock, consumers)
			}
		}
	}
}

func (d *depot) recordRate(f *figure, q *query, connect func() dequeuer, consumers int) {
	if rate := d.measure(q, connect, consumers, d.duration); d.ok(nil) {
		d.record(f, rate)
	}
}

// measure returns the dequeues a second, until the last of their jobs has been replaced.
func (d *depot) measure(q *query, connect func() dequeuer, consumers int, duration time.Duration) (rate float64) {
	const mostBehind = 1000 // jobs that the sender may owe
	dequeues, couriers := make([]dequeuer, consumers), make([]*rand.Rand, consumers)
	for i := range consumers {
		dequeues[i], couriers[i] = connect(), rand.New(rand.NewPCG(d.random.Uint64(), 0))
	}
	taken, start := make(chan take, mostBehind), time.Now()
	go func() {
		defer close(taken)
		together(consumers, func(i int) {
			for more := d.ok(nil); more; more = d.ok(nil) && time.Since(start) < duration {
				t := take{courier: d.shape.draw(couriers[i]), start: time.Now()}
				t.id = dequeues[i](q, t.courier)
				t.end = time.Now()
				taken <- t
			}
		})
	}()
	var takes []take
	for t := range taken {
		owed := 1 + len(taken)
		takes = append(takes, t)
		for range owed - 1 {
			takes = append(takes, <-taken)
		}
		d.refill(owed)
	}
	rate = float64(len(takes)) / time.Since(start).Seconds()
	if d.ok(nil) {
		d.ok(d.verify(q, takes))
	}
	return rate
}

func (r *results) dequeueTargets() (all []target) {
	for _, s := range shapes {
		for _, q := range queries {
			rate := func(c *contender, consumers int, shallow bool) float64 {
				return r.median(c.name, dequeueRates[dequeueRun{s.name, q.name, consumers, shallow}])
			}
			name := fmt.Sprintf("New constants: %s, %s", q.name, s.name)
			for _, n := range q.crowds {
				label := fmt.Sprintf("%s, %d at once, against PostgreSQL", name, n)
				all = append(all, target{label, rate(jpmq, n, false) / rate(postgreSQL, n, false), atLeast, q.timesFaster, "×"})
			}
			all = append(all, target{name + ", time with 1M against 10,000", rate(jpmq, 1, true) / rate(jpmq, 1, false), atMost, 2, "×"})
		}
	}
	for _, n := range queries[0].crowds {
		theirs := r.median(postgreSQL.name, dequeueRates[dequeueRun{shapes[0].name, queries[0].name, n, false}])
		all = append(all, target{stockRates[n].label + ", against PostgreSQL", r.median(jpmq.name, stockRates[n]) / theirs, atLeast, 1, "×"})
	}
	return all
}
