package interop

import (
	"fmt"
	"testing"
)

// jmsCases cover what JMS has beyond the shared cases.
var jmsCases = []testCase{
	{"AUTO_ACKNOWLEDGE", standard, acknowledgesItself("auto")},
	{"DUPS_OK_ACKNOWLEDGE", standard, acknowledgesItself("dups-ok")},
	{"presettled", standard, acknowledgesItself("presettled")},
	{"CLIENT_ACKNOWLEDGE", standard, clientAcknowledge},
	{"seen and left unacknowledged", standard, leftUnacknowledged},
	{"transacted session", standard, transactedSession},
	{"QueueBrowser", standard, queueBrowser},
	{"message classes", standard, messageClasses},
	{"selectors", standard, selectors},
	{"subscription with a selector", standard, subscriptionWithSelector},
	{"durable subscription", standard, durableSubscription},
	{"durable subscription changed", standard, changedSubscription},
	{"shared subscription", standard, sharedSubscription(attach{}, false)},
	{"shared subscription with client id", standard, sharedSubscription(attach{}, true)},
	{"shared durable subscription", standard, sharedSubscription(attach{Durable: true}, false)},
	{"shared durable subscription with client id", standard, sharedSubscription(attach{Durable: true}, true)},
	{"no-local", standard, noLocal(false)},
	{"durable no-local", standard, noLocal(true)},
	{"typed topic", extension, typedTopic},
	{"duplicate client id", standard, duplicateClientID},
	{"temporary queue", standard, temporaryDestination(false)},
	{"temporary topic", standard, temporaryDestination(true)},
	{"message groups", standard, messageGroups},
	{"message groups with priorities and other consumers", extension, looseMessageGroups},
}

func TestJMS(t *testing.T) {
	t.Parallel()
	qpidJMS.need(t)
	for _, tc := range jmsCases {
		t.Run(tc.name, func(t *testing.T) {
			if tc.scope == extension {
				needJPMQ(t)
			}
			tc.run(trial{t, qpidJMS, shared})
		})
	}
}

// defaultPrefetch is that of Qpid JMS.
const defaultPrefetch = 1000

func acknowledgesItself(mode string) func(trial) {
	return func(t trial) {
		c := t.dial(dial{Mode: mode})
		q := filled(c, "a", "b", "c")
		r := c.receiver(q)
		r.hold("a")
		r.hold("b")
		c.close()
		t.wantWaiting(q, "c")
	}
}

func clientAcknowledge(t trial) {
	c := t.dial(dial{Mode: "client"})
	q := filled(c, "a", "b", "c", "d")
	r := c.receiver(q)
	r.hold("a").wantCount(0)
	c.op("recover")
	r.hold("a").wantCount(1)
	r.hold("b").settle(accepted) // and with it a
	r.hold("c")
	c.close()

	r = t.connect().receiver(q)
	r.hold("c").wantCount(1)
	r.hold("d").wantCount(0)
	r.wantNothing()
}

// leftUnacknowledged wants the message that the application saw to be redelivered, and
// the one that was only prefetched to be new. In its own mode of individual acknowledgement,
// Qpid JMS tells no broker which is which.
func leftUnacknowledged(t trial) {
	for _, mode := range []string{"client", "transacted"} {
		for _, consumerFirst := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, ", consumer closed first: ", consumerFirst), func(st *testing.T) {
				t := trial{st, t.client, t.broker}
				q, c := filled(t.connect(), "seen", "prefetched"), t.dial(dial{Mode: mode, Prefetch: defaultPrefetch})
				r := c.receiver(q)
				r.hold("seen")
				if consumerFirst {
					r.op("detach")
				}
				c.close()
				r = t.connect().receiver(q)
				r.hold("seen").wantCount(1)
				r.hold("prefetched").wantCount(0)
			})
		}
	}
}

func transactedSession(t trial) {
	in, out := filled(t.connect(), "a", "b", "c"), unique()
	c := t.dial(dial{Mode: "transacted", Prefetch: defaultPrefetch})
	r, s := c.receiver(in), c.sender(out)
	c.op("commit") // an empty one

	r.hold("a")
	s.send(text("dropped"))
	c.op("rollback")

	r.hold("a").wantCount(1)
	r.hold("b").wantCount(0)
	s.send(texts("x", "y")...)
	c.op("commit")

	r.hold("c")
	r.op("detach") // the message stays in the transaction
	c.op("commit")
	c.close()
	t.wantWaiting(in)
	t.wantWaiting(out, "x", "y")
}

// queueBrowser has less credit than there are messages, so JMS drains and renews it on the way.
func queueBrowser(t trial) {
	q, c := unique(), t.dial(dial{Prefetch: 2})
	all := []string{"0", "1", "2", "3", "4", "5", "6"}
	s := c.sender(q)
	for _, n := range all {
		s.send(text(n).withProperty("n", scalar("int", n)))
	}
	for selector, labels := range map[string][]string{"": all, "n > 1 AND n <> 4": {"2", "3", "5", "6"}, "n > 9": nil} {
		r := c.receiverFrom(attach{Address: q, Browse: true, Selector: selector})
		for _, label := range labels {
			r.hold(label)
		}
		r.wantNothing()
		r.op("detach")
	}
	t.wantWaiting(q, all...)
}

