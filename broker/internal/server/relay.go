package server

import (
	"cmp"
	"errors"
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// A relay routes the messages of a link without an address, by their to field.
type relay struct {
	reportsUnrouted bool
	producers       map[relayKey]*core.Producer
}

type relayKey struct {
	to   string
	kind core.Kind
}

// relayMemory bounds the producers that a relay keeps for reuse. A server of
// requests sends to a new temporary queue for every client.
const relayMemory = 64

func (r *relay) route(c *conn, m *message.Message, base options) (name string, p *core.Producer, err error) {
	key := relayKey{string(m.Property(message.To).Bytes()), jmsKind(m)}
	if p = r.producers[key]; p != nil && p.Err() == nil {
		return "", p, nil
	}
	to, err := c.resolve(key.to, key.kind, base, amqp.Sender)
	if err == nil {
		err = to.forSender()
	}
	switch {
	case err != nil:
		return cmp.Or(to.Name, key.to), nil, err
	case to.Name == "":
		return "", nil, errors.New("the link has no address, so each message must name a queue or topic in its to field")
	case isOwnAddress(to.Name):
		return to.Name, nil, nil
	}
	to.ReportsUnrouted = r.reportsUnrouted
	if p, err = c.inCore.OpenProducer(to.Address, func() {}); err != nil {
		return to.Name, nil, err
	}
	if len(r.producers) >= relayMemory {
		r.close()
	}
	if r.producers == nil {
		r.producers = map[relayKey]*core.Producer{}
	}
	r.producers[key] = p
	return "", p, nil
}

// withDeliveryTag adds to an error which message it is about. A detach would not
// otherwise say, and the relay's messages go to many nodes.
func withDeliveryTag(err *amqp.Error, tag []byte) *amqp.Error {
	tagged := *err
	tagged.Info = append(slices.Clip(err.Info), codec.Pair{Key: codec.Symbol("delivery-tag"), Value: tag})
	return &tagged
}

// jmsKind reads the annotation by which JMS says what kind of destination to is.
func jmsKind(m *message.Message) core.Kind {
	const topic, temporaryTopic = 1, 3
	v, _ := m.Annotation("x-opt-jms-dest")
	if n, ok := v.Int(); ok && (n == topic || n == temporaryTopic) {
		return core.TopicKind
	}
	// Not QueueKind: a message that is passed on may still carry its first sender's annotation.
	return core.AnyKind
}

func (r *relay) close() {
	for _, p := range r.producers {
		p.Close()
	}
	r.producers = nil
}
