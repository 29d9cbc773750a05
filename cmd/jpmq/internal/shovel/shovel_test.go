package shovel

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

const (
	plainQueue = "DEFINE QUEUE q; END;"
	typedQueue = "DEFINE QUEUE q; ACCEPT Job; END;"
	// One failed delivery would make a dead letter, and one held message would stop the rest.
	touchyQueue = "DEFINE QUEUE q; SET max_deliveries = 1; SET max_unsettled = 1; END;"
)

func TestMovesAllInOrder(t *testing.T) {
	t.Parallel()
	for _, window := range []int{1, 3, 1000} {
		from, to := newTestBroker(t, plainQueue), newTestBroker(t, typedQueue)
		messages := jobs(30 + 2*window)
		from.send(messages...)
		start(t, Config{From: from.at("queues/q"), To: to.at("q?type=Job"), Window: window}).gives(Result{Moved: len(messages)})
		to.holds("q", messages...)
		from.holds("q")
	}
}

func TestGoesOnPastThePendingBytes(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, plainQueue)
	messages := slices.Repeat([][]byte{encode(message.Builder{Data: make([]byte, pendingBytes/2)})}, 3)
	from.send(messages...)
	start(t, Config{From: from.at("q"), To: to.at("q")}).gives(Result{Moved: len(messages)})
	to.holds("q", messages...)
}

func TestSelectsAtTheSource(t *testing.T) {
	t.Parallel()
	s := newTestBroker(t, typedQueue)
	s.send(jobs(5)...)
	start(t, Config{From: s.at("q?type=Job&sp=n / 2 >= 1&of=n"), To: s.at("new"), Create: true}).gives(Result{Moved: 3})
	s.holds("new", job(4), job(3), job(2))
	s.holds("q", job(0), job(1))
}

func TestHeaderAndAnnotations(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, plainQueue)
	const hour = 3_600_000
	rich := encode(message.Builder{
		Header: &message.Header{Durable: true, Priority: 7, HasTTL: true, TTL: hour, DeliveryCount: 3},
		Annotations: codec.Map{
			{Key: codec.Symbol("x-opt-mine"), Value: "kept"}, {Key: codec.Symbol("x-opt-delivery-delay"), Value: int64(0)},
			{Key: codec.Symbol("x-opt-jms-dest"), Value: int8(1)},
		},
		// A map and a string in wider encodings than any encoder would choose.
		Value:  codec.Raw("\xd1\x00\x00\x00\x0b\x00\x00\x00\x02\xb1\x00\x00\x00\x01n\x43"),
		Footer: codec.Map{{Key: codec.Symbol("x-sum"), Value: "1"}},
	})
	from.send(rich, job(1))
	start(t, Config{From: from.at("q"), To: to.at("q")}).gives(Result{Moved: 2})
	got := to.holds("q", rich, job(1))
	if h := got[0].Header; !h.Durable || h.Priority != 7 || h.TTL == 0 || h.TTL > hour || h.DeliveryCount != 0 || got[1].Header.Durable {
		t.Errorf("the headers are %+v and %+v", h, got[1].Header)
	}
	for name, want := range map[string]bool{"x-opt-mine": true, "x-opt-delivery-delay": false, "x-opt-jms-dest": false} {
		if _, has := got[0].Annotation(name); has != want {
			t.Errorf("%s is there: %v", name, has)
		}
	}
	start(t, Config{From: to.at("q"), To: from.at("q"), Durable: true}).gives(Result{Moved: 2})
	if !from.holds("q", rich, job(1))[1].Header.Durable {
		t.Error("Durable did not mark the message")
	}
}

func TestRejectedStaysAtTheSource(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, touchyQueue), newTestBroker(t, typedQueue)
	from.send(job("a"), job("b"), job(1), job("c"), job(2))
	for _, moved := range []int{2, 0} {
		r := start(t, Config{From: from.at("q"), To: to.at("q"), Window: 2}).gives(Result{Moved: moved, Left: 3})
		if r.says(`(id "job-b") was rejected, and stays at the source: Job: n: expected INTEGER`); strings.Count(r.notes, "\n") != 3 {
			t.Errorf("not one note for each:\n%s", r.notes)
		}
	}
	to.holds("q", job(1), job(2))
	if count := from.holds("q", job("a"), job("b"), job("c"))[0].Header.DeliveryCount; count != 0 {
		t.Errorf("%d deliveries failed", count)
	}
}

