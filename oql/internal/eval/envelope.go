package eval

import (
	"encoding/hex"
	"strconv"
	"unicode/utf8"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/internal/decimal"
	"github.com/jpmq/jpmq/oql/internal/check"
	"github.com/jpmq/jpmq/oql/internal/value"
)

const uuidTextLength = 36

func (c *compiler) envelope(e *check.Expr) func(*Machine) value.Value {
	c.Message = c.Message || e.Part.InMessage()
	c.DeadLetter = c.DeadLetter || e.Part == check.DeadReason || e.Part == check.DeadFrom
	c.Route = c.Route || e.Part == check.Topic || e.Part == check.RoutingKey
	c.TypeName = c.TypeName || e.Part == check.TypeName
	name := e.Name
	switch e.Part {
	case check.Property:
		return func(m *Machine) value.Value { return m.scalar(m.property(name)) }
	case check.DecimalProperty:
		return func(m *Machine) value.Value { return m.exactScalar(m.property(name)) }
	case check.JMSProperty:
		return func(m *Machine) value.Value { return m.jmsProperty(name) }
	}
	return envelopeReaders[e.Part]
}

var envelopeReaders = map[check.Part]func(*Machine) value.Value{
	check.Priority:       func(m *Machine) value.Value { return value.OfReal(m.Priority) },
	check.Enqueued:       func(m *Machine) value.Value { return value.OfDate(m.Enqueued) },
	check.TypeName:       func(m *Machine) value.Value { return m.given(m.Caller.TypeName()) },
	check.DeadReason:     func(m *Machine) value.Value { return m.given(m.Caller.DeadReason()) },
	check.DeadFrom:       func(m *Machine) value.Value { return m.given(m.Caller.DeadFrom()) },
	check.Topic:          func(m *Machine) value.Value { return m.given(m.Caller.Topic()) },
	check.RoutingKey:     (*Machine).routingKey,
	check.Size:           func(m *Machine) value.Value { return value.OfInt(int64(m.Caller.Size())) },
	check.HeaderPriority: func(m *Machine) value.Value { return value.OfInt(int64(m.Message.Header.Priority)) },
	check.Subject:        func(m *Machine) value.Value { return m.scalar(m.Message.Property(message.Subject)) },
	check.GroupID:        func(m *Machine) value.Value { return m.scalar(m.Message.Property(message.GroupID)) },
	check.MessageID:      func(m *Machine) value.Value { return m.id(message.MessageID) },
	check.CorrelationID:  func(m *Machine) value.Value { return m.id(message.CorrelationID) },

	check.JMSPriority:      (*Machine).jmsPriority,
	check.JMSDeliveryMode:  (*Machine).jmsDeliveryMode,
	check.JMSMessageID:     func(m *Machine) value.Value { return m.jmsID(message.MessageID) },
	check.JMSCorrelationID: func(m *Machine) value.Value { return m.jmsID(message.CorrelationID) },
	check.JMSTimestamp:     (*Machine).jmsTimestamp,
	check.JMSExpiration:    (*Machine).jmsExpiration,
	check.JMSGroupSeq:      (*Machine).jmsGroupSeq,
	check.JMSUserID:        (*Machine).jmsUserID,
	check.AMQDurable:       (*Machine).amqDurable,
	check.AMQUserID:        (*Machine).amqUserID,
}

func (m *Machine) routingKey() value.Value {
	if key := m.Caller.RoutingKey(); key != "" {
		return m.given(key)
	}
	return m.scalar(m.Message.Property(message.Subject))
}

// given returns a text of the Caller, where the empty one stands for NULL.
func (m *Machine) given(text string) value.Value {
	if text == "" || !m.spend(len(text)) {
		return value.Value{}
	}
	return value.OfString(m.keep(append(m.text, text...)))
}

// property searches the application properties itself, to pay for each that it passes.
func (m *Machine) property(name string) codec.Value {
	cost := 1 + len(name)/bytesPerStep
	for items := m.Message.AppProperties().Items(); items.Len() > 0 && m.spend(cost); {
		key, _ := items.Next()
		if v, _ := items.Next(); key.Is(name) {
			return v
		}
	}
	return codec.Value{}
}

// exactScalar is scalar for where a number is to keep the digits that it was sent with.
func (m *Machine) exactScalar(v codec.Value) value.Value {
	if n, ok := v.Int(); ok {
		return value.OfInt(n)
	}
	if d, ok := decimal.FromAMQP(v); ok {
		return m.tagDecimal(d)
	}
	return m.scalar(v)
}

// scalar gives an AMQP value its nearest kind, and NULL if none is near.
func (m *Machine) scalar(v codec.Value) value.Value {
	switch v.Kind() {
	case codec.KindString, codec.KindSymbol:
		return value.OfString(v.Bytes())
	case codec.KindBool:
		return value.OfBool(v.Bool())
	case codec.KindFloat, codec.KindDouble:
		return value.OfReal(v.Float())
	case codec.KindTimestamp:
		return value.OfDate(v.Timestamp())
	case codec.KindBinary:
		return value.OfBinary(v.Bytes())
	case codec.KindChar:
		return m.made(utf8.AppendRune(m.text, v.Char()))
	case codec.KindUUID:
		return m.made(appendUUID(m.text, v.Bytes()))
	}
	if n, ok := v.Int(); ok {
		return value.OfInt(n)
	}
	if n, ok := v.Uint(); ok {
		return value.OfReal(float64(n))
	}
	return value.Value{}
}

// made is keep for a short string, which may as well be paid for afterwards.
func (m *Machine) made(text []byte) value.Value {
	if !m.spend(len(text) - len(m.text)) {
		return value.Value{}
	}
	return value.OfString(m.keep(text))
}

// id returns a message or correlation id as an IDENT. A binary one counts as
// the text of its bytes, so that it too can be a key.
func (m *Machine) id(f message.Field) value.Value {
	v := m.Message.Property(f)
	if v.Kind().IsText() || v.Kind() == codec.KindBinary {
		return m.ident(v.Bytes())
	}
	if n, ok := v.Uint(); ok && int64(n) < 0 {
		return m.made(strconv.AppendUint(m.text, n, 10))
	}
	return m.scalar(v)
}

func appendUUID(dst, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id)
}
