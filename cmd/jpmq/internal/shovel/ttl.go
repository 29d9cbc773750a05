package shovel

import (
	"math"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// arrivalAnnotations are where the brokers that deliver a ttl as they got it say when they
// got it, if they are set up to.
var arrivalAnnotations = map[dialect]string{artemis: "x-opt-ingress-time", rabbitMQ: "x-opt-rabbitmq-received-time"}

// ttlStart returns from when the ttl of a message that arrived at now counts. The standard
// wants a broker to take off the time that it held the message, as JPMQ does. For others
// that time has to be worked out, and known is false if the message gives nothing to go by.
func (d dialect) ttlStart(m *message.Message, now time.Time) (start time.Time, known bool) {
	ttl := time.Duration(m.Header.TTL) * time.Millisecond
	if d == jpmq || ttl == 0 {
		return now, true
	}
	// The source has not expired the message, so a time that says otherwise is not the one it goes by.
	plausible := func(start time.Time) bool { return start.Add(ttl).After(now) }
	notLater := func(start time.Time) time.Time { return now.Add(min(0, start.Sub(now))) }

	// An expiry that the ttl would outlast is right whether or not the source has reduced the ttl.
	if start := timeOf(m.Property(message.AbsoluteExpiryTime)).Add(-ttl); plausible(start) && !start.After(now) {
		return start, true
	}
	annotation, keepsTTL := arrivalAnnotations[d]
	if !keepsTTL {
		return now, true
	}
	arrival, _ := m.Annotation(annotation)
	if start := timeOf(arrival); plausible(start) {
		return notLater(start), true
	}
	// After an earlier move, part of the time since the creation has been taken off already.
	_, movedBefore := m.Annotation(runAnnotation)
	if start := timeOf(m.Property(message.CreationTime)); plausible(start) && !movedBefore {
		return notLater(start), true
	}
	return now, false
}

// timeOf reads a timestamp, or milliseconds as a number. Anything else gives 1970.
func timeOf(v codec.Value) time.Time {
	if v.Kind() == codec.KindTimestamp {
		return time.UnixMilli(v.Timestamp())
	}
	milliseconds, _ := v.Int()
	return time.UnixMilli(milliseconds)
}

// remainingTTL returns the header's ttl, less the time that has passed.
func remainingTTL(m *message.Message, passed time.Duration) uint32 {
	ttl := m.Header.TTL
	// The largest ttl stands for any that the header has no room for, and must go on doing so.
	overflowed := ttl == math.MaxUint32 && time.Until(timeOf(m.Property(message.AbsoluteExpiryTime))).Milliseconds() > math.MaxUint32
	if ttl == 0 || overflowed {
		return ttl
	}
	// Some brokers read 0 as for ever.
	return uint32(max(1, int64(ttl)-passed.Milliseconds()))
}