func TestRejectAddress(t *testing.T) {
	t.Parallel()
	from := newTestBroker(t, plainQueue)
	to := newTestBroker(t, typedQueue+"DEFINE QUEUE bad; SET max_messages = 1; END;")
	mortal := encode(message.Builder{Header: &message.Header{Priority: 4, HasTTL: true, TTL: 3_600_000}, Data: []byte("?")})
	from.send(mortal, job(1), job("b"))
	start(t, Config{From: from.at("q"), To: to.at("q"), Reject: new(to.at("bad"))}).
		gives(Result{Moved: 1, Diverted: 1, Left: 1}).says("went to the reject address").says("and at the reject address: queue \"bad\" is full")
	m := to.holds("bad", mortal)[0]
	if reason, _ := m.Annotation(reasonAnnotation); !bytes.HasPrefix(reason.Bytes(), []byte("Job:")) || m.Header.HasTTL || !m.Header.Durable {
		t.Errorf("the reason is %q, and the header %+v", reason.Bytes(), m.Header)
	}
	from.holds("q", job("b"))
}

func TestTopicAsSource(t *testing.T) {
	t.Parallel()
	from := newTestBroker(t, "DEFINE TOPIC q; END;")
	to := newTestBroker(t, typedQueue+"DEFINE QUEUE bad; SET max_messages = 1; END;")
	start(t, Config{From: from.at("q"), To: to.at("q")}).fails("the source is a topic")
	start(t, Config{From: from.at("topic://q"), To: from.at("/topics/q")}).fails("the target is the source")

	r := start(t, Config{From: from.at("q"), To: to.at("q"), Reject: new(to.at("bad")), Follow: true}).says("it is a topic")
	from.send(job("a"), job("b"), job(1))
	r.moves(1).says(`(id "job-b") was rejected, and is lost`).stop()
	r.gives(Result{Moved: 1, Diverted: 1, Lost: 1})
	to.holds("q", job(1))
	to.holds("bad", job("a"))
}

func TestSubscriptionAsSource(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, "DEFINE TOPIC q; END;"), newTestBroker(t, typedQueue)
	start(t, Config{From: from.at("q::billing"), To: to.at("q")}).fails("no durable subscription")
	conn := must(client.Dial(t.Context(), from.at("").Broker))
	must(conn.Receiver(t.Context(), client.Node{Address: "q::billing", SP: "@message_id <> 'job-3'", Create: true}, false))
	conn.Close()
	from.send(job(1), job("a"), job(2))
	start(t, Config{From: from.at("q::billing"), To: to.at("q")}).gives(Result{Moved: 2, Left: 1})
	to.holds("q", job(1), job(2))
	same(t, from.read("q::billing", 1), [][]byte{job("a")})
}

func TestTooLarge(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, plainQueue, broker.Limits{MessageSize: 1000})
	large := encode(message.Builder{Data: make([]byte, 2000)})
	from.send(job(1), large, job(2))
	start(t, Config{From: from.at("q"), To: to.at("q"), Reject: new(from.at("bad")), Create: true}).
		gives(Result{Moved: 2, Diverted: 1}).says("max-message-size of 1000")
	to.holds("q", job(1), job(2))
	from.holds("bad", large)
}

func TestFullTargetIsWaitedFor(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, "DEFINE QUEUE q; SET max_messages = 5; END;")
	to.send(jobs(20)[:5]...)
	from.send(jobs(20)[5:]...)
	cfg := Config{From: from.at("q"), To: to.at("q"), Reject: new(to.at("bad")), Create: true}

	impatient := cfg
	impatient.GiveUp = 300 * time.Millisecond
	start(t, impatient).fails("gave up")
	from.holds("q", jobs(20)[5:]...)

	r := start(t, cfg).says(`target: no room: queue "q" is full`)
	same(t, to.read("q", 20), jobs(20))
	r.gives(Result{Moved: 15})
	to.holds("bad")
}

func TestOutages(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, "DEFINE QUEUE q; SET max_deliveries = 1; END;"), newTestBroker(t, "DEFINE QUEUE q; ACCEPT Job; SET dedup_by = n; END;")
	messages := jobs(2000)
	from.send(messages...)
	// Progress runs on the shovel's goroutine, so each broker goes down in mid-transfer.
	pauseAt, paused, resume := []int{300, 900}, make(chan struct{}), make(chan struct{})
	r := start(t, Config{From: from.at("q"), To: to.at("q"), Progress: func(moved int) {
		if len(pauseAt) > 0 && moved >= pauseAt[0] {
			pauseAt = pauseAt[1:]
			paused <- struct{}{}
			<-resume
		}
	}})
	for i, s := range []*testBroker{to, from} {
		name := []string{"target", "source"}[i]
		<-paused
		s.stop()
		resume <- struct{}{}
		r.says(name + ": cannot reach")
		s.start()
	}
	r.says("target: connected again").says("source: connected again")
	if <-r.done; r.err != nil {
		t.Fatal(r.err)
	}
	to.holds("q", messages...)
	from.holds("q")
}

