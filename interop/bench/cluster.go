//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

var (
	leaderRate     = newFigure("Three nodes: send and receive at the leader", perSecond)
	standbyRate    = newFigure("Three nodes: send and receive at another node", perSecond)
	clusterConfirm = newFigure("Three nodes: one confirmed send at a time", "µs")
	beforeRefill   = newFigure("Three nodes: send and receive with 1M waiting", perSecond)
	duringRefill   = newFigure("Three nodes: the same while an empty node is refilled", perSecond)
	refillTime     = newFigure("Three nodes: time to refill it", "s")
	clusterMedian  = newFigure("Three nodes for ten minutes: the median 10 s", perSecond)
	clusterSlowest = newFigure("Three nodes for ten minutes: the slowest 10 s", perSecond)
	elections      = newFigure("Three nodes for ten minutes: elections", "count")
)

// A clusterRig is a rig whose clients go to one node of three.
type clusterRig struct {
	*rig
	cluster *peers.Cluster
	term    func(context.Context) (int, error) // JPMQ's alone
}

// onCluster makes a case that runs a scenario on a new cluster.
func onCluster(scenario func(*clusterRig)) func(context.Context, *turn) error {
	return func(ctx context.Context, t *turn) error {
		t.stop()
		if err := t.makeDir(); err != nil {
			return err
		}
		r := &clusterRig{rig: t.newRig(ctx)}
		defer r.cancel(nil)
		if r.ok(r.startCluster()) {
			scenario(r)
		}
		if r.cluster != nil {
			r.cluster.Kill()
		}
		if r.ok(nil) {
			t.stop()
		}
		return context.Cause(r.ctx)
	}
}

func (r *clusterRig) startCluster() (err error) {
	if r.contender == rabbitMQ {
		r.cluster, err = peers.StartRabbitMQCluster(r.ctx, r.site, mainQueue, jobsQueue)
		return err
	}
	file := filepath.Join(r.site.Dir, "jobs.jpmq")
	if err := os.WriteFile(file, []byte(jobType+" DEFINE QUEUE jobs; ACCEPT Job PRIORITY pay; END;"), 0o644); err != nil {
		return err
	}
	c, err := peers.StartJPMQCluster(r.ctx, r.site, r.binary, file)
	r.cluster, r.term = c.Cluster, c.Term
	return err
}

// await waits until every node is well, and sends clients to the queue's leader.
func (r *clusterRig) await(queue string) (leader, other *peers.Node, ok bool) {
	leader, other, err := r.cluster.Await(r.ctx, queue)
	if !r.ok(err) {
		return nil, nil, false
	}
	r.use(leader)
	return leader, other, true
}

// use sends clients to a node.
func (r *clusterRig) use(n *peers.Node) { r.site.Port, r.broker = n.Port, n.Process }

// measure runs a mode of the generator after a warm-up, and records one of its results.
func (r *clusterRig) measure(f *figure, mode string, result func(outcome) float64) {
	if o, err := r.timed(r.ctx, mode); r.ok(err) {
		r.record(f, result(o))
	}
}

func rateOf(o outcome) float64 { return o.Rate }

func clusterFlow(r *clusterRig) {
	_, other, ok := r.await(mainQueue)
	if !ok {
		return
	}
	_, err := r.generate(r.ctx, "flow", mainQueue, "--duration", r.times(r.caseWarmUp))
	r.ok(err)
	r.measure(clusterConfirm, "confirm", func(o outcome) float64 { return micros(o.Median) })
	r.measure(leaderRate, "flow", rateOf)
	r.use(other)
	r.measure(standbyRate, "flow", rateOf)
}

// refill sends and receives from the start of an empty node until it has caught up.
func refill(r *clusterRig) {
	_, other, ok := r.await(mainQueue)
	if !ok {
		return
	}
	r.fillWith(backlogQueue, r.backlogSize())
	r.measure(beforeRefill, "flow", rateOf)
	r.ok(other.Wipe())
	start := time.Now()
	r.ok(other.Start(r.ctx))
	refilled := make(chan time.Duration, 1)
	go func() {
		_, _, err := r.cluster.Await(r.ctx, mainQueue)
		r.ok(err)
		refilled <- time.Since(start)
	}()
	var messages, seconds float64
	for len(refilled) == 0 && r.ok(nil) {
		o, err := r.generate(r.ctx, "flow", mainQueue, "--duration", r.times(1.0/3))
		r.ok(err)
		messages += o.Messages
		seconds += o.Messages / o.Rate
	}
	if took := <-refilled; r.ok(nil) {
		r.record(duringRefill, messages/seconds)
		r.record(refillTime, took.Seconds())
	}
}

func clusterSoak(ctx context.Context, t *turn) error {
	if t.repeat >= t.deepRepeats {
		return nil
	}
	return onCluster(func(r *clusterRig) {
		if _, _, ok := r.await(mainQueue); !ok {
			return
		}
		r.fillWith(backlogQueue, r.backlogSize())
		length := r.times(200)
		log.Printf("%s: sending and receiving for %v", r.name, length)
		first, firstErr := r.term(r.ctx)
		o, err := r.generate(r.ctx, "soak", backlogQueue, "--duration", length)
		last, lastErr := r.term(r.ctx)
		if r.ok(errors.Join(firstErr, err, lastErr)) {
			r.record(clusterMedian, median(o.Rates))
			r.record(clusterSlowest, slices.Min(o.Rates))
			r.record(elections, float64(last-first))
		}
	})(ctx, t)
}

func (r *results) clusterTargets() []target {
	ours := func(f *figure) float64 { return r.median(jpmq.name, f) }
	againstRabbit := func(f *figure) float64 { return ours(f) / r.median(rabbitMQ.name, f) }
	const times = "×"
	return []target{
		{"Three nodes: at the leader, against RabbitMQ", againstRabbit(leaderRate), atLeast, 6, times},
		{"Three nodes: through a standby, against the leader", ours(standbyRate) / ours(leaderRate), atLeast, 0.7, times},
		{"Three nodes: time to confirm, against RabbitMQ", againstRabbit(clusterConfirm), atMost, 0.7, times},
		{"Leader paused, against RabbitMQ", againstRabbit(pauseFault.empty), atMost, 0.25, times},
		{"Leader killed, against RabbitMQ", againstRabbit(killFault.empty), atMost, 3, times},
		{"Leader paused, 1M waiting against none", ours(pauseFault.deep) / ours(pauseFault.empty), atMost, 1.5, times},
		{"Leader killed, 1M waiting against none", ours(killFault.deep) / ours(killFault.empty), atMost, 1.5, times},
		{"Sending during a refill, against before", ours(duringRefill) / ours(beforeRefill), atLeast, 0.5, times},
		{"Elections in ten minutes at full load", ours(elections), atMost, 0, ""},
	}
}
