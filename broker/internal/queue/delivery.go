package queue

import (
	"errors"
	"math"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/persist"
)

// A Delivery is one message handed to one consumer. Unless the consumer browses,
// the message is held until the delivery is settled.
type Delivery struct {
	// These never change, so Render reads them without the lock.
	snapshot
	consumer    *Consumer
	annotations []byte
	expires     int64
	failures    uint32
	size        uint32
	first, dead bool
	browsed     bool

	done    bool // settled, or only browsed
	counted bool // in consumer.unsettled
}

func (c *Core) newDelivery(k *Consumer, slot uint32) *Delivery {
	entries := &k.queue.entries
	e := entries.at(slot)
	return &Delivery{
		snapshot: c.snapshot(k.queue, slot), consumer: k, annotations: entries.peek(e).annotations,
		expires: e.expires, failures: e.failures, size: e.size, dead: e.flags&record.Dead != 0,
		first:   e.flags&record.Acquired == 0 && e.seq > c.suspect,
		browsed: k.lane.browsing, done: k.lane.browsing,
	}
}

// Arrival orders the deliveries of a queue by when their messages entered it.
func (d *Delivery) Arrival() uint64 { return d.seq }

// A Renderer reads the messages of deliveries from one snapshot of the store.
type Renderer struct {
	reader
	store   *persist.Reader
	now     int64
	skipped []skipped
	emitted []*queue // one for each message that a consumer took

	set, payload []byte
}

type skipped struct {
	delivery *Delivery
	cause    error // nil if it expired
}

var renderers = sync.Pool{New: func() any { return new(Renderer) }}

// Render calls fn with a renderer for deliveries that were pulled before.
func (c *Core) Render(fn func(*Renderer)) error {
	r := renderers.Get().(*Renderer)
	defer renderers.Put(r)
	r.now = c.cfg.Clock.Now().UnixMilli()
	err := c.store.Read(func(store *persist.Reader) error {
		r.store = store
		fn(r)
		return nil
	})
	const keptPayload = 4 << 20
	if cap(r.payload) > keptPayload {
		r.payload = nil
	}
	if len(r.skipped)+len(r.emitted) > 0 {
		c.mu.Lock()
		defer c.unlock()
		for _, s := range r.skipped {
			c.skip(s.delivery, s.cause)
		}
		for _, q := range r.emitted {
			c.mark(q, Delivered)
		}
		r.skipped, r.emitted = nil, slices.Delete(r.emitted, 0, len(r.emitted))
	}
	return storeError(err)
}

// Each passes the messages of deliveries to emit, in order and in the form in which
// they go out. The payload is valid during the call. Each stops when emit returns
// false, and returns how many deliveries it has dealt with.
//
// A delivery is skipped, and needs no settling, if its message has expired, was
// consumed after a browser saw it, or is damaged.
func (r *Renderer) Each(deliveries []*Delivery, emit func(d *Delivery, payload []byte) bool) (n int) {
	for more := true; more && n < len(deliveries); n++ {
		if n%persist.Lookahead == 0 {
			r.prefetch(deliveries[n:])
		}
		d := deliveries[n]
		if d.expires != 0 && d.expires <= r.now {
			r.skipped = append(r.skipped, skipped{d, nil})
		} else if err := r.read(d); err != nil {
			r.skipped = append(r.skipped, skipped{d, err})
		} else {
			if more = emit(d, r.render(d)); !d.browsed {
				r.emitted = append(r.emitted, d.consumer.queue)
			}
		}
	}
	return n
}

// read puts a delivery's message into r.message.
func (r *Renderer) read(d *Delivery) error {
	err := r.parse(r.store, &d.snapshot, d.dead)
	if err != nil || !d.dead || !hasLapsed(&r.message, r.now) {
		return err
	}
	return r.message.Outline(withoutExpiry(&r.message))
}

func (r *Renderer) prefetch(next []*Delivery) {
	ids := make([]uint64, 0, persist.Lookahead)
	for _, d := range next[:min(len(next), persist.Lookahead)] {
		if d.memory == nil {
			ids = append(ids, d.body)
		}
	}
	r.store.Prefetch(ids)
}

func (c *Core) skip(d *Delivery, cause error) {
	q := d.consumer.queue
	switch e := q.entries.find(d.ref); {
	case cause == nil:
		c.settle(d, Outcome{Verdict: Unsent})
	case c.holds(d):
		c.conclude(d)
		c.quarantine(q, d.slot, cause)
	case e != nil && e.state == waiting && !errors.Is(cause, persist.ErrNotFound):
		c.quarantine(q, d.slot, cause)
	}
}

// quarantine keeps an unreadable message from consumers, and on disk for the operator.
func (c *Core) quarantine(q *queue, slot uint32, cause error) {
	e := q.entries.at(slot)
	q.entries.setState(e, quarantined)
	c.resumeStalled()
	c.cfg.Log.Error("a stored message is damaged and will not be delivered; stop the broker and run jpmq check on its data folder",
		zap.Stringer("in", q), zap.Uint64("message", e.seq), zap.Error(cause))
}

func (r *Renderer) render(d *Delivery) []byte {
	r.set = d.appendAnnotations(r.set[:0])
	r.payload = r.message.AppendForward(r.payload[:0], d.header(r.message.Header, r.now), r.set)
	return r.payload
}

// header returns the header that goes out in place of the sender's.
func (d *Delivery) header(h message.Header, now int64) message.Header {
	h.DeliveryCount, h.FirstAcquirer = d.failures, d.first
	h.HasTTL = h.TTL > 0 && !d.dead
	if h.HasTTL {
		h.TTL = uint32(min(d.expires-now, int64(h.TTL)))
	}
	return h
}

// appendAnnotations appends the keys and values to merge into the sender's annotations.
func (d *Delivery) appendAnnotations(set []byte) []byte {
	// A null removes what a sender may have put under the broker's keys.
	set = codec.AppendSymbol(append(set, d.annotations...), priorityAnnotation)
	if math.IsNaN(d.priority) {
		set = codec.AppendNull(set)
	} else {
		set = codec.AppendDouble(set, d.priority)
	}
	set = codec.AppendSymbol(set, typeAnnotation)
	if d.typ == untyped {
		return codec.AppendNull(set)
	}
	return codec.AppendString(set, d.typ.name)
}