func TestFollowWaitsForBrokersAndMessages(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, plainQueue)
	to.stop()
	r := start(t, Config{From: from.at("q"), To: to.at("q"), Follow: true}).says("target: cannot reach")
	to.start()
	for i, m := range jobs(3) {
		from.send(m)
		r.moves(i + 1)
	}
	r.stop()
	r.gives(Result{Moved: 3})
	to.holds("q", jobs(3)...)
	from.holds("q")
}

func TestStopRepeatsNothing(t *testing.T) {
	t.Parallel()
	from, to := newTestBroker(t, plainQueue), newTestBroker(t, plainQueue)
	messages := jobs(3000)
	from.send(messages...)
	stop := make(chan func(), 1)
	stopOnce := sync.OnceFunc(func() { (<-stop)() })
	r := start(t, Config{From: from.at("q"), To: to.at("q"), Progress: func(moved int) {
		if moved >= 100 {
			stopOnce()
		}
	}})
	stop <- r.stop
	r.fails("canceled")
	if r.result.Moved == len(messages) {
		t.Fatal("it did not stop")
	}
	to.holds("q", messages[:r.result.Moved]...)
	from.holds("q", messages[r.result.Moved:]...)
}

func TestFaultsAtTheStart(t *testing.T) {
	t.Parallel()
	s, down := newTestBroker(t, touchyQueue+"DEFINE QUEUE r; END; DEFINE VIEW v; FROM q; END; DEFINE TOPIC events; END;"), newTestBroker(t, plainQueue)
	down.stop()
	s.send(job(1))
	alias := endpoint(strings.Replace(s.URL(), "127.0.0.1", "localhost", 1), "/queues/q")
	for want, cfg := range map[string]Config{
		"source: cannot use " + s.URL() + "/typo": {From: s.at("typo"), To: s.at("r"), Create: true, Follow: true},
		"target: cannot use":                      {From: s.at("q"), To: s.at("typo"), Follow: true},
		"reject address: cannot use":              {From: s.at("q"), To: s.at("r"), Reject: new(s.at("typo"))},
		"the target is the source":                {From: s.at("q?sp=@priority > 0"), To: alias},
		"the reject address is the source":        {From: s.at("q"), To: s.at("r"), Reject: &alias},
		"the source is a view of the target":      {From: s.at("v"), To: alias, AllowDrops: true},
		"a view of the reject address":            {From: s.at("v"), To: s.at("r"), Reject: &alias},
		"a topic with no known subscribers":       {From: s.at("q"), To: s.at("r"), Reject: new(s.at("events")), AllowDrops: true},
		"target: cannot reach":                    {From: s.at("q"), To: down.at("q"), GiveUp: 100 * time.Millisecond},
	} {
		start(t, cfg).fails(want)
	}
	s.holds("q", job(1))
}

func TestMessageThatComesBack(t *testing.T) {
	t.Parallel()
	s := newTestBroker(t, plainQueue+"DEFINE QUEUE r; END;")
	s.send(jobs(3)...)
	there := start(t, Config{From: s.at("q"), To: s.at("r"), Follow: true}).moves(3)
	s.send(s.read("r", 3)...)
	there.says(`(id "job-2") was rejected, and stays at the source: this shovel has moved it before`).stop()
	there.gives(Result{Moved: 3, Left: 3})
	s.holds("q", jobs(3)...)
}

func TestTopicWithoutSubscribers(t *testing.T) {
	t.Parallel()
	s := newTestBroker(t, plainQueue+"DEFINE TOPIC events; END; DEFINE QUEUE typed; ACCEPT Job; END;")
	s.send(job("a"), job("b"))
	start(t, Config{From: s.at("q"), To: s.at("events")}).gives(Result{Left: 2}).says("no subscription of the topic took it")

	// A subscriber lets the run start, but takes only one of the rejected.
	conn := must(client.Dial(t.Context(), s.at("").Broker))
	defer conn.Close()
	must(conn.Receiver(t.Context(), client.Node{Address: "events", SP: "@message_id = 'job-a'"}, false))
	start(t, Config{From: s.at("q"), To: s.at("typed"), Reject: new(s.at("events")), AllowDrops: true}).gives(Result{Diverted: 1, Left: 1})
	s.holds("q", job("b"))

	start(t, Config{From: s.at("q"), To: s.at("events"), AllowDrops: true}).gives(Result{Dropped: 1})
	s.holds("q")
}

