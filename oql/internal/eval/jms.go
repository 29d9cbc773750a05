package eval

import (
	"bytes"
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/oql/internal/value"
)

// A selector sees each header as the application would see it through Qpid JMS,
// so that a value read from one message selects that message.

const jmsMaxPriority = 9

var persistent, nonPersistent = []byte("PERSISTENT"), []byte("NON_PERSISTENT")

// The AMQP JMS mapping starts an id with idPrefix, and marks one that was not
// such a string to begin with.
const (
	idPrefix     = "ID:"
	stringMarker = "ID:AMQP_STRING:"
	bareMarker   = "ID:AMQP_NO_PREFIX:"
	uuidMarker   = "ID:AMQP_UUID:"
	ulongMarker  = "ID:AMQP_ULONG:"
	binaryMarker = "ID:AMQP_BINARY:"
)

// jmsProperty shows a timestamp in milliseconds, since a selector has no dates.
func (m *Machine) jmsProperty(name string) value.Value {
	v := m.scalar(m.property(name))
	if v.Kind == value.Date {
		return value.OfInt(v.Int())
	}
	return v
}

func (m *Machine) jmsPriority() value.Value {
	return value.OfInt(int64(min(m.Message.Header.Priority, jmsMaxPriority)))
}

func (m *Machine) jmsDeliveryMode() value.Value {
	if m.Message.Header.Durable {
		return value.OfString(persistent)
	}
	return value.OfString(nonPersistent)
}

func (m *Machine) jmsTimestamp() value.Value {
	return value.OfInt(m.Message.Property(message.CreationTime).Timestamp())
}

func (m *Machine) jmsExpiration() value.Value {
	at := m.Message.Property(message.AbsoluteExpiryTime).Timestamp()
	if header := m.Message.Header; at == 0 && header.TTL != 0 {
		at = m.Enqueued + int64(header.TTL)
	}
	return value.OfInt(at)
}

// jmsGroupSeq wraps round, as the unsigned field does in a Java int.
func (m *Machine) jmsGroupSeq() value.Value {
	n, ok := m.Message.Property(message.GroupSequence).Int()
	v, _ := tagInteger(int64(int32(n)), ok)
	return v
}

func (m *Machine) jmsUserID() value.Value {
	if id := m.Message.Property(message.UserID).Bytes(); len(id) > 0 {
		return value.OfString(id)
	}
	return value.Value{}
}

func (m *Machine) jmsID(f message.Field) value.Value {
	v := m.Message.Property(f)
	id := v.Bytes()
	switch kind := v.Kind(); {
	case kind.IsText():
		marker := textMarker(id, f)
		if marker == "" {
			return value.OfString(id)
		}
		if m.spend(len(marker) + len(id)) {
			return value.OfString(m.keep(append(append(m.text, marker...), id...)))
		}
	case kind == codec.KindBinary:
		if m.spend(len(binaryMarker) + 2*len(id)) {
			return value.OfString(m.keep(appendUpperHex(append(m.text, binaryMarker...), id)))
		}
	case kind == codec.KindUUID:
		return m.made(appendUUID(append(m.text, uuidMarker...), id))
	}
	if n, ok := v.Uint(); ok {
		return m.made(strconv.AppendUint(append(m.text, ulongMarker...), n, 10))
	}
	return value.Value{}
}

// textMarker returns what goes before an id that is a string. A correlation id
// without the prefix is the application's own, and stays as it is.
func textMarker(id []byte, f message.Field) string {
	for _, marker := range [...]string{stringMarker, bareMarker, uuidMarker, ulongMarker, binaryMarker} {
		if bytes.HasPrefix(id, []byte(marker)) {
			return stringMarker
		}
	}
	if f == message.MessageID && !bytes.HasPrefix(id, []byte(idPrefix)) {
		return bareMarker
	}
	return ""
}

func appendUpperHex(dst, data []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range data {
		dst = append(dst, digits[b>>4], digits[b&0xF])
	}
	return dst
}
