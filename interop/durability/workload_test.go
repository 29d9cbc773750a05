//go:build linux

package durability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

const (
	lanes      = 4
	retryDelay = 300 * time.Millisecond
	maxDelay   = 2 * retryDelay // of a scheduled message
	// Nobody takes this lane until the end, so that chunks stay sparse and need compacting.
	staleLane = 99
	// This lane is filled only while the workers are away, and so it reaches the file.
	backlogLane = 98
)

var workloadDefinitions = fmt.Sprintf(`
DEFINE MESSAGETYPE Item;
  NODE item; id: STRING; lane: INTEGER; rank: INTEGER; pad: STRING; END;
  ROOT item;
END;
DEFINE QUEUE work;      ACCEPT Item PRIORITY rank %% 7; END;
DEFINE QUEUE inbox;     ACCEPT Item; END;
DEFINE QUEUE once;      ACCEPT Item; SET dedup_by = id; SET dedup_window = '1d'; END;
DEFINE QUEUE left;      ACCEPT Item; END;
DEFINE QUEUE right;     END;
DEFINE QUEUE scheduled; END;
DEFINE QUEUE retried;   SET retry_delay = '%dms'; END;
DEFINE QUEUE grouped;   ACCEPT Item PRIORITY rank; SET group_by = lane; END;
DEFINE QUEUE latest;    ACCEPT Item; SET last_value_by = lane; END;
DEFINE TOPIC events;    ACCEPT Item; END;
DEFINE QUEUE dead;      ACCEPT Item; END;
DEFINE QUEUE doomed;    ACCEPT Item; SET max_deliveries = %d; SET dead_letter = 'dead'; END;
DEFINE QUEUE parked;    ACCEPT Item; END;
DEFINE QUEUE moved;     ACCEPT Item PRIORITY lane; END;`, retryDelay.Milliseconds(), maxDeliveries)

// A workload is the clients of the ledger test, and what they remember from one
// life of the broker to the next.
type workload struct {
	*ledger
	resend []item // the latest sends to the exactly-once queue
	groups groupOrder
	values [lanes]lastValue

	published bool // a publish to the topic has been confirmed
}

// A worker runs until its connection fails.
type worker func(*shift) error

// A shift is one worker's connection to one life of the broker.
type shift struct {
	address string
	api     string // the URL of the HTTP API
	ctx     context.Context
	session *goamqp.Session
	random  *rand.Rand
	pace    time.Duration // the mean pause before a new message
}

func (w *workload) workers() []worker {
	return []worker{
		w.produce("work", w.someStale), w.produce("work", w.someStale), w.produce("work", w.someStale),
		w.consume("work?sp=lane < 2", nil), w.consume("work?sp=lane IN (2, 3)&of=rank ASC", nil),
		w.consume(fmt.Sprint("work?sp=lane = ", backlogLane), nil),

		w.produce("inbox", nil), w.produce("inbox", nil),
		w.moveByName("inbox?sp=lane <> 0"), w.moveByCoordinator("inbox?sp=lane <> 1"),
		w.consume("left", nil), w.consume("right", nil),

		w.produceOnce, w.moveByName("once"), w.moveByCoordinator("once"),

		w.produce("scheduled", w.schedule), w.consume("scheduled", nil),
		w.produce("retried", nil), w.consume("retried", w.failFirst),
		w.produce("grouped", nil), w.consumeGroups,
		w.produceValues,

		w.publish, w.subscribe(everyEvent), w.subscribe(someEvents),

		w.produce("doomed", expireSome), w.condemn,
		w.consume(fmt.Sprint("dead?sp=lane <> ", laneRejectedAndMoved), w.countDeadLetter),
		w.moveByOperator("dead", fmt.Sprint("lane = ", laneRejectedAndMoved)),
		w.produce("parked", nil), w.moveByOperator("parked", "lane >= 0"), w.consume("moved", nil),
	}
}

// start runs the workers against p. The function that it returns waits until p's
// death has stopped them.
func (w *workload) start(p *process, address string, random *rand.Rand) (wait func()) {
	var running sync.WaitGroup
	api := p.api()
	for _, work := range w.workers() {
		s := &shift{address: address, api: api, ctx: p.t.Context(), random: rand.New(rand.NewPCG(random.Uint64(), 0))}
		running.Go(func() {
			if err := s.run(work); !p.killed.Load() {
				w.breach("a client failed while the broker was running: %v", err)
				p.kill()
			}
		})
	}
	return running.Wait
}