func TestDeadLetterIsNotDroppedAsARepeatOfItself(t *testing.T) {
	t.Parallel()
	const queue = "DEFINE QUEUE q; ACCEPT Job; SET dedup_by = n; END;"
	s, other := newTestBroker(t, queue+"DEFINE QUEUE q.dead; END;"), newTestBroker(t, queue)
	expired := message.Builder{Data: []byte(`{"n": 1}`)}
	expired.Header = &message.Header{HasTTL: true, TTL: 1}
	s.send(encode(expired))
	r := start(t, Config{From: s.at("q.dead"), To: s.at("queue://q"), Follow: true}).says("replay it with jpmq move")
	r.stop()
	r.gives(Result{Left: 1})
	s.holds("q.dead", encode(expired))

	start(t, Config{From: s.at("q.dead"), To: other.at("q")}).gives(Result{Moved: 1})
	other.holds("q", encode(expired))
}

func TestOtherAnswers(t *testing.T) {
	t.Parallel()
	settle := func(s amqp.State) func(*amqp.Event) bool {
		return func(ev *amqp.Event) bool { ev.Delivery.Settle(s); return true }
	}
	detach := func(c amqp.Condition) func(*amqp.Event) bool {
		return func(ev *amqp.Event) bool { ev.Link.Close(amqp.Errorf(c, "not\nthat one")); return true }
	}
	hangUp := func(*amqp.Event) bool { return false }
	const forever = 1000
	for name, c := range map[string]struct {
		product dialect
		answer  func(*amqp.Event) bool // to job-2
		times   int                    // that it is given
		reason  string                 // of the rejection, if that is the end of it
	}{
		"released twice":           {"", settle(amqp.Released()), 2, ""},
		"released":                 {"", settle(amqp.Released()), forever, `answered "released" 3 times`},
		"modified":                 {"", settle(amqp.State{Kind: amqp.StateModified, DeliveryFailed: true}), forever, `answered "modified"`},
		"undeliverable":            {"", settle(amqp.State{Kind: amqp.StateModified, UndeliverableHere: true}), 1, "undeliverable"},
		"no outcome":               {"", settle(amqp.State{}), forever, "without accepting"},
		"no reason":                {"", settle(amqp.Rejected(nil)), 1, "no reason was given"},
		"RabbitMQ is full":         {rabbitMQ, settle(amqp.Rejected(nil)), 4, ""},
		"RabbitMQ's queue is away": {rabbitMQ, settle(amqp.Rejected(unavailable)), 4, ""},
		"another precondition":     {rabbitMQ, settle(amqp.Rejected(amqp.Errorf(amqp.PreconditionFailed, "no"))), 1, "at the source: no"},
		"busy":                     {"", settle(amqp.Rejected(amqp.Errorf("com.microsoft:server-busy", "later"))), 4, ""},
		"detach for being busy":    {"", detach("com.microsoft:server-busy"), 4, ""},
		"internal error once":      {"", settle(amqp.Rejected(amqp.Errorf(amqp.InternalError, "oops"))), 1, ""},
		"detach":                   {"", detach(amqp.DecodeError), forever, "ends the link whenever it is sent: not that one"},
		"detach for being full":    {"", detach(amqp.ResourceLimitExceeded), 4, ""},
		"hang up twice":            {"", hangUp, 2, ""},
		"hang up":                  {"", hangUp, forever, "ends the link whenever it is sent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from := newTestBroker(t, "DEFINE QUEUE q; SET max_deliveries = 1; END;")
			from.send(jobs(5)...)
			var accepted atomic.Int32 // a bit for each job
			to := newMockTarget(t, c.product, func(id string, times int, ev *amqp.Event) bool {
				if id == "job-2" && times <= c.times {
					return c.answer(ev)
				}
				accepted.Or(1 << (id[len(id)-1] - '0'))
				return settle(amqp.Accepted())(ev)
			})
			r := start(t, Config{From: from.at("q"), To: endpoint(to.url, "q")})
			if c.reason == "" {
				r.gives(Result{Moved: 5})
				from.holds("q")
			} else {
				r.gives(Result{Moved: 4, Left: 1}).says(c.reason)
				from.holds("q", job(2))
			}
			if got := accepted.Load(); got|0b100 != 0b11111 || (got&0b100 != 0) != (c.reason == "") {
				t.Errorf("the target accepted %05b", got)
			}
		})
	}
}

func TestNothingIsSettledWithoutAnAnswer(t *testing.T) {
	t.Parallel()
	from := newTestBroker(t, plainQueue)
	from.send(jobs(5)...)
	mute := newMockTarget(t, "", func(string, int, *amqp.Event) bool { return true })
	start(t, Config{From: from.at("q"), To: endpoint(mute.url, "q"), GiveUp: 300 * time.Millisecond}).fails("does not answer")
	from.holds("q", jobs(5)...)
}
