//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"time"

	"github.com/Azure/go-amqp"
)

// A disturbance is something that a client may do, and that others should hardly notice.
type disturbance struct {
	name  string // for -rows
	label string
	flags []string
	// prepare runs before the bystander comes, and returns what to do beside it.
	prepare func(*rig) (act func())
	wait    *figure
}

func newDisturbance(name, label string, prepare func(*rig) func(), flags ...string) *disturbance {
	return &disturbance{name, label, flags, prepare, newFigure("A bystander's worst wait: "+label, "ms")}
}

// plainSender is the yardstick for the others.
var plainSender = newDisturbance("plain", "a sender at full speed", func(r *rig) func() {
	return func() { r.fillWith(backlogQueue, r.backlogSize()) }
})

var disturbances = []*disturbance{
	newDisturbance("define", "defining a queue beside 10,000", defineAmongMany),
	newDisturbance("define-many", "defining 10,000 queues in one text", func(r *rig) func() { return r.defineMany }),
	newDisturbance("drop", "dropping a queue beside 10,000", dropAmongMany),
	newDisturbance("accept", "giving a queue of 1M an ACCEPT", acceptOnBacklog),
	newDisturbance("drop-backlog", "dropping a queue of 1M", dropBacklog),
	newDisturbance("purge", "purging 60% of 1M with 10 OFs, and a send", purgeUnderViews),
	newDisturbance("fan-out", "2,000 publishes to 1,000 subscriptions", fanOut),
	newDisturbance("commit", "one commit of 500,000 sends", hugeCommit),
	newDisturbance("churn", "a subscriber joining and leaving during publishes", subscriberChurn),
	newDisturbance("costly-sp", "a cubic SP on 1,100 lists of 120, and sends", costlySP),
	newDisturbance("costly-filter", "1,100 publishes to a subscriber with that SP", costlyFilter),
	newDisturbance("stalled", "large sends beside a stalled one", stalledSender, "--max-pending-bytes=8MiB"),
	newDisturbance("not-here", "sends after 30,000 undeliverable-here", undeliverableHere),
	newDisturbance("expression", "an expression of 60 KiB", longExpression),
}

var (
	sendsAfterSP = newFigure("100 sends to the queue that the cubic SP has left", "ms")
	stopTime     = newFigure("Time to stop during the cubic SP", "ms")
)

func millis(d time.Duration) float64 { return d.Seconds() * 1e3 }

func isolation(ctx context.Context, t *turn) error {
	for _, d := range append([]*disturbance{plainSender}, disturbances...) {
		if d != plainSender && !t.wantsRow(d.name) {
			continue
		}
		t.row(ctx, d.name, d.flags, func(r *rig) {
			act := d.prepare(r)
			syscall.Sync() // or the bystander would wait for the preparation's writes
			worst := r.worstWait(act)
			if r.ok(nil) {
				t.record(d.wait, millis(max(worst, r.newcomerWait)))
			}
		})
	}
	if t.wantsRow("stop") {
		t.row(ctx, "stop", nil, stopDuringCostlySP)
	}
	return nil
}

// listed joins the numbers from 0 to count-1, each put through a format.
func listed(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, separator)
}

func (r *rig) defineMany() { r.define("%s", listed(r.scaled(10_000), "DEFINE QUEUE q%d; END;", "\n")) }

func defineAmongMany(r *rig) func() {
	r.defineMany()
	return func() { r.define("DEFINE QUEUE another; END;") }
}

func dropAmongMany(r *rig) func() {
	r.defineMany()
	return func() { r.drop("q0") }
}

func acceptOnBacklog(r *rig) func() {
	r.fillWith(smallQueue, 1) // which defines the type
	r.fillWith("untyped", r.backlogSize())
	return func() {
		r.define("DEFINE QUEUE untyped; ACCEPT BenchOrderMessage PRIORITY SUM(lines.amount * lines.price); END;")
	}
}

func dropBacklog(r *rig) func() {
	r.fillWith(backlogQueue, r.backlogSize())
	return func() { r.drop(backlogQueue) }
}

// anOrder is a message of the type that `jpmq bench` defines.
const anOrder = `{"id": 1, "customer": 1, "date": "2026-01-01T00:00:00Z",
	"lines": [{"line_no": 1, "amount": 1, "price": 1.5, "item": {"id": 1, "name": "bolt", "ean": 1}}]}`

func purgeUnderViews(r *rig) func() {
	r.fillWith(backlogQueue, r.backlogSize())
	c := r.dial()
	together(10, func(i int) { c.awaitView(backlogQueue, "", unshared(i)) })
	sender := c.sender(backlogQueue)
	return func() {
		r.ok(r.request(http.MethodPost, "/queues/"+backlogQueue+"/purge", `{"sp": "customer < 600"}`))
		c.send(sender, ofText(anOrder), 1, 1)
	}
}

// defineLists defines the queue lists and the topic events, for messages with a list of numbers.
func (r *rig) defineLists() {
	r.define(`DEFINE MESSAGETYPE List; NODE list; xs: LIST OF INTEGER; END; ROOT list; END;
		DEFINE QUEUE lists; ACCEPT List; END;
		DEFINE TOPIC events; ACCEPT List; END;`)
}

func listOf(length int) *amqp.Message { return ofText(`{"xs": [` + listed(length, "%d", ", ") + `]}`) }

func fanOut(r *rig) func() {
	r.defineLists()
	subscriber, publisher := r.dial(), r.dial()
	for range r.scaled(1000) {
		subscriber.receiver("events", "", "", 0)
	}
	sender := publisher.sender("events")
	return func() { publisher.send(sender, listOf(3), 2000, 2000) }
}

