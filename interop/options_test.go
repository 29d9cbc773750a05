package interop

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// A setup is some queue options, and the address settings that do the same in Artemis.
type setup struct{ name, options, artemis string }

const retryDelay = 300 * time.Millisecond

var (
	threeDeliveries = setup{"three", "SET max_deliveries = 3;", "<max-delivery-attempts>3</max-delivery-attempts>"}
	retriesLater    = setup{"later", "SET retry_delay = '300ms';", "<redelivery-delay>300</redelivery-delay>"}
	retriesTomorrow = setup{"tomorrow", "SET retry_delay = '24h';", "<redelivery-delay>86400000</redelivery-delay>"}
	shortLived      = setup{"short", "SET ttl = '1ms';", "<expiry-delay>1</expiry-delay>"}
	lastValue       = setup{"last", "SET last_value_by = @props.item;", "<default-last-value-key>item</default-last-value-key>"}
	twoMessages     = setup{"two", "SET max_messages = 2;", "<max-size-messages>2</max-size-messages><address-full-policy>FAIL</address-full-policy>"}
	// Artemis does these two for any queue.
	deduplicated = setup{"once", "SET dedup_by = @props._AMQ_DUPL_ID;", ""}
	grouped      = setup{"grouped", "SET group_by = @group_id;", ""}
)

var setups = []setup{threeDeliveries, retriesLater, retriesTomorrow, shortLived, lastValue, twoMessages, deduplicated, grouped}

// artemisSettings gives each setup to the addresses that end in its name.
func artemisSettings() string {
	var b strings.Builder
	for _, s := range setups {
		fmt.Fprintf(&b, "<address-setting match=%q>%s</address-setting>\n", testQueues+"*."+s.name, s.artemis)
	}
	return b.String()
}

// queueWith returns a new queue, on either broker.
func (t trial) queueWith(s setup) string {
	t.Helper()
	name := unique() + "." + s.name
	if !*artemis {
		t.define(fmt.Sprintf("DEFINE QUEUE %s; %s END;", name, s.options))
	}
	return name
}

var tenLabels = strings.Fields("0 1 2 3 4 5 6 7 8 9")

func maxDeliveries(t trial) {
	q, c := t.queueWith(threeDeliveries), t.connect()
	c.sender(q).send(text("a"))
	r := c.receiver(q)
	for count := range 3 {
		r.hold("a").wantCount(count).settle(failed)
	}
	c.close()
	t.wantWaiting(q)
	t.connect().receiver(deadLetters(q)).take("a")
}

func delayedRetry(t trial) {
	q, c := t.queueWith(retriesLater), t.connect()
	c.sender(q).send(text("a"))
	r := c.receiver(q)
	d := r.hold("a")
	failedAt := time.Now().Truncate(time.Millisecond)
	d.settle(failed)
	r.take("a")
	if waited := time.Since(failedAt); waited < retryDelay {
		t.Errorf("retried after %v, want at least %v", waited, retryDelay)
	}
}

// closeWithPrefetch takes one message with each of ten consumers, which prefetch the rest.
func closeWithPrefetch(t trial) {
	for _, s := range []setup{threeDeliveries, retriesTomorrow} {
		q := t.queueWith(s)
		t.connect().sender(q).send(texts(tenLabels...)...)
		for _, label := range tenLabels {
			c := t.dial(dial{Prefetch: len(tenLabels)})
			c.receiver(q).hold(label).wantCount(0).settle(accepted)
			c.close()
		}
	}
}

func expiry(t trial) {
	q, c := t.queueWith(shortLived), t.connect()
	c.sender(q).send(text("a").withProperty("origin", str(q)))
	c.receiverFrom(attach{Address: expired(q), Selector: "origin = '" + q + "'"}).take("a")
}

func lastValueBy(t trial) {
	q, c := t.queueWith(lastValue), t.connect()
	price := func(label, item string) message { return text(label).withProperty("item", str(item)) }
	c.sender(q).send(price("old tea", "tea"), price("tea", "tea"), price("rum", "rum"))
	t.wantWaiting(q, "tea", "rum")
}

func dedupBy(t trial) {
	q, c := t.queueWith(deduplicated), t.connect()
	withID := func(label, id string) message { return text(label).withProperty("_AMQ_DUPL_ID", str(id)) }
	c.sender(q).send(withID("a", "1"), withID("a again", "1"), withID("b", "2"))
	t.wantWaiting(q, "a", "b")
}

func maxMessages(t trial) {
	s := t.connect().sender(t.queueWith(twoMessages))
	s.send(texts("a", "b")...)
	t.wantError(s.trySend(text("c")), "is full")
}

// TestRestartsCountNoFailures stops the broker under a JMS consumer with a full prefetch.
func TestRestartsCountNoFailures(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	qpidJMS.need(t)
	data, q := t.TempDir(), ""
	for range 3 {
		b, err := startJPMQ(data)
		tr := trial{t, qpidJMS, b}
		tr.check(err)
		t.Cleanup(func() { _ = b.stop() }) // for a test that ends early
		c := tr.dial(dial{Prefetch: defaultPrefetch})
		if q == "" {
			q = tr.queueWith(threeDeliveries)
			c.sender(q).send(texts(tenLabels...)...)
		}
		c.receiver(q).hold("0").wantCount(0)
		c.closed = true
		tr.check(b.stop())
	}
	trial{t, qpidJMS, ownBroker(t, data)}.wantWaiting(q, tenLabels...)
}

// TestPoisonMessageDiesAlone kills a JMS consumer's process each time that it gets the first of ten messages.
func TestPoisonMessageDiesAlone(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	qpidJMS.need(t)
	tr := trial{t, goAMQP, shared}
	q := tr.queueWith(threeDeliveries)
	tr.connect().sender(q).send(texts(tenLabels...)...)
	victim := &client{title: qpidJMS.title, argv: qpidJMS.argv}
	t.Cleanup(victim.stop)
	for crashes := range 3 {
		c := tr.with(victim).dial(dial{Prefetch: defaultPrefetch})
		c.receiver(q).hold("0").wantCount(crashes)
		c.closed = true
		victim.stop()
	}
	tr.connect().receiver(deadLetters(q)).take("0")
	tr.wantWaiting(q, tenLabels[1:]...)
}

// TestJMSSeesDeadLetterPastItsExpiryTime matters because Qpid JMS drops such messages itself.
func TestJMSSeesDeadLetterPastItsExpiryTime(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	qpidJMS.need(t)
	tr := trial{t, qpidJMS, shared}
	q := unique()
	tr.with(goAMQP).connect().sender(q).send(message{Body: str("late"), Expires: time.Now().Add(-time.Hour)})
	tr.connect().receiver(deadLetters(q)).take("late")
}
