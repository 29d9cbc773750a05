package queue

import (
	"bytes"
	"iter"
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
)

// The message annotations that the broker reads or writes.
const (
	priorityAnnotation   = "x-opt-jpmq-priority"
	typeAnnotation       = "x-opt-jpmq-type"
	deadReasonAnnotation = "x-opt-jpmq-dead-reason"
	deadFromAnnotation   = "x-opt-jpmq-dead-from"
	lapsedAnnotation     = "x-opt-jpmq-absolute-expiry-time"
	timeAnnotation       = "x-opt-delivery-time"
	delayAnnotation      = "x-opt-delivery-delay"
)

// mostAnnotations bounds what consumers can add to one entry, which is kept in memory.
const mostAnnotations = 64 << 10

// scheduledFor returns the time that a map of annotations asks for, or 0. If it
// has both a time and a delay, the time counts.
func scheduledFor(annotations codec.Value, now int64) (int64, error) {
	if v, _ := annotations.Get(timeAnnotation); !v.IsNull() {
		if v.Kind() == codec.KindTimestamp {
			return max(1, v.Timestamp()), nil
		}
		ms, err := millis(timeAnnotation, "a timestamp, or milliseconds since 1970", v)
		return max(1, ms), err
	}
	if v, _ := annotations.Get(delayAnnotation); !v.IsNull() {
		ms, err := millis(delayAnnotation, "a number of milliseconds", v)
		return now + ms, err
	}
	return 0, nil
}

func millis(annotation, want string, v codec.Value) (int64, error) {
	const most = 1 << 53 // exact in a float, and far from overflow when added to a time
	ms, ok := finite(v)
	if !ok || ms < 0 || ms > most {
		return 0, errorf(Invalid, "%s must be %s, got %s", annotation, want, describe(v))
	}
	return int64(math.Ceil(ms)), nil
}

// Annotate adds the annotations of a modified outcome to o, and with them the time
// of the retry, if they give one.
func (d *Delivery) Annotate(o *Outcome, annotations codec.Map) error {
	if len(annotations) == 0 {
		return nil
	}
	encoded, err := codec.Append(nil, annotations)
	if err != nil {
		return err
	}
	added, _, err := codec.Read(encoded)
	if err != nil {
		return err
	}
	retryAt, err := scheduledFor(added, d.consumer.core.cfg.Clock.Now().UnixMilli())
	if err != nil {
		return err
	}
	merged := d.annotations
	for items := added.Items(); items.Len() >= 2 && len(merged) <= mostAnnotations; {
		key, _ := items.Next()
		value, _ := items.Next()
		if d.dead && key.Is(deadFromAnnotation) {
			// A replay goes there with an operator's rights, so it is not for a consumer to choose.
			if _, from, _ := epitaph(d.annotations); !value.Is(from) {
				return errorf(Invalid, "an outcome cannot change the %s of a dead letter", deadFromAnnotation)
			}
		}
		switch key.Kind() {
		case codec.KindString, codec.KindSymbol: // rhea and go-amqp let users give strings
			merged = withAnnotation(merged, codec.AppendSymbol(nil, string(key.Bytes())), codec.AppendValue(nil, value))
		case codec.KindUlong:
			merged = withAnnotation(merged, codec.AppendValue(nil, key), codec.AppendValue(nil, value))
		default:
			return errorf(Invalid, "an annotation's key must be a symbol or a ulong, got %s", describe(key))
		}
	}
	if len(merged) > mostAnnotations {
		return errorf(Exhausted, "outcomes may add at most %d bytes of annotations to a message", mostAnnotations)
	}
	o.annotations, o.retryAt = merged, retryAt
	return nil
}

// withEpitaph adds why and where a message died.
func withEpitaph(set []byte, reason, from string) []byte {
	set = withAnnotation(set, codec.AppendSymbol(nil, deadReasonAnnotation), codec.AppendString(nil, reason))
	return withAnnotation(set, codec.AppendSymbol(nil, deadFromAnnotation), codec.AppendString(nil, from))
}

// epitaph is the reverse of withEpitaph. It also returns the set without those two.
func epitaph(set []byte) (reason, from string, rest []byte) {
	for k, v := range pairs(set) {
		key, _, _ := codec.Read(k)
		value, _, _ := codec.Read(v)
		switch {
		case key.Is(deadReasonAnnotation):
			reason = string(value.Bytes())
		case key.Is(deadFromAnnotation):
			from = string(value.Bytes())
		default:
			rest = append(append(rest, k...), v...)
		}
	}
	return reason, from, rest
}

// withAnnotation returns a copy of a set in which key has value. All are encoded.
func withAnnotation(set, key, value []byte) []byte {
	out := make([]byte, 0, len(set)+len(key)+len(value))
	for k, v := range pairs(set) {
		if !bytes.Equal(k, key) {
			out = append(append(out, k...), v...)
		}
	}
	return append(append(out, key...), value...)
}

// pairs yields the encoded keys and values of a set that this file wrote.
func pairs(set []byte) iter.Seq2[[]byte, []byte] {
	next := func() []byte {
		_, rest, err := codec.Read(set)
		if err != nil {
			rest = nil
		}
		value := set[:len(set)-len(rest)]
		set = rest
		return value
	}
	return func(yield func(key, value []byte) bool) {
		for len(set) > 0 {
			if key := next(); !yield(key, next()) {
				return
			}
		}
	}
}
