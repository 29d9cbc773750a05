//go:build linux

package durability

import (
	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// The workers here check that a publish reaches all of its subscriptions or none. The
// ledger keeps an account for each subscription's copy, and takes the publish for a transfer.

const topic = "events"

// A subscription is durable, and shared under a name that any connection can use.
type subscription struct {
	name    string
	address string
	takes   func(item) bool
}

var (
	everyEvent = subscription{"every", topic, func(item) bool { return true }}
	someEvents = subscription{"some", topic + "?sp=lane < 2", func(it item) bool { return it.Lane < 2 }}
	// Nobody reads this one until the end, so it keeps bodies that the others have let go of.
	unreadEvents = subscription{"unread", topic + "?sp=lane = 0", func(it item) bool { return it.Lane == 0 }}

	subscriptions = []subscription{everyEvent, someEvents, unreadEvents}
)

// copyOf returns the id of the subscription's account for a message.
func (sub subscription) copyOf(id string) string { return id + " for " + sub.name }

func (sub subscription) open(s *shift, credit int32) (*goamqp.Receiver, error) {
	options := confirmingOutcomes(credit)
	options.Name, options.SourceCapabilities, options.SourceExpiryPolicy = sub.name, []string{"shared", "global"}, goamqp.ExpiryPolicyNever
	return s.session.NewReceiver(s.ctx, sub.address, options)
}

func (w *workload) publish(s *shift) error {
	// After one confirmed publish it is for the broker to remember the subscriptions.
	if !w.published {
		const noCredit = -1
		for _, sub := range subscriptions {
			if _, err := sub.open(s, noCredit); err != nil {
				return err
			}
		}
	}
	sender, err := s.session.NewSender(s.ctx, topic, nil)
	if err != nil {
		return err
	}
	for {
		s.pause()
		it := s.newItem(w.ledger, topic)
		var copies []string
		for _, sub := range subscriptions {
			if sub.takes(it) {
				copies = append(copies, sub.copyOf(it.ID))
			}
		}
		w.split(it.ID, copies)
		err := w.carryOut(&transfer{outputs: copies}, func() error { return sender.Send(s.ctx, goamqp.NewMessage(it.encode()), nil) })
		if err != nil {
			w.count("publishes in doubt")
			return err
		}
		w.published = true
		w.count(publishes)
	}
}

func (w *workload) subscribe(sub subscription) worker {
	return func(s *shift) error {
		r, err := sub.open(s, deliveriesAtOnce)
		if err != nil {
			return err
		}
		return w.settleAll(s, r, sub.copyOf, nil)
	}
}

func (sub subscription) drain(c *client) []received {
	a := receiverOf(sub.address)
	a.Name, a.Source.Capabilities, a.Source.ExpiryPolicy = sub.name, []codec.Symbol{"shared", "global"}, amqp.ExpireNever
	all := c.exhaust(a)
	for i := range all {
		all[i].ID = sub.copyOf(all[i].ID)
	}
	return all
}