func hugeCommit(r *rig) func() {
	c, count := r.dial(), r.scaled(500_000)
	control := c.sender("$txn")
	tell := func(subject string, properties map[string]any) {
		properties["jpmq_txn"] = "huge"
		c.send(control, &amqp.Message{Properties: &amqp.MessageProperties{Subject: &subject}, ApplicationProperties: properties, Value: []any{}}, 1, 1)
	}
	tell("begin", map[string]any{})
	m := ofText("staged")
	m.DeliveryAnnotations = amqp.Annotations{"x-opt-jpmq-txn": "huge"}
	c.send(c.sender("staged"), m, count, 1000)
	return func() { tell("commit", map[string]any{"jpmq_sends": int64(count)}) }
}

// subscriberChurn makes each publish dear to evaluate and cheap to store: no SP matches.
func subscriberChurn(r *rig) func() {
	r.defineLists()
	subscriber, publisher := r.dial(), r.dial()
	for i := range r.scaled(200) {
		subscriber.receiver("events", fmt.Sprintf("EXISTS x IN xs: x + %d < 0", i), "", 0)
	}
	sender := publisher.sender("events")
	return func() {
		published := make(chan struct{})
		go func() {
			defer close(published)
			publisher.send(sender, listOf(120), 10_000, 4000)
		}()
		for {
			select {
			case <-published:
				return
			case <-time.After(10 * time.Millisecond):
				subscriber.detach(subscriber.receiver("events", "", "", 0))
			}
		}
	}
}

const cubicSP = "EXISTS a IN xs: EXISTS b IN xs: EXISTS c IN xs: a + b + c < 0"

func (r *rig) fillLists() {
	r.defineLists()
	c := r.dial()
	c.send(c.sender("lists"), listOf(120), r.scaled(1100), 1000)
}

func costlySP(r *rig) func() {
	r.fillWith(smallQueue, 1)
	r.fillLists()
	c := r.dial()
	sender := c.sender("lists")
	return func() {
		consumer := c.receiver("lists", cubicSP, "", 1)
		r.pause(r.duration / 3)
		c.detach(consumer)
		// A view of another queue must not wait for the abandoned scan, nor a send for its idle view.
		start := time.Now()
		c.awaitView(smallQueue, "", "date ASC")
		r.newcomerWait = time.Since(start)
		start = time.Now()
		c.send(sender, listOf(120), 100, 100)
		if r.ok(nil) {
			r.record(sendsAfterSP, millis(time.Since(start)))
		}
	}
}

func costlyFilter(r *rig) func() {
	r.defineLists()
	r.dial().receiver("events", cubicSP, "", 1)
	c := r.dial()
	sender := c.sender("events")
	return func() {
		// The publisher is a bystander too.
		const batch = 100
		for range max(1, r.scaled(1100)/batch) {
			start := time.Now()
			c.send(sender, listOf(120), batch, batch)
			r.newcomerWait = max(r.newcomerWait, time.Since(start))
		}
	}
}

func stopDuringCostlySP(r *rig) {
	r.fillLists()
	r.dial().receiver("lists", cubicSP, "", 1)
	r.pause(r.duration / 10)
	if !r.ok(nil) {
		return
	}
	start := time.Now()
	r.ok(syscall.Kill(r.broker.PID, syscall.SIGTERM))
	select {
	case <-r.broker.Ended():
		r.record(stopTime, millis(time.Since(start)))
	case <-r.ctx.Done():
	}
}

// stall starts a message of 63 MiB, and stops after that many bytes of it.
func (r *rig) stall(bytes int64) {
	c := r.dial()
	sender := c.sender("stalled")
	if !r.ok(nil) {
		return
	}
	c.socket.writeLimit.Store(bytes)
	go sender.Send(r.ctx, ofSize(63*mib), nil) //nolint:errcheck // it never ends
	select {
	case <-c.socket.stalled:
	case <-r.ctx.Done():
	}
}

func stalledSender(r *rig) func() {
	r.stall(32 * mib)
	c := r.dial()
	sender := c.sender("large")
	return func() {
		// The staller's idle timeout would end the wait after a minute.
		timeUp := time.AfterFunc(30*time.Second, func() { r.cancel(errors.New("large sends wait for the stalled sender")) })
		defer timeUp.Stop()
		c.send(sender, ofSize(3*mib), 10, 1)
	}
}

func undeliverableHere(r *rig) func() {
	c, count := r.dial(), r.scaled(30_000)
	sender := c.sender("unwanted")
	c.send(sender, ofText("unwanted"), count, 1000)
	receiver := c.receiver("unwanted", "", "", 0)
	refuse := func(count int) {
		for i := 0; i < count && r.ok(nil); i++ {
			if i%500 == 0 {
				r.ok(receiver.IssueCredit(uint32(min(500, count-i))))
			}
			m, err := receiver.Receive(r.ctx, nil)
			if r.ok(err) {
				r.ok(receiver.ModifyMessage(r.ctx, m, &amqp.ModifyMessageOptions{UndeliverableHere: true}))
			}
		}
	}
	refuse(count)
	return func() {
		for range 200 {
			c.send(sender, ofText("new"), 1, 1)
			refuse(1)
		}
	}
}

func longExpression(r *rig) func() {
	r.fillWith(smallQueue, 1)
	// Groups keep it within --max-depth.
	group := "(" + listed(60, "customer = %d", " OR ") + ")"
	sp := strings.Repeat(group+" OR ", 60*kib/(len(group)+4)) + "FALSE"
	c := r.dial()
	return func() {
		c.receiver(smallQueue, sp, "", 1)
		r.define("DEFINE VIEW long; FROM %s; SP %s; END;", smallQueue, sp)
	}
}
