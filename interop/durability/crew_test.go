//go:build linux

package durability

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp"
)

// pulseQueue takes the sends that only prove that a connection leads to the leader.
const pulseQueue = "pulse"

const clusterDefinitions = `
DEFINE QUEUE pulse; SET ttl = '1ms'; SET dead_letter = ''; END;
DEFINE QUEUE large; END;
DEFINE QUEUE batch; END;`

func (c *client) pulse() bool { return c.expect(c.send(pulseQueue, "", newItem("pulse", 0))...) }

// A crew runs the workers against a cluster. Each picks a node, works until its
// connection fails, and picks again. So some are with an old leader while others are with a new one.
type crew struct {
	*workload
	cluster *cluster
	pace    time.Duration

	ctx     context.Context
	dismiss func()
	running sync.WaitGroup

	shiftsMu sync.Mutex
	shifts   map[*shift]time.Time // when each began
}

func startCrew(w *workload, c *cluster, pace time.Duration, random *rand.Rand) *crew {
	k := &crew{workload: w, cluster: c, pace: pace, shifts: map[*shift]time.Time{}}
	k.ctx, k.dismiss = context.WithCancel(c.t.Context())
	c.t.Cleanup(k.stop)
	for _, work := range append(w.workers(), w.consume("large", nil), w.moveManyAtOnce) {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		k.running.Go(func() {
			for k.ctx.Err() == nil {
				k.runShift(work, random)
				time.Sleep(time.Duration(50+random.IntN(200)) * time.Millisecond)
			}
		})
	}
	return k
}

// stop returns when the workers have gone.
func (k *crew) stop() {
	k.dismiss()
	k.running.Wait()
}

// runShift first has a send confirmed. The leader that the worker then meets knows of all
// that was confirmed before the shift.
func (k *crew) runShift(work worker, random *rand.Rand) {
	nodes := k.cluster.members()
	n := nodes[random.IntN(len(nodes))]
	s := &shift{address: n.amqp, api: "http://" + n.http + "/api/v1", ctx: k.ctx, random: random, pace: k.pace}
	k.track(func() { k.shifts[s] = time.Now() })
	defer k.track(func() { delete(k.shifts, s) })
	err := s.run(func(s *shift) error {
		sender, err := s.session.NewSender(s.ctx, pulseQueue, nil)
		if err != nil {
			return err
		}
		if err := sender.Send(s.ctx, goamqp.NewMessage([]byte("{}")), nil); err != nil {
			return err
		}
		k.count("connections served")
		return work(s)
	})
	// Any error may come of a fault, but a client fails over only if its connection is closed.
	if text := fmt.Sprint(err); strings.Contains(text, "not the cluster's leader") && strings.Contains(text, string(amqp.InternalError)) {
		k.breach("a change of leader reached a client as %s", text)
	}
}

// track changes the shifts, and moves the ledger's horizon to the oldest.
func (k *crew) track(change func()) {
	k.shiftsMu.Lock()
	defer k.shiftsMu.Unlock()
	change()
	oldest := time.Now()
	if len(k.shifts) > 0 {
		oldest = slices.MinFunc(slices.Collect(maps.Values(k.shifts)), time.Time.Compare)
	}
	k.allow(func(l *leeway) { l.horizon = oldest })
}

// once runs a job in the background, on one connection. It closes the channel that it returns when that has ended.
func (k *crew) once(n *node, job func(*client)) <-chan struct{} {
	done := make(chan struct{})
	k.running.Go(func() {
		defer close(done)
		ctx, cancel := context.WithCancel(k.ctx)
		defer cancel()
		if c, err := (&shift{address: n.amqp, ctx: ctx}).dial(); err == nil {
			job(c)
		}
	})
	return done
}

const (
	largeMessages     = "large messages confirmed"
	largeTransactions = "large transactions confirmed"

	// manyMessages is more than the broker writes or applies at a time.
	manyMessages = 2500
)

func (w *workload) sendLarge(c *client, size int) {
	it := w.open("large", size)
	err := w.carryOut(&transfer{outputs: []string{it.ID}}, func() error {
		c.expect(c.send("large", "", it)...)
		return c.err
	})
	if err == nil && size >= mib {
		w.count(largeMessages)
	}
}

func (w *workload) sendManyAtOnce(c *client) {
	var tr transfer
	var items []item
	for range manyMessages {
		it := w.open("batch", 20)
		items, tr.outputs = append(items, it), append(tr.outputs, it.ID)
	}
	txn := c.declare()
	if !c.expect(c.send("batch", txn, items...)...) {
		return
	}
	if w.commit(&tr, func() error { c.expect(c.discharge(txn, true)); return c.err }) == nil {
		w.count(largeTransactions)
	}
}

// moveManyAtOnce consumes in transactions as large as those of sendManyAtOnce.
func (w *workload) moveManyAtOnce(s *shift) error {
	c, err := s.dial()
	if err != nil {
		return err
	}
	l := c.attach(receiverOf("batch"))
	for first := c.next(l); c.err == nil; first = c.next(l) {
		w.move(s, c, append([]received{first}, c.fetch(l, manyMessages-1)...))
	}
	return c.err
}
