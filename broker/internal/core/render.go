package core

import (
	"slices"
	"sync"

	"github.com/jpmq/jpmq/broker/internal/egress"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/persist"
)

// A Renderer reads the messages of deliveries from one snapshot of the store. It takes no lock.
type Renderer struct {
	store   *persist.Reader
	now     int64
	skipped []skipped
	emitted []*queue // one for each message that a consumer took

	buffer egress.Buffer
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
	r.buffer.Shrink()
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
		if d.envelope.Expired(r.now) {
			r.skipped = append(r.skipped, skipped{d, nil})
			continue
		}
		payload, err := r.render(d)
		if err != nil {
			r.skipped = append(r.skipped, skipped{d, err})
			continue
		}
		more = emit(d, payload)
		if !d.consumer.browsing {
			r.emitted = append(r.emitted, d.consumer.queue)
		}
	}
	return n
}

func (r *Renderer) render(d *Delivery) ([]byte, error) {
	stored, err := readBody(r.store, d.memory, d.body)
	if err != nil {
		return nil, err
	}
	return r.buffer.Render(stored, &d.envelope, r.now)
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
