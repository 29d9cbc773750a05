package server

import (
	"errors"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys/source"
)

// define applies a message to $define. The connection's later frames wait for it,
// so a client can define a queue and attach to it without a round trip between.
func (l *inLink) define(d *amqp.Delivery) {
	c := l.conn
	text, err := definitionText(l.conn.message.Body())
	if err == nil {
		c.withoutEngine(func() { _, err = c.core.Define(c.ctx, &c.client, source.New("", text)) })
	}
	if err == nil {
		c.log.Info("applied definitions", zap.String("user", c.user.Name()))
	}
	c.synced(err, func() { l.answer(d, err) })
}

func definitionText(body message.Body) (string, error) {
	switch v := body.Value(); {
	case body.Kind == message.BodyData:
		return source.Decode(body.Data(nil))
	case v.Kind().IsText() || v.Kind() == codec.KindBinary:
		return source.Decode(v.Bytes())
	}
	return "", errors.New("the body of a message to " + defineAddress + " must be definition text: a string, a binary or data sections")
}
