package shovel

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

// A dialect is the product that a broker names when it opens a connection. Its methods
// hold what the shovel does differently for one. Others get the plain standard.
type dialect string

const (
	jpmq     dialect = "JPMQ"
	rabbitMQ dialect = "RabbitMQ"
	artemis  dialect = "apache-activemq-artemis"
)

// terminus returns the address and the capabilities that reach what a user wrote.
func (d dialect) terminus(address string) (string, []codec.Symbol) {
	rooted := "/" + strings.TrimPrefix(address, "/")
	switch {
	case (d == rabbitMQ || d == jpmq) && (strings.HasPrefix(rooted, "/exchanges/") || strings.HasPrefix(rooted, "/queues/")):
		return rooted, nil
	case d == rabbitMQ:
		// As it stands, a bare name would declare a queue rather than find one.
		return "/queues/" + url.PathEscape(address), nil
	case d == artemis:
		// Without a capability Artemis makes an unknown address a topic, which
		// accepts every message and keeps none.
		if name, ok := strings.CutPrefix(address, "topic://"); ok {
			return name, []codec.Symbol{"topic"}
		}
		return strings.TrimPrefix(address, "queue://"), []codec.Symbol{"queue"}
	}
	return address, nil
}

// attach returns the link for an address. Every delivery on it is unsettled.
func (d dialect) attach(role amqp.Role, address string, create bool) amqp.Attach {
	a := amqp.Attach{Role: role, SenderSettleMode: amqp.SendUnsettled, Source: &amqp.Source{}, Target: &amqp.Target{}}
	name, capabilities := d.terminus(address)
	if role == amqp.Sender {
		a.Target = &amqp.Target{Address: name, Capabilities: capabilities}
	} else {
		// A shovel that dies has not failed to process what it held.
		a.Source = &amqp.Source{Address: name, Capabilities: capabilities, DefaultOutcome: amqp.Released()}
	}
	switch {
	case d == jpmq:
		a.DesiredCapabilities = []codec.Symbol{describeNode, client.ReportUnstored}
		if !create && !createKey.MatchString(address) {
			a.Properties = codec.Map{{Key: codec.Symbol("jpmq:create"), Value: false}}
		}
	case d == rabbitMQ && role == amqp.Receiver:
		a.Properties = codec.Map{{Key: codec.Symbol("rabbitmq:consumer-timeout"), Value: uint64(consumerTimeout.Milliseconds())}}
	}
	return a
}

// consumerTimeout is how long we ask RabbitMQ to let us hold a message. After its default
// of 30 minutes, a quorum queue of version 4.3 takes the message back and sends no more.
const consumerTimeout = 24 * 24 * time.Hour

// createKey finds a JPMQ address that says for itself whether to create its queue.
var createKey = regexp.MustCompile(`[?&]create=`)

// skips reports whether the broker keeps a message that is modified as undeliverable-here,
// and moves on to the next. RabbitMQ would discard it.
func (d dialect) skips() bool { return d == jpmq }

// storesAll reports whether the broker stores a message that is not marked durable.
func (d dialect) storesAll() bool { return d == jpmq }

// countsReturns reports whether a message that is only given back comes nearer to a
// delivery limit, as in a quorum queue.
func (d dialect) countsReturns() bool { return d == rabbitMQ }

// timesOutConsumers reports whether the broker allows us to hold a message only for [consumerTimeout].
func (d dialect) timesOutConsumers() bool { return d == rabbitMQ }

// duplicateID is the application property by which Artemis detects repeats.
const duplicateID = "_AMQ_DUPL_ID"

// mayDropSilently reports whether the broker may take a message for a repeat, and answer
// as if it had stored it.
func (d dialect) mayDropSilently(m *message.Message) bool {
	if d != artemis {
		return false
	}
	id, _ := m.AppProperty(duplicateID)
	return !id.IsNull()
}

// full reports whether a rejection says that there is no room at present. Before version
// 4.3, RabbitMQ gives no reason for that, and rejects for no other.
func (d dialect) full(rejection *amqp.Error) bool {
	if rejection == nil {
		return d == rabbitMQ
	}
	return rejection.Condition == amqp.ResourceLimitExceeded
}

// temporaryConditions say that a broker can take no message at present.
var temporaryConditions = []amqp.Condition{
	amqp.ResourceLocked, amqp.TransferLimitExceeded,
	"com.microsoft:server-busy", "com.microsoft:timeout", "com.microsoft:operation-cancelled", "com.microsoft:entity-disabled",
}

// temporary reports whether an error is one that passes, and no fault of the message.
func temporary(err *amqp.Error) bool {
	if err == nil {
		return false
	}
	// RabbitMQ 4.3 says this of a queue whose node or leader is away.
	value, _ := err.Info.Get("reason")
	reason, _ := codec.Text(value)
	return slices.Contains(temporaryConditions, err.Condition) || err.Condition == amqp.PreconditionFailed && reason == "unavailable"
}
