package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
)

// scan measures how fast the broker looks through the backlog for the orders of
// one rare item, until the last of them has arrived. It removes nothing.
func (r *run) scan(ctx context.Context) (Result, error) {
	item := uint64(firstItem + r.Item)
	book := &ledger{limit: uint64(r.Count), rank: r.ranking(), wanted: func(o order) bool { return o.lines[0].item == item }}
	var matches int
	for id := range book.limit {
		if book.wanted(newOrder(id, Customers)) {
			matches++
		}
	}
	if matches == 0 {
		return Result{}, fmt.Errorf("%d orders are too few to scan: none has the item", r.Count)
	}

	s := r.everything()
	if r.product == jpmq {
		// The second term makes the SP a new one for each item. Without it only the
		// first item would need a scan.
		s.browse, s.sp = true, fmt.Sprintf("lines.item.ean = %d AND id > %d", firstEAN+item, -1-r.Item)
	} else {
		s.filter = streamFilter(fmt.Sprintf("ean = %d", firstEAN+item))
	}
	scan := func() (Result, error) {
		result, err := r.collect(ctx, s, book, matches)
		return newResult(r.Count, result.Start, result.End), err
	}
	if r.Busy {
		return r.besideOthers(ctx, scan)
	}
	return scan()
}

// streamFilter reads a RabbitMQ stream from its start, through an SQL filter.
func streamFilter(sql string) codec.Map {
	const offset = codec.Symbol("rabbitmq:stream-offset-spec")
	return codec.Map{
		{Key: offset, Value: codec.Described{Descriptor: offset, Value: codec.Symbol("first")}},
		{Key: codec.Symbol("sql-filter"), Value: codec.Described{Descriptor: codec.Symbol("amqp:sql-filter"), Value: sql}},
	}
}

// besideOthers passes other orders through the backlog's queue, first alone and
// then while measure runs.
func (r *run) besideOthers(ctx context.Context, measure func() (Result, error)) (result Result, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	book := &ledger{first: sideOrders, limit: sideOrders + maxSideOrders}
	rateDuring := func(task func()) float64 {
		start, before := time.Now(), book.arrived()
		task()
		return float64(book.arrived()-before) / time.Since(start).Seconds()
	}

	var stop atomic.Bool
	s, err := r.selectSideOrders(ctx)
	if err != nil {
		return Result{}, err
	}
	others := func() error {
		_, err := r.exchange(ctx, s, book, &stop, func() {})
		return err
	}
	measured := func() (err error) {
		defer stop.Store(true)
		sleep(ctx, r.Duration/4) // to attach and get up to speed
		before := rateDuring(func() { sleep(ctx, r.Duration) })
		during := rateDuring(func() { result, err = measure() })
		result.OthersBefore, result.OthersDuring = before, during
		return err
	}
	err = together(cancel, others, measured)
	return result, err
}

// selectSideOrders returns a selection that passes over the backlog. Its SP needs a
// scan. Orders sent during that would pile up, and then flatter the first rate, so
// one order goes ahead to wait for the view.
func (r *run) selectSideOrders(ctx context.Context) (selection, error) {
	s := selection{queue: r.Queue, sp: fmt.Sprintf("id >= %d", uint64(sideOrders))}
	_, err := r.exchange(ctx, s, &ledger{first: sideOrders, limit: sideOrders + 1}, new(atomic.Bool), func() {})
	return s, err
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
