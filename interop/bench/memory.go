//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

// A strain is a load that presses against one of the broker's limits on memory.
type strain struct {
	name  string // for -rows
	label string
	flag  string
	limit int // in MiB
	// prepare runs before the first sample of memory, and returns the load.
	prepare func(*rig) (act func())
	growth  *figure
}

func newStrain(name, label, flag string, limit int, prepare func(*rig) func()) *strain {
	return &strain{name, label, flag, limit, prepare, newFigure("Growth of memory: "+label, "MiB")}
}

const pendingFlag, viewFlag = "--max-pending-bytes", "--max-view-memory"

var strains = []*strain{
	newStrain("subscribers", "60 MiB to 20 subscribers that do not read", pendingFlag, 128, stuckSubscribers),
	newStrain("senders", "six senders of 63 MiB messages", pendingFlag, 256, hugeSenders),
	newStrain("sps", "100 new SPs at once on 1M", viewFlag, 64, manySPs),
	newStrain("ofs", "40 OFs on 50,000 scheduled messages", viewFlag, 64, scheduledUnderViews),
}

var (
	heapOneLeft  = newFigure("Heap kept after draining 500,000, with one left", "MiB")
	heapNoneLeft = newFigure("Heap kept after draining that one too", "MiB")
)

func memory(ctx context.Context, t *turn) error {
	for _, s := range strains {
		if !t.wantsRow(s.name) {
			continue
		}
		t.row(ctx, s.name, []string{fmt.Sprintf("%s=%dMiB", s.flag, s.limit)}, func(r *rig) {
			before, peak := r.peakMemory(s.prepare(r))
			if r.ok(nil) {
				t.record(s.growth, (peak-before)/mib)
			}
		})
	}
	if t.wantsRow("drained") {
		return drained(ctx, t)
	}
	return nil
}

// peakMemory runs act, and goes on sampling a little longer.
func (r *rig) peakMemory(act func()) (before, peak float64) {
	samples, err := watch(r.broker, func() {
		act()
		r.pause(r.duration / 3)
	})
	r.ok(err)
	_, peak = between(samples, samples[0].at, time.Now())
	return samples[0].memory, peak
}

func stuckSubscribers(r *rig) func() {
	r.define("DEFINE TOPIC large; END;")
	for range 20 {
		c := r.dial()
		c.receiver("large", "", "", 1)
		c.socket.stopReading.Store(true)
	}
	c := r.dial()
	sender := c.sender("large")
	return func() { c.send(sender, ofSize(60*mib), 1, 1) }
}

func hugeSenders(r *rig) func() {
	m := ofSize(63 * mib)
	return func() {
		together(6, func(int) {
			c := r.dial()
			c.send(c.sender("huge"), m, r.scaled(4), 2)
		})
	}
}

// newSPs has 100 consumers ask at once, each with an SP of its own that every order passes.
func (r *rig) newSPs() {
	together(100, func(i int) {
		r.dial().awaitView(backlogQueue, unshared(i)+" > 0", "")
	})
}

func manySPs(r *rig) func() {
	r.fillWith(backlogQueue, r.backlogSize())
	return r.newSPs
}

// scheduledUnderViews sends both before and after the views are built, since either can add to them.
func scheduledUnderViews(r *rig) func() {
	r.fillWith(smallQueue, 1)
	c, m := r.dial(), ofText(anOrder)
	m.Annotations = amqp.Annotations{"x-opt-delivery-delay": time.Hour.Milliseconds()}
	sender := c.sender(smallQueue)
	c.send(sender, m, r.scaled(25_000), 1000)
	return func() {
		for i := range 40 {
			c.awaitView(smallQueue, "", unshared(i))
		}
		c.send(sender, m, r.scaled(25_000), 1000)
	}
}

// drained embeds the broker, as heap does: what stays shows only after a forced collection.
func drained(ctx context.Context, t *turn) (err error) {
	t.stop()
	defer debug.FreeOSMemory()
	defer t.stop()
	if err := t.makeDir(); err != nil {
		return err
	}
	b, err := broker.Start(broker.Config{DataDir: t.site.Dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()

	count, empty := t.scaled(500_000), settledHeap(t)
	if _, err := runClient(t.generator(ctx, b.URL(), "fill", backlogQueue, "--count", count)); err != nil {
		return err
	}
	for _, step := range []struct {
		count int
		kept  *figure
	}{{count - 1, heapOneLeft}, {1, heapNoneLeft}} {
		if err := consume(ctx, b.URL(), step.count); err != nil {
			return err
		}
		t.record(step.kept, (settledHeap(t)-empty)/mib)
	}
	return nil
}

// settledHeap gives background work its time, and collects twice to empty the pools.
func settledHeap(t *turn) float64 {
	time.Sleep(t.duration)
	liveHeap()
	return liveHeap()
}

// consume accepts exactly count messages of the backlog.
func consume(ctx context.Context, url string, count int) error {
	const batch = 1000
	conn, err := amqp.Dial(ctx, url, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, backlogQueue, &amqp.ReceiverOptions{Credit: -1})
	if err != nil {
		return err
	}
	for i := range count {
		if i%batch == 0 {
			if err := receiver.IssueCredit(uint32(min(batch, count-i))); err != nil {
				return err
			}
		}
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
	}
	return receiver.Close(ctx)
}
