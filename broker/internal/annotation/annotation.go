// Package annotation knows the message annotations that the broker reads and writes.
//
// What the broker or a consumer adds to a message is kept apart from its bytes, in a
// [Set], and merged in on the way out.
package annotation

import (
	"bytes"
	"iter"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// The keys.
const (
	Priority           = "x-opt-jpmq-priority"
	Type               = "x-opt-jpmq-type"
	Extends            = "x-opt-jpmq-extends"
	DeadReason         = "x-opt-jpmq-dead-reason"
	DeadFrom           = "x-opt-jpmq-dead-from"
	DeadTime           = "x-opt-jpmq-dead-time"
	DeadSubscription   = "x-opt-jpmq-dead-subscription"
	DeadSubscriptionID = "x-opt-jpmq-dead-subscription-id"
	DeadType           = "x-opt-jpmq-dead-type"
	Subtype            = "x-opt-jpmq-subtype"
	Topic              = "x-opt-jpmq-topic"
	RoutingKey         = "x-opt-jpmq-routing-key"
	AbsoluteExpiry     = "x-opt-jpmq-absolute-expiry-time"
	DeliveryTime       = "x-opt-delivery-time"
	EnqueueTime        = "x-opt-scheduled-enqueue-time" // as Azure Service Bus spells DeliveryTime
	DeliveryDelay      = "x-opt-delivery-delay"
)

// largestSet bounds what consumers can add to one entry, which is kept in memory.
const largestSet = 64 << 10

// A Set is encoded keys and values in turn. It never changes.
type Set []byte

// A Death says why, where and when a message died.
type Death struct {
	Reason, From string
	Time         int64  // in milliseconds; 0 in the letters of store format 1
	Type         string // that it had, if a change of type has made it untyped
	// If From is a topic, these are the subscription's.
	Subscription   string
	SubscriptionID uint64
}

// WithDeath returns the set of a dead letter.
func (s Set) WithDeath(d Death) Set {
	_, s = s.CutDeath()
	s = s.withText(DeadReason, d.Reason).withText(DeadFrom, d.From).withText(DeadType, d.Type)
	s = s.with(codec.AppendSymbol(nil, DeadTime), codec.AppendTimestamp(nil, d.Time))
	if d.SubscriptionID == 0 {
		return s
	}
	s = s.withText(DeadSubscription, d.Subscription)
	return s.with(codec.AppendSymbol(nil, DeadSubscriptionID), codec.AppendUlong(nil, d.SubscriptionID))
}

// CutDeath is the reverse of WithDeath.
func (s Set) CutDeath() (d Death, rest Set) {
	for k, v := range s.pairs() {
		key, _, _ := codec.Read(k)
		value, _, _ := codec.Read(v)
		switch {
		case key.Is(DeadReason):
			d.Reason = string(value.Bytes())
		case key.Is(DeadFrom):
			d.From = string(value.Bytes())
		case key.Is(DeadType):
			d.Type = string(value.Bytes())
		case key.Is(DeadTime):
			d.Time = value.Timestamp()
		case key.Is(DeadSubscription):
			d.Subscription = string(value.Bytes())
		case key.Is(DeadSubscriptionID):
			d.SubscriptionID, _ = value.Uint()
		default:
			rest = append(append(rest, k...), v...)
		}
	}
	return d, rest
}

// Merge returns the set with the map that a consumer gave in an outcome.
func (s Set) Merge(added codec.Value, deadLetter bool) (Set, error) {
	merged := s
	for items := added.Items(); items.Len() >= 2 && len(merged) <= largestSet; {
		key, _ := items.Next()
		value, _ := items.Next()
		if err := s.checkChange(key, value, deadLetter); err != nil {
			return nil, err
		}
		if key.Is(DeadSubscriptionID) || key.Is(DeadTime) { // a client may echo these as another kind of number
			continue
		}
		switch key.Kind() {
		case codec.KindString, codec.KindSymbol: // rhea and go-amqp let users give strings
			merged = merged.with(codec.AppendSymbol(nil, string(key.Bytes())), codec.AppendValue(nil, value))
		case codec.KindUlong:
			merged = merged.with(codec.AppendValue(nil, key), codec.AppendValue(nil, value))
		default:
			return nil, fault.Errorf(fault.Invalid, "an annotation's key must be a symbol or a ulong, got %s", fault.Describe(key))
		}
	}
	if len(merged) > largestSet {
		return nil, fault.Errorf(fault.Exhausted, "outcomes may add at most %d bytes of annotations to a message", largestSet)
	}
	return merged, nil
}

// checkChange guards what says where a message came from. A replay goes there with an
// operator's rights, so it is not for a consumer to choose.
func (s Set) checkChange(key, value codec.Value, deadLetter bool) error {
	guarded := key.Is(Topic) || key.Is(RoutingKey) || deadLetter && (key.Is(DeadFrom) || key.Is(DeadSubscriptionID))
	if !guarded {
		return nil
	}
	name := string(key.Bytes())
	old := s.get(name)
	oldNumber, _ := old.Int()
	number, _ := value.Int()
	if old.IsNull() || number != oldNumber || !bytes.Equal(old.Bytes(), value.Bytes()) {
		return fault.Errorf(fault.Invalid, "an outcome cannot change the %s of a message", name)
	}
	return nil
}

// with returns a copy of the set in which an encoded key has an encoded value.
func (s Set) with(key, value []byte) Set {
	out := make(Set, 0, len(s)+len(key)+len(value))
	for k, v := range s.pairs() {
		if !bytes.Equal(k, key) {
			out = append(append(out, k...), v...)
		}
	}
	return append(append(out, key...), value...)
}

func (s Set) pairs() iter.Seq2[[]byte, []byte] {
	next := func() []byte {
		_, rest, err := codec.Read(s)
		if err != nil {
			rest = nil
		}
		value := s[:len(s)-len(rest)]
		s = rest
		return value
	}
	return func(yield func(key, value []byte) bool) {
		for len(s) > 0 {
			if key := next(); !yield(key, next()) {
				return
			}
		}
	}
}
