package eval

import (
	"bytes"
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/value"
)

var durable, nonDurable = []byte("DURABLE"), []byte("NON_DURABLE")

func (m *Machine) amqDurable() value.Value {
	if m.Message.Header.Durable {
		return value.OfString(durable)
	}
	return value.OfString(nonDurable)
}

// amqUserID is, despite its name, the message id: as text that starts with "ID:".
func (m *Machine) amqUserID() value.Value {
	v := m.Message.Property(message.MessageID)
	id := v.Bytes()
	switch {
	case v.Kind() == codec.KindUUID:
		return m.made(appendUUID(append(m.text, idPrefix...), id))
	case bytes.HasPrefix(id, []byte(idPrefix)):
		return value.OfString(id)
	case v.Kind().IsText(), v.Kind() == codec.KindBinary:
		if m.spend(len(idPrefix) + len(id)) {
			return value.OfString(m.keep(append(append(m.text, idPrefix...), id...)))
		}
	}
	if n, ok := v.Uint(); ok {
		return m.made(strconv.AppendUint(append(m.text, idPrefix...), n, 10))
	}
	return value.Value{}
}