func messageClasses(t trial) {
	q, c := unique(), t.connect()
	s, r := c.sender(q), c.receiver(q)
	for class, body := range map[string]value{
		"Message":       scalar("null", ""),
		"TextMessage":   str("Grüße"),
		"BytesMessage":  scalar("data", "00ff"),
		"MapMessage":    compound("map", str("n"), scalar("short", 1), str("raw"), scalar("binary", "00ff")),
		"StreamMessage": compound("sequence", scalar("boolean", true), scalar("char", 'x'), str("y")),
		"ObjectMessage": compound("list", scalar("timestamp", 1), str("serialized")),
	} {
		s.send(message{JMSClass: class, Body: body})
		if got := r.receive(); got.JMSClass != class || !got.Body.Equal(body) {
			t.Errorf("sent a %s of %v, received a %s of %v", class, body, got.JMSClass, got.Body)
		}
	}
}

func selectors(t trial) {
	const integerDivision = "weight / 2 = 1250"
	q, c := unique(), t.connect()
	c.sender(q).send(
		message{Body: str("car"), Subject: "vehicle", Priority: 7, CorrelationID: "call 7", Properties: map[string]value{
			"color": str("red"), "weight": scalar("int", 2501), "sold": scalar("boolean", true),
		}},
		message{Body: str("pen"), GroupID: "office", Properties: map[string]value{
			"color": str("dark_blue"), "weight": scalar("double", 0.02),
		}})
	for selector, want := range map[string]string{
		"color IN ('red', 'green') AND weight BETWEEN 2000 AND 3000": "car",
		`color LIKE '%!_b_ue' ESCAPE '!'`:                            "pen",
		"sold":                                                       "car",
		"sold IS NULL":                                               "pen",
		"NOT (weight * 2 + 1 > 100)":                                 "pen",
		integerDivision:                                              "car",
		"JMSType = 'vehicle'":                                        "car",
		"JMSPriority > 4":                                            "car",
		"JMSCorrelationID = 'call 7'":                                "car",
		"JMSXGroupID = 'office'":                                     "pen",
		"JMSDeliveryMode = 'PERSISTENT' AND JMSTimestamp > 0 AND JMSMessageID LIKE 'ID:%' AND color <> 'red'": "pen",
	} {
		t.Run(selector, func(st *testing.T) {
			r := trial{st, t.client, t.broker}.connect().receiverFrom(attach{Address: q, Selector: selector, Browse: true})
			if !*artemis || selector != integerDivision { // Artemis makes that 1250.5
				r.hold(want)
			}
			r.wantNothing()
		})
	}
}

func duplicateClientID(t trial) {
	id := dial{ClientID: unique()}
	first := t.dial(id)
	_, err := t.tryDial(id)
	t.wantError(err, "InvalidClientIDException")
	roundTrip(first)
	first.close()
	roundTrip(t.dial(id))
}

func temporaryDestination(topic bool) func(trial) {
	return func(t trial) {
		owner, other := t.connect(), t.connect()
		r := owner.receiverFrom(attach{Temporary: true, Topic: topic})
		node := attach{Address: r.address, Topic: topic}
		other.senderTo(node).send(text("a"))
		r.take("a")

		r.op("detach")
		owner.do(request{Op: "delete", attach: node})
		_, _, err := other.try(request{Op: "sender", attach: node})
		if *artemis {
			t.check(err) // it creates an ordinary node of that name
		} else {
			t.wantError(err, "InvalidDestinationException")
		}
	}
}

// messageGroups has two consumers, of which only one at a time works on a group.
func messageGroups(t trial) {
	q, c := t.queueWith(grouped), t.connect()
	c.sender(q).send(message{Body: str("a1"), GroupID: "a"}, message{Body: str("b1"), GroupID: "b"}, message{Body: str("a2"), GroupID: "a"})
	one, two := c.receiver(q), t.connect().receiver(q)
	a1 := one.hold("a1")
	two.take("b1")
	two.wantNothing()
	a1.settle(accepted)
	one.take("a2")
}

// looseMessageGroups shows that a group keeps its order, holds up no other, and is tied to no consumer.
func looseMessageGroups(t trial) {
	q, c := t.queueWith(grouped), t.connect()
	c.sender(q).send(
		message{Body: str("a1"), GroupID: "a"},
		message{Body: str("a2"), GroupID: "a", Priority: 9},
		message{Body: str("b1"), GroupID: "b"})
	one, two := c.receiver(q), t.connect().receiver(q)
	a1 := one.hold("a1")
	two.take("b1")
	two.wantNothing()
	a1.settle(accepted)
	two.take("a2")
}
