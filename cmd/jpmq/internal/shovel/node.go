package shovel

import (
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

const (
	// describeNode asks JPMQ to say, in its attach, what is behind an address.
	describeNode codec.Symbol = "jpmq:describe-node"
	// propertyFilters is a capability that RabbitMQ offers on streams, and on no queue.
	propertyFilters codec.Symbol = "AMQP_FILTEX_PROP_V1_0"
)

// A node is what an address, and the broker's answer to our attach, say of what is behind it.
type node struct {
	name string // for comparing
	id   uint64 // JPMQ's number for it, which a view shares with its queue; otherwise 0

	// A topic keeps nothing for a receiver whose link has ended, or for a subscriber to come.
	topic      bool
	subscribed bool // it is a topic that is known to have a subscription
	stream     bool // of RabbitMQ
	// An exchange of RabbitMQ rejects a message if one of its queues does, though the others store it.
	exchange bool
	// reportsDrops means that it says so when it takes a message and stores nothing.
	reportsDrops bool

	attachedAt time.Time
	clock      time.Time // JPMQ's own, a little before attachedAt; otherwise zero
}

func (d dialect) describe(address string, answer *amqp.Attach) node {
	n := node{attachedAt: time.Now()}
	n.name, _ = d.terminus(address)
	n.topic = answer.Role == amqp.Sender && answer.Source != nil && answer.Source.DistributionMode == amqp.DistributeCopy
	switch d {
	case jpmq:
		n.describeJPMQ(answer)
	case artemis: // which answers with what it was asked
		var isQueue bool
		n.name, _, isQueue = strings.Cut(n.name, "::") // ADDRESS::QUEUE
		n.topic = strings.HasPrefix(address, "topic://") && !isQueue
	case rabbitMQ:
		n.exchange = strings.HasPrefix(n.name, "/exchanges/")
		n.stream = slices.Contains(answer.OfferedCapabilities, propertyFilters)
	}
	return n
}

func (n *node) describeJPMQ(answer *amqp.Attach) {
	n.name, _, _ = strings.Cut(n.name, "?")
	for _, prefix := range []string{"/queues/", "queue://", "/topics/", "topic://"} {
		n.name = strings.TrimPrefix(n.name, prefix)
	}
	property := func(key string) any {
		value, _ := answer.Properties.Get(key)
		return value
	}
	n.id, _ = property("jpmq:node-id").(uint64)
	// For a receiver the distribution mode has told, since a subscription at TOPIC::NAME is as good as a queue.
	n.topic = n.topic || property("jpmq:topic") == true && answer.Role == amqp.Receiver
	n.subscribed = property("jpmq:subscribed") == true
	n.clock, _ = property("jpmq:time").(time.Time)
	n.reportsDrops = slices.Contains(answer.OfferedCapabilities, client.ReportUnstored)
}

// now returns a time that the broker's clock has reached, whatever ours shows. It is zero
// if that clock is unknown.
func (n *node) now() time.Time {
	if n.clock.IsZero() {
		return time.Time{}
	}
	return n.clock.Add(time.Since(n.attachedAt)).Truncate(time.Millisecond)
}