func (s *shift) run(work worker) error {
	conn, err := goamqp.Dial(s.ctx, "amqp://"+s.address, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	var cancel func()
	s.ctx, cancel = context.WithCancel(s.ctx)
	defer cancel()
	go func() { <-conn.Done(); cancel() }()
	if s.session, err = conn.NewSession(s.ctx, nil); err != nil {
		return err
	}
	return work(s)
}

func (s *shift) pause() { time.Sleep(time.Duration(2 * s.random.Float64() * float64(s.pace))) }

func (s *shift) newItem(l *ledger, prefix string) item {
	size := 20 + s.random.IntN(1500)
	switch s.random.IntN(600) {
	case 0, 1:
		size = 100_000 // more than a chunk, and than a frame
	case 2:
		size = 300_000 // too much for a new log: it goes straight to the file, and the log grows
	}
	it := l.open(prefix, size)
	it.Lane = s.random.IntN(lanes)
	return it
}

func (w *workload) send(s *shift, sender *goamqp.Sender, it item, m *goamqp.Message) error {
	m.Data = [][]byte{it.encode()}
	var first bool
	w.edit(it.ID, func(a *account) { first = a.sent == notAsked })
	w.sent(it.ID, inDoubt)
	err := sender.Send(s.ctx, m, nil)
	if err == nil {
		w.sent(it.ID, confirmed)
	} else if first && isRefusal(err) {
		w.refused(it.ID)
	}
	return err
}

// produce sends one message after another. adjust may be nil.
func (w *workload) produce(queue string, adjust func(*shift, *item, *goamqp.Message)) worker {
	return func(s *shift) error {
		sender, err := s.session.NewSender(s.ctx, queue, nil)
		for err == nil {
			s.pause()
			it, m := s.newItem(w.ledger, queue), new(goamqp.Message)
			if adjust != nil {
				adjust(s, &it, m)
			}
			err = w.send(s, sender, it, m)
		}
		return err
	}
}

func (w *workload) someStale(s *shift, it *item, _ *goamqp.Message) {
	if s.random.IntN(10) == 0 {
		it.Lane = staleLane
	}
}

// fillBacklog sends that many bytes for the workers to take, with stale messages in between.
func (w *workload) fillBacklog(c *client, bytes int) {
	const size = 25_000
	var items []item
	for range bytes/size + 1 {
		taken, stale := w.open("work", size), w.open("work", 20)
		taken.Lane, stale.Lane = backlogLane, staleLane
		items = append(items, taken, stale)
	}
	c.expect(c.send("work", "", items...)...)
	for _, it := range items {
		w.sent(it.ID, confirmed)
	}
}

// A judge sees a delivery first, and says whether its processing fails.
type judge func(received) (fails bool)

const deliveriesAtOnce = 4

func confirmingOutcomes(credit int32) *goamqp.ReceiverOptions {
	return &goamqp.ReceiverOptions{Credit: credit, SettlementMode: goamqp.ReceiverSettleModeSecond.Ptr()}
}

// consume takes several messages at a time, and has the broker confirm each outcome.
func (w *workload) consume(address string, j judge) worker {
	return func(s *shift) error {
		r, err := s.session.NewReceiver(s.ctx, address, confirmingOutcomes(deliveriesAtOnce))
		if err != nil {
			return err
		}
		return w.settleAll(s, r, itself, j)
	}
}

func (w *workload) settleAll(s *shift, r *goamqp.Receiver, accountOf func(id string) string, j judge) error {
	var settling sync.WaitGroup
	defer settling.Wait()
	for {
		m, err := r.Receive(s.ctx, nil)
		if err != nil {
			return err
		}
		got := w.receive(m, accountOf)
		if j != nil && j(got) {
			settling.Go(func() { w.fail(s, r, m, got) })
			continue
		}
		settling.Go(func() {
			w.groups.release(got.item)
			w.removed(got.ID, inDoubt)
			if r.AcceptMessage(s.ctx, m) == nil {
				w.removed(got.ID, confirmed)
			}
		})
	}
}

// itself names the account of a message that has only one.
func itself(id string) string { return id }

func (w *workload) receive(m *goamqp.Message, accountOf func(id string) string) received {
	got := received{item: decodeItem(m.GetData())}
	got.ID = accountOf(got.ID)
	if m.Header != nil {
		got.failures = m.Header.DeliveryCount
	}
	w.delivered(got.ID, got.failures)
	return got
}

// finish drains every queue into the ledger, on a broker that has no other clients.
func (w *workload) finish(c *client) {
	// Timers fire in order, so once this message has come, no other is delayed.
	last := message.Builder{Annotations: codec.Map{{Key: codec.Symbol("x-opt-delivery-delay"), Value: maxDelay.Milliseconds()}}, Data: []byte("{}")}
	c.expect(c.answer(c.post("clock", "", last)))
	c.next(c.attach(receiverOf("clock")))

	w.checkValues(c.browse("latest"))
	c.expect(c.send("once", "", w.resend...)...)
	for _, it := range w.resend {
		w.sent(it.ID, confirmed)
	}
	for _, queue := range []string{"work", "inbox", "once", "left", "right", "scheduled", "retried", "grouped", "doomed", "dead", "parked", "moved"} {
		w.recordLeftOver(queue, c.drain(queue))
	}
	for _, sub := range subscriptions {
		w.recordLeftOver(topic, sub.drain(c))
	}
}

func (w *workload) recordLeftOver(queue string, drained []received) {
	for _, got := range drained {
		w.delivered(got.ID, got.failures)
		w.seenIn(queue, got.ID)
		w.edit(got.ID, func(a *account) { a.leftOver++ })
	}
}
