// Package egress gives a stored message the form in which it goes out to a consumer. The
// stored bytes are the sender's and never change, so the header and annotations that tell
// what the broker knows are put in on the way. It is the counterpart of ingest, and takes no lock.
package egress

import (
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// An Envelope is what the broker knew of a message when it gave it to a consumer.
type Envelope struct {
	Annotations   annotation.Set // that the broker and consumers have added
	Type          *rules.Type
	Priority      float64 // NaN for NULL
	Expires       int64   // in milliseconds since 1970, or 0
	Failures      uint32
	FirstAcquirer bool
	Dead          bool
}

// Expired reports whether it is too late to deliver the message.
func (e *Envelope) Expired(now int64) bool { return e.Expires != 0 && e.Expires <= now }

// header returns the header that goes out in place of the sender's.
func (e *Envelope) header(h message.Header, now int64) message.Header {
	h.DeliveryCount, h.FirstAcquirer = e.Failures, e.FirstAcquirer
	h.HasTTL = h.TTL > 0 && !e.Dead
	if h.HasTTL {
		h.TTL = uint32(min(e.Expires-now, int64(h.TTL)))
	}
	return h
}

// appendAnnotations appends the keys and values to merge into the sender's annotations.
func (e *Envelope) appendAnnotations(set []byte) []byte {
	// A null removes what a sender may have put under the broker's keys.
	set = codec.AppendSymbol(append(set, e.Annotations...), annotation.Priority)
	if math.IsNaN(e.Priority) {
		set = codec.AppendNull(set)
	} else {
		set = codec.AppendDouble(set, e.Priority)
	}
	set = codec.AppendSymbol(set, annotation.Type)
	if e.Type == rules.Untyped {
		set = codec.AppendNull(set)
	} else {
		set = codec.AppendString(set, e.Type.Name)
	}
	set = codec.AppendSymbol(set, annotation.Extends)
	if e.Type.Parent == nil {
		return codec.AppendNull(set)
	}
	set, start := codec.BeginList(set)
	count := 0
	for ancestor := e.Type.Parent; ancestor != nil; ancestor = ancestor.Parent {
		set = codec.AppendString(set, ancestor.Name)
		count++
	}
	return codec.EndList(set, start, count)
}
