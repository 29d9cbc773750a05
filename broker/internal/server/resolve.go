package server

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/internal/nodename"
)

// This file gives other brokers' addresses their meaning. A node that has the literal name keeps it.

const (
	rabbitQueues    = "/queues/"
	rabbitExchanges = "/exchanges/"
	rabbitOldQueues = "/amq/queue/"
	qualifier       = "::"
)

var managementAddresses = []string{"/management", "$management"}

// resolve reads an address, and finds the node that it means for a client in some role.
func (c *conn) resolve(address string, kind core.Kind, base options, role amqp.Role) (destination, error) {
	d, err := parseAddress(address, kind, base)
	if err != nil {
		return d, err
	}
	c.modernize(&d)
	encoded := strings.HasPrefix(address, rabbitQueues)
	switch {
	case encoded && !strings.Contains(d.Name, "%"):
		return d, nil
	case !encoded && !isForeign(d.Name):
		if !d.prefixed {
			c.resolveAnycast(&d, role)
		}
		return d, nil
	case c.exists(d.Name):
		return d, nil
	case encoded:
		d.Name, err = decodeName(d.Name)
	case slices.Contains(managementAddresses, d.Name):
		err = amqp.Errorf(amqp.NotImplemented,
			"%s is not supported; define queues and topics by sending definitions to %s, with jpmq define, or through the HTTP API", d.Name, defineAddress)
	case strings.HasPrefix(d.Name, rabbitOldQueues):
		d.Kind = core.QueueKind
		d.Name, err = decodeName(d.Name[len(rabbitOldQueues):])
	case strings.HasPrefix(d.Name, rabbitExchanges):
		err = c.resolveExchange(&d, role)
	default:
		err = c.resolveQualified(&d, role)
	}
	return d, err
}

// modernize rewrites an address of RabbitMQ 3, if what it means there exists here.
// Otherwise it stays a name like any other, as programs may have used it.
func (c *conn) modernize(d *destination) {
	if !strings.HasPrefix(d.Name, "/") || d.prefixed {
		return
	}
	kind, rest, _ := strings.Cut(d.Name[1:], "/")
	var target, modern string
	switch kind {
	case "queue":
		target, modern = rest, rabbitOldQueues+rest
	case "exchange":
		target, _, _ = strings.Cut(rest, "/")
		modern = rabbitExchanges + rest
	case "topic":
		target, modern = "amq.topic", rabbitExchanges+"amq.topic/"+rest
	}
	if name, err := decodeName(target); err == nil && !c.exists(d.Name) && c.exists(name) {
		d.Name = modern
	}
}

func (c *conn) exists(name string) bool {
	_, exists := c.core.Lookup(name)
	return exists
}

func (c *conn) isTopic(name string) bool {
	kind, _ := c.core.Lookup(name)
	return kind == core.TopicKind
}

func isForeign(name string) bool {
	return strings.HasPrefix(name, rabbitExchanges) || strings.HasPrefix(name, rabbitOldQueues) ||
		strings.Contains(name, qualifier) || slices.Contains(managementAddresses, name)
}

func decodeName(encoded string) (string, error) {
	name, err := url.PathUnescape(encoded)
	switch {
	case err != nil:
		return "", fmt.Errorf("in the address, %s is not percent-encoded; write a %% as %%25", quote(encoded))
	case name == "":
		return "", errors.New("the address has no name")
	}
	return name, nil
}

// resolveExchange reads /exchanges/X and /exchanges/X/KEY.
func (c *conn) resolveExchange(d *destination, role amqp.Role) error {
	exchange, key, _ := strings.Cut(d.Name[len(rabbitExchanges):], "/")
	topic, err := decodeName(exchange)
	if err == nil && key != "" {
		d.RoutingKey, err = decodeName(key)
	}
	if err != nil {
		return err
	}
	d.Name, d.Kind, d.NoCreate = topic, core.TopicKind, true
	if !c.isTopic(topic) {
		d.Name = nodename.ForExchange(topic)
		if !c.isTopic(d.Name) {
			d.Name = ""
		}
	}
	switch {
	case d.Name == "" && (c.client.Sees(topic) || strings.HasPrefix(topic, "$")):
		return fault.Errorf(fault.NotFound, "no topic %s; an address under %s creates nothing, so define the topic first", quote(topic), rabbitExchanges)
	case d.Name == "":
		d.Name = topic // for the core to refuse, without telling whether it exists
	}
	if role == amqp.Receiver {
		return fmt.Errorf("an address under %s takes only senders; receive from a queue that the topic feeds, or subscribe to topic://NAME", rabbitExchanges)
	}
	return nil
}

// resolveQualified reads TOPIC::NAME.
func (c *conn) resolveQualified(d *destination, role amqp.Role) error {
	topic, name, _ := strings.Cut(d.Name, qualifier)
	if topic == "" || name == "" {
		return fmt.Errorf("the address %s needs a name on each side of %s", quote(d.Name), qualifier)
	}
	d.qualified = true
	// On Artemis a plain queue is an address with one queue of the same name.
	if c.core.Feeds(topic, name) || topic == name && !c.isTopic(name) && d.Kind != core.TopicKind {
		d.Name, d.Kind = name, core.QueueKind
		return nil
	}
	if role == amqp.Sender {
		return fault.Errorf(fault.NotFound, "no queue %s is fed by a topic %s, and a subscription takes no senders; send to the topic", quote(name), quote(topic))
	}
	d.Name, d.Kind, d.subscription = topic, core.TopicKind, name
	return nil
}

// resolveAnycast serves the clients of an Artemis address that they know as a queue, and that is a topic here
// because it has filters or diverts. Its senders reach the topic, and its consumers the queue ADDRESS::ADDRESS.
func (c *conn) resolveAnycast(d *destination, role amqp.Role) {
	switch {
	case d.Kind == core.TopicKind || !c.core.Rules().Catalog.NamesTopic(d.Name):
	case role == amqp.Sender:
		d.Kind = core.AnyKind
	case c.core.Feeds(d.Name, nodename.Qualified(d.Name, d.Name)):
		d.Name = nodename.Qualified(d.Name, d.Name)
	}
}

// addressSubscription turns a request into one for the subscription at TOPIC::NAME. A link
// that says nothing of what enters takes the subscription as it is.
func (c *conn) addressSubscription(req *core.Request, name string) error {
	stored, found := c.core.FindSubscription(req.Name, name)
	if !found && req.NoCreate && c.client.Sees(req.Name) {
		return fault.Errorf(fault.NotFound, "%s feeds no queue %s and has no durable subscription of that name (the link asks not to create one)",
			quote(req.Name), quote(name))
	}
	if req.Copy {
		return fmt.Errorf("%s is a subscription, which a link cannot browse; the console and the HTTP API can", quote(nodename.Qualified(req.Name, name)))
	}
	req.Subscription = stored.Subscription
	if req.Type == "" && req.SP == "" && req.Selector == "" && !req.NoLocal {
		req.Type, req.SP, req.Selector, req.NoLocal = stored.Type, stored.SP, stored.Selector, stored.NoLocal
	}
	return nil
}
