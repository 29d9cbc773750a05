package load

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
)

var errForeign = errors.New("the queue holds a message that the benchmark did not send")

// A reader tells which order a message is. It is for one goroutine.
type reader struct {
	template  *template
	customers int
	message   message.Message
}

func (r *run) newReader() *reader {
	return &reader{template: r.newTemplate(), customers: r.customers()}
}

// customers returns how many customers this run's orders are spread over.
func (o *Options) customers() int {
	if o.Customers == 0 {
		return Customers
	}
	return o.Customers
}

// number returns the number of the order that a message says it is.
func (r *reader) number(payload []byte) (uint64, error) {
	if err := r.message.Parse(payload); err != nil {
		return 0, fmt.Errorf("a message arrived malformed: %w", err)
	}
	id, ok := r.message.Property(message.MessageID).Uint()
	if !ok || !r.message.Property(message.Subject).Is(typeName) {
		return 0, errForeign
	}
	return id, nil
}

// read returns the order in a message, if its body is as it was sent.
func (r *reader) read(payload []byte) (order, error) {
	id, err := r.number(payload)
	if err != nil {
		return order{}, err
	}
	o := newOrder(id, r.customers)
	if !r.template.matches(payload, &o) {
		return order{}, fmt.Errorf("order %d arrived altered, or was sent with other options", id)
	}
	return o, nil
}

// A ledger records which orders have arrived, from any number of goroutines.
type ledger struct {
	first, limit uint64           // only the numbers from first up to limit may arrive,
	wanted       func(order) bool // and only those that pass this, if it is set,
	rank         ranking          // in this order, if it is set

	observe func(order) // if set, is told of each arrival, one at a time

	mu       sync.Mutex
	seen     []uint64 // a bit for each number
	count    int
	previous order
}

func (l *ledger) record(o order) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case o.id < l.first || o.id >= l.limit:
		return fmt.Errorf("order %d arrived, but is not one of the %d expected", o.id, l.limit-l.first)
	case l.wanted != nil && !l.wanted(o):
		return fmt.Errorf("order %d arrived, but was not selected", o.id)
	case l.has(o.id):
		return fmt.Errorf("order %d arrived twice", o.id)
	case l.rank != nil && l.count > 0 && l.rank(l.previous, o) > 0:
		return fmt.Errorf("order %d arrived after order %d, but should come before it", o.id, l.previous.id)
	}
	n := o.id - l.first
	for uint64(len(l.seen)) <= n/64 {
		l.seen = append(l.seen, 0)
	}
	l.seen[n/64] |= 1 << (n % 64)
	l.count++
	l.previous = o
	if l.observe != nil {
		l.observe(o)
	}
	return nil
}

func (l *ledger) has(id uint64) bool {
	n := id - l.first
	return n/64 < uint64(len(l.seen)) && l.seen[n/64]&(1<<(n%64)) != 0
}

func (l *ledger) arrived() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.count
}

// complete checks that of the first sent orders, all that were wanted have
// arrived, and that nothing else has. Call it once nothing more is recorded.
func (l *ledger) complete(sent int) error {
	var missing, expected int
	var example uint64
	for id := l.first; id < l.first+uint64(sent); id++ {
		if l.wanted != nil && !l.wanted(newOrder(id, Customers)) {
			continue
		}
		expected++
		if !l.has(id) {
			missing, example = missing+1, id
		}
	}
	if missing > 0 {
		return fmt.Errorf("%d of %d messages never arrived, order %d among them", missing, expected, example)
	}
	if l.count > expected {
		return fmt.Errorf("%d messages arrived that were never sent", l.count-expected)
	}
	return nil
}

// A stall is the error of a broker that made no progress for this long.
type stall time.Duration

func (s stall) Error() string {
	return fmt.Sprintf("the broker made no progress for %v (--timeout)", time.Duration(s))
}

// explain adds to a stall what is missing.
func (l *ledger) explain(err error, sent int) error {
	if errors.As(err, new(stall)) {
		return errors.Join(l.complete(sent), err)
	}
	return err
}
