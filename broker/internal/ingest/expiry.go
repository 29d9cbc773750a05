package ingest

import (
	"cmp"
	"math"
	"slices"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/defs"
)

// expiresAt returns the soonest of a message's limits, or 0. The message's own
// count from now, and the queue's from when it may first be delivered.
func expiresAt(m *message.Message, def *defs.Queue, now, due int64) int64 {
	soonest := int64(math.MaxInt64)
	if def.TTL > 0 {
		ttl := max(1, def.TTL.Milliseconds())
		soonest = min(max(now, due), math.MaxInt64-ttl) + ttl
	}
	at := absoluteExpiry(m)
	if at != 0 {
		soonest = min(soonest, at)
	}
	// The header holds only 49 days, so for a longer life clients write its maximum.
	clamped := m.Header.TTL == math.MaxUint32 && at != 0
	if m.Header.TTL > 0 && !clamped {
		soonest = min(soonest, now+int64(m.Header.TTL))
	}
	if soonest == math.MaxInt64 {
		return 0
	}
	return soonest
}

// absoluteExpiry returns a message's absolute-expiry-time, or 0. Where they mean
// none, some clients write 0 and .NET writes the year 1.
func absoluteExpiry(m *message.Message) int64 {
	return max(0, m.Property(message.AbsoluteExpiryTime).Timestamp())
}

// HasLapsed reports whether a message's absolute-expiry-time has passed.
func HasLapsed(m *message.Message, now int64) bool {
	at := absoluteExpiry(m)
	return at != 0 && at <= now
}

// WithoutExpiry encodes a message with its absolute-expiry-time moved into an
// annotation. Clients and brokers would otherwise drop a dead letter on sight.
func WithoutExpiry(m *message.Message) []byte {
	const propertiesCode, propertiesName = 0x73, "amqp:properties:list"
	moved := codec.AppendTimestamp(codec.AppendSymbol(nil, annotation.AbsoluteExpiry), absoluteExpiry(m))
	raw := m.AppendForward(nil, m.Header, moved)
	for rest := raw; len(rest) > 0; {
		start := len(raw) - len(rest)
		var section codec.Value
		section, rest, _ = codec.Read(rest) // the message has been parsed
		descriptor, fields := section.Described()
		if code, _ := descriptor.Uint(); code == propertiesCode || descriptor.Is(propertiesName) {
			properties := appendWithoutExpiry(codec.AppendDescriptor(nil, propertiesCode), fields)
			return slices.Replace(raw, start, len(raw)-len(rest), properties...)
		}
	}
	return raw
}

// appendWithoutExpiry appends a list of properties, with null for the absolute-expiry-time.
func appendWithoutExpiry(dst []byte, properties codec.Value) []byte {
	dst, start := codec.BeginList(dst)
	count, end := 0, len(dst) // up to the last field that is not null
	items := properties.Items()
	for i := 0; items.Len() > 0; i++ {
		field, _ := items.Next()
		if i == int(message.AbsoluteExpiryTime) || field.IsNull() {
			dst = codec.AppendNull(dst)
			continue
		}
		dst = codec.AppendValue(dst, field)
		count, end = i+1, len(dst)
	}
	return codec.EndList(dst[:end], start, count)
}

// sooner returns the earlier of two times of expiry, of which 0 is never.
func sooner(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
