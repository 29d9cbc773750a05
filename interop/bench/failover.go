//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

const jobsQueue = "jobs"

// A fault is a way to lose the leader, and the times from it to the next delivery.
type fault struct {
	empty, deep *figure
	cause       func(*peers.Node) error
	mend        func(context.Context, *peers.Node) error
}

var (
	pauseFault = fault{
		empty: newFigure("Leader paused: the next confirm and delivery", "ms"),
		deep:  newFigure("Leader paused, with 1M waiting", "ms"),
		cause: func(n *peers.Node) error { return n.Pause() },
		mend:  func(_ context.Context, n *peers.Node) error { return n.Resume() },
	}
	killFault = fault{
		empty: newFigure("Leader killed: the next confirm and delivery", "ms"),
		deep:  newFigure("Leader killed, with 1M waiting", "ms"),
		cause: func(n *peers.Node) error { n.Kill(); return nil },
		mend:  func(ctx context.Context, n *peers.Node) error { return n.Start(ctx) },
	}
)

func failover(r *clusterRig) {
	if r.contender == rabbitMQ { // which takes long to come back
		r.loseLeader(killFault, killFault.empty)
		r.loseLeader(pauseFault, pauseFault.empty)
		return
	}
	const rounds = 3 // election timeouts are random
	for range rounds {
		r.loseLeader(killFault, killFault.empty)
		r.loseLeader(pauseFault, pauseFault.empty)
	}
	r.fillJobs()
	for range rounds {
		r.loseLeader(killFault, killFault.deep)
		r.loseLeader(pauseFault, pauseFault.deep)
	}
}

func (r *clusterRig) fillJobs() {
	if _, _, ok := r.await(jobsQueue); !ok {
		return
	}
	random := rand.New(rand.NewPCG(17, 0))
	jobs := make([]job, r.backlogSize())
	for i := range jobs {
		jobs[i] = shapes[0].draw(random)
	}
	c := r.dialDirect()
	c.send(c.sender(jobsQueue), jobs)
}

// loseLeader times one fault, for a client that is already connected to another node.
func (r *clusterRig) loseLeader(f fault, result *figure) {
	leader, other, ok := r.await(jobsQueue)
	if !ok {
		return
	}
	r.use(other)
	r.pause(r.duration) // a node that has just come back is still reading its store
	ctx, stop := context.WithTimeout(r.ctx, peers.Patience)
	defer stop()
	p := r.newProbe(ctx)
	if !r.ok(p.pass()) {
		return
	}

	start := time.Now()
	r.ok(f.cause(leader))
	for err := p.pass(); err != nil; err = p.pass() {
		if ctx.Err() != nil {
			r.ok(fmt.Errorf("no message passed after the fault: %w", err))
			return
		}
		r.pause(time.Millisecond)
		p = r.newProbe(ctx)
	}
	r.record(result, time.Since(start).Seconds()*1000)
	r.ok(f.mend(r.ctx, leader))
}

// A probe is a connection with a link each way. Its errors are its own, not the scenario's.
type probe struct {
	*client
	to   *amqp.Sender
	from *amqp.Receiver
}

func (r *clusterRig) newProbe(ctx context.Context) probe {
	c := r.newRig(ctx).dial()
	return probe{c, c.sender(r.prefix + jobsQueue), c.receiver(r.prefix+jobsQueue, "", "", 0)}
}

// pass sends one message, waits for its confirm, and takes one.
func (p probe) pass() error {
	p.send(p.to, job{}.message(), 1, 1)
	if p.ok(nil) && p.ok(p.from.IssueCredit(1)) {
		if m, err := p.from.Receive(p.ctx, nil); p.ok(err) {
			p.ok(p.from.AcceptMessage(p.ctx, m))
		}
	}
	return context.Cause(p.ctx)
}
