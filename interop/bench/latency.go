//go:build linux

package main

import (
	"context"
	"log"
	"slices"
)

var (
	pacedRate   = newFigure("Paced sends: the rate offered", perSecond)
	pacedMedian = newFigure("Paced sends: time to delivery, median", "µs")
	pacedTail   = newFigure("Paced sends: time to delivery, 99.9th percentile", "µs")
)

// latency offers each broker the same rate: -pace, or half of RabbitMQ's best in flow so far.
func latency(ctx context.Context, t *turn) error {
	rate := t.pace
	if rate == 0 {
		rates := t.results.values(rabbitMQ.name, flowRate)
		if len(rates) == 0 {
			log.Printf("%s: skipping latency, which needs -pace or the case flow on RabbitMQ", t.name)
			return nil
		}
		rate = max(1, int(slices.Max(rates)/2))
	}
	if _, err := t.generate(ctx, "paced", mainQueue, "--rate", rate, "--duration", t.times(t.caseWarmUp)); err != nil {
		return err
	}
	// In a short run, a single pause would decide the 99.9th percentile.
	o, err := t.generate(ctx, "paced", mainQueue, "--rate", rate, "--duration", t.times(5))
	if err != nil {
		return err
	}
	t.record(pacedRate, float64(rate))
	t.record(pacedMedian, micros(o.Median))
	t.record(pacedTail, micros(o.P999))
	return nil
}
