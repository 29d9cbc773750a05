//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/jpmq/jpmq/broker"
)

const heapViews = 4

// heap embeds the broker, so as to force a collection before reading the live
// heap. What the harness itself holds is counted too.
func heap(ctx context.Context, t *turn) (err error) {
	t.stop()
	defer debug.FreeOSMemory()
	defer t.stop()
	if err := t.makeDir(); err != nil {
		return err
	}
	b, err := broker.Start(broker.Config{DataDir: t.site.Dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()

	if _, err := runClient(t.generator(ctx, b.URL(), "fill", backlogQueue, "--count", t.backlogSize())); err != nil {
		return err
	}
	plain := settledHeap(t)
	t.record(heapPlain, plain/mib)
	t.record(heapPerMessage, plain/float64(t.backlogSize()))

	for i := range heapViews {
		// Each OF is distinct, yet gives the order that the generator can check.
		view := fmt.Sprintf("view-%d", i)
		text := fmt.Sprintf("DEFINE VIEW %s; FROM %s; OF SUM(lines.amount * lines.price) + %d; END;", view, backlogQueue, i+1)
		if err := b.Define(text); err != nil {
			return err
		}
		// A message comes only once the view is built.
		if _, err := runClient(t.generator(ctx, b.URL(), "take", view, "--count", t.backlogSize(), "--duration", "1ns")); err != nil {
			return err
		}
	}
	withViews := settledHeap(t)
	t.record(heapWithViews, withViews/mib)
	t.record(heapPerView, (withViews-plain)/heapViews/float64(t.backlogSize()))
	return nil
}

func liveHeap() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
