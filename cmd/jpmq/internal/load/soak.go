package load

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// soakIntervals is how many equal parts of a soak get a rate of their own.
const soakIntervals = 60

// soak passes other orders through the backlog's queue at full rate, and leaves the backlog as it was.
func (r *run) soak(ctx context.Context) (Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := r.selectSideOrders(ctx)
	if err != nil {
		return Result{}, err
	}

	book := &ledger{first: sideOrders, limit: sideOrders + maxSideOrders}
	var stop atomic.Bool
	measured := make(chan []float64, 1)
	result, err := r.exchange(ctx, s, book, &stop, func() {
		go func() {
			measured <- arrivalRates(ctx, book, r.Duration/soakIntervals)
			stop.Store(true)
		}()
	})
	if err != nil {
		return Result{}, err
	}
	if result.Messages == maxSideOrders {
		return Result{}, fmt.Errorf("a soak sends at most %d messages: shorten --duration", maxSideOrders)
	}
	result.Rates = <-measured
	return result, nil
}

func arrivalRates(ctx context.Context, book *ledger, interval time.Duration) (rates []float64) {
	for range soakIntervals {
		start, before := time.Now(), book.arrived()
		if !sleep(ctx, interval) {
			break
		}
		rates = append(rates, float64(book.arrived()-before)/time.Since(start).Seconds())
	}
	return rates
}
