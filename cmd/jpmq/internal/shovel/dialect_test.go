package shovel

import (
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

func TestDuplicateIDIsHeldBackFromArtemis(t *testing.T) {
	t.Parallel()
	b := message.Builder{AppProperties: codec.Map{{Key: duplicateID, Value: "7"}}}
	b.Properties[message.MessageID] = "identified"
	from := newTestBroker(t, plainQueue+"DEFINE QUEUE bad; END;")
	from.send(job(1), encode(b), job(2))
	to := newMockTarget(t, artemis, always(amqp.Accepted()))
	cfg := Config{From: from.at("q"), To: endpoint(to.url, "q"), Reject: new(from.at("bad"))}
	start(t, cfg).gives(Result{Moved: 2, HeldBack: 1}).says("held back at the source: it has an _AMQ_DUPL_ID")
	to.wasOffered(t, "job-1", "job-2")
	from.holds("q", encode(b))

	cfg.AllowDrops = true
	start(t, cfg).gives(Result{Moved: 1})
	cfg.Reject = new(endpoint(to.url, "topic://bad"))
	start(t, cfg).fails("a topic with no known subscribers")
}

func TestExchangeGetsNoSecondCopy(t *testing.T) {
	t.Parallel()
	for _, reason := range []*amqp.Error{nil, unavailable, {Condition: amqp.ResourceLimitExceeded}} {
		from := newTestBroker(t, plainQueue+"DEFINE QUEUE bad; END;")
		from.send(jobs(3)...)
		to := newMockTarget(t, rabbitMQ, always(amqp.Rejected(reason)))
		cfg := Config{From: from.at("q"), To: endpoint(to.url, "exchanges/x/key"), Window: 1, Follow: true}
		start(t, cfg).fails("another copy")
		to.wasOffered(t, "job-0")
		from.holds("q", jobs(3)...)

		cfg.Reject, cfg.Follow = new(from.at("bad")), false
		start(t, cfg).gives(Result{Diverted: 3}).says("any others have stored it")
		to.wasOffered(t, "job-0", "job-0", "job-1", "job-2")
	}
}

func TestStreamIsRefused(t *testing.T) {
	t.Parallel()
	from := mockBroker(t, rabbitMQ, func(ev *amqp.Event) bool {
		if ev.Kind == amqp.EventAttach {
			answer := *ev.Link.Remote()
			answer.OfferedCapabilities = []codec.Symbol{propertyFilters}
			_ = ev.Link.Accept(answer)
		}
		return true
	})
	start(t, Config{From: endpoint(from, "s"), To: newTestBroker(t, plainQueue).at("q"), Follow: true}).fails("it is a stream")
}

// The first link takes its message back at once, and like RabbitMQ sends no more.
func TestConsumerTimeout(t *testing.T) {
	t.Parallel()
	var links, sent atomic.Int32
	from := mockBroker(t, rabbitMQ, func(ev *amqp.Event) bool {
		switch {
		case ev.Kind == amqp.EventAttach:
			if timeout, _ := ev.Link.Remote().Properties.Get("rabbitmq:consumer-timeout"); timeout != uint64(2_073_600_000) {
				t.Errorf("the link asks for a timeout of %v", timeout)
			}
			links.Add(1)
			_ = ev.Link.Accept(*ev.Link.Remote())
		case ev.Kind == amqp.EventFlow && ev.Link.Credit() > 0 && sent.Load() < links.Load():
			n := sent.Add(1)
			if d := must(ev.Link.Send([]byte{1}, job(n), false, amqp.State{})); n == 1 {
				d.Settle(amqp.Released())
			}
		}
		return true
	})
	to := newTestBroker(t, plainQueue)
	start(t, Config{From: endpoint(from, "q"), To: to.at("q?type=Job"), Follow: true}).says("took back a message").says("source: connected again").moves(1)
}

func TestTTLLosesTheTimeAtTheSource(t *testing.T) {
	now := time.Now().Truncate(time.Millisecond)
	ago := func(seconds time.Duration) time.Time { return now.Add(-seconds * time.Second) }
	annotation := func(name string, value any) codec.Map { return codec.Map{{Key: codec.Symbol(name), Value: value}} }
	const unknown = -1
	for name, c := range map[string]struct {
		dialect
		created, expires any
		annotations      codec.Map
		spent            time.Duration // in seconds, of a ttl of 60
	}{
		"JPMQ has taken it off":        {jpmq, ago(20), ago(-40), nil, 0},
		"another may have":             {"", ago(20), nil, nil, 0},
		"by the expiry":                {"", ago(50), ago(-40), nil, 20},
		"by the creation":              {rabbitMQ, ago(20), nil, nil, 20},
		"with an expiry far beyond":    {artemis, ago(20), ago(-3600), nil, 20},
		"with an unset expiry":         {artemis, ago(20), time.UnixMilli(0), nil, 20},
		"by the arrival at Artemis":    {artemis, ago(50), nil, annotation("x-opt-ingress-time", ago(20).UnixMilli()), 20},
		"by the arrival at RabbitMQ":   {rabbitMQ, ago(50), nil, annotation("x-opt-rabbitmq-received-time", ago(20)), 20},
		"by a clock that is ahead":     {rabbitMQ, ago(-20), nil, nil, 0},
		"created long before its send": {rabbitMQ, ago(3600), nil, nil, unknown},
		"moved before":                 {rabbitMQ, ago(20), nil, annotation(runAnnotation, "r"), unknown},
		"with no time":                 {artemis, nil, nil, nil, unknown},
	} {
		b := message.Builder{Header: &message.Header{HasTTL: true, TTL: 60_000}, Annotations: c.annotations}
		b.Properties[message.CreationTime], b.Properties[message.AbsoluteExpiryTime] = c.created, c.expires
		start, known := c.ttlStart(parse(t, encode(b)), now)
		if !start.Equal(ago(max(0, c.spent))) || known != (c.spent != unknown) {
			t.Errorf("%s: %v was spent, known: %v", name, now.Sub(start), known)
		}
	}
}

func TestRemainingTTL(t *testing.T) {
	for _, c := range []struct {
		ttl, want uint32
		expires   any
	}{
		{0, 0, nil}, {3000, 2000, nil}, {500, 1, nil},
		{math.MaxUint32, math.MaxUint32 - 1000, nil}, {math.MaxUint32, math.MaxUint32, time.Now().AddDate(1, 0, 0)},
	} {
		b := message.Builder{Header: &message.Header{HasTTL: true, TTL: c.ttl}}
		b.Properties[message.AbsoluteExpiryTime] = c.expires
		if got := remainingTTL(parse(t, encode(b)), time.Second); got != c.want {
			t.Errorf("%+v: %d", c, got)
		}
	}
}
