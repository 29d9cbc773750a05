package core

import (
	"slices"
	"sync"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/persist"
)

// A Renderer reads the messages of deliveries from one snapshot of the store. It takes no lock.
type Renderer struct {
	store   *persist.Reader
	now     int64
	skipped []skipped
	emitted []*queue // one for each message that a consumer took

	message      message.Message
	set, payload []byte
}

type skipped struct {
	delivery *Delivery
	cause    error // nil if it expired
}

var spareRenderers = sync.Pool{New: func() any { return new(Renderer) }}

// Render calls fn with a renderer for deliveries that were pulled before.
func (c *Core) Render(fn func(*Renderer)) error {
	r := spareRenderers.Get().(*Renderer)
	defer spareRenderers.Put(r)
	r.now = c.Now()
	err := c.journal.Read(func(store *persist.Reader) {
		r.store = store
		fn(r)
	})
	const keptPayload = 4 << 20
	if cap(r.payload) > keptPayload {
		r.payload = nil
	}
	if len(r.skipped)+len(r.emitted) == 0 {
		return err
	}
	c.lock()
	defer c.unlock()
	for _, s := range r.skipped {
		s.delivery.skip(s.cause)
	}
	for _, q := range r.emitted {
		q.count(meter.Delivered)
	}
	r.skipped, r.emitted = nil, slices.Delete(r.emitted, 0, len(r.emitted))
	return err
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
		if d.expired(r.now) {
			r.skipped = append(r.skipped, skipped{d, nil})
			continue
		}
		if err := r.read(d); err != nil {
			r.skipped = append(r.skipped, skipped{d, err})
			continue
		}
		r.set = d.appendAnnotations(r.set[:0])
		r.payload = r.message.AppendForward(r.payload[:0], d.header(r.message.Header, r.now), r.set)
		more = emit(d, r.payload)
		if !d.consumer.browsing {
			r.emitted = append(r.emitted, d.consumer.queue)
		}
	}
	return n
}

// read puts a delivery's message into r.message.
func (r *Renderer) read(d *Delivery) error {
	raw, err := readBody(r.store, d.memory, d.body)
	if err != nil {
		return err
	}
	if !d.dead {
		return r.message.Outline(raw)
	}
	if err := r.message.Parse(raw); err != nil || !ingest.HasLapsed(&r.message, r.now) {
		return err
	}
	return r.message.Outline(ingest.WithoutExpiry(&r.message))
}

// readBody returns a message's bytes, which last as long as the store's reader.
func readBody(store *persist.Reader, memory []byte, id uint64) ([]byte, error) {
	if memory != nil {
		return memory, nil
	}
	return store.Get(id)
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
