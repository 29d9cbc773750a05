//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

// A benchCase measures some figures, on each broker that a target compares.
type benchCase struct {
	name string
	on   []*contender
	run  func(context.Context, *turn) error
}

var (
	alone          = []*contender{jpmq}
	withPeers      = []*contender{jpmq, rabbitMQ, artemis}
	withPostgreSQL = []*contender{jpmq, postgreSQL}
	withRabbit     = []*contender{jpmq, rabbitMQ}
	withArtemis    = []*contender{jpmq, artemis}
)

// cases run in this order. So restart and drain share a backlog that has no
// views, and no case before scan has another's messages waiting beside it.
var cases = []benchCase{
	{"flow", withPeers, flow},
	{"json", alone, flowWith(jsonRate, "--body", "json")},
	{"select", alone, thenStop(flowWith(selectRate, "--sp", "--of"))},
	{"consumers", alone, thenStop(flowWith(consumersRate, "--customers", 1000, "--connections", 10))},
	{"proton", withPeers, proton},
	{"confirm", withRabbit, confirm},
	{"latency", withPeers, latency},
	{"transact", withArtemis, transact},
	{"restart", withRabbit, restart},
	{"drain", withPeers, drain},
	{"drain-of", alone, thenStop(drainOF)},
	{"4k", withPeers, flowWith(rate4K, "--size", 4<<10)},
	{"1m", withPeers, flowWith(rate1M, "--size", 1<<20)},
	{"scan", withRabbit, scan},
	{"attach", alone, attach},
	{"dequeue", withPostgreSQL, dequeue},
	{"index", alone, index},
	{"index-send", alone, indexedSends},
	{"selections", alone, selections},
	{"cold", alone, cold},
	{"heap", alone, heap},
	{"idle", alone, idle},
	{"isolation", alone, isolation},
	{"memory", alone, memory},
	{"sizing", alone, sizing},
	{"cluster", withRabbit, onCluster(clusterFlow)},
	{"failover", withRabbit, onCluster(failover)},
	{"refill", alone, onCluster(refill)},
	{"deep", alone, deep},
	{"soak", alone, thenStop(soak)},
	{"cluster-soak", alone, clusterSoak},
}

// thenStop is for a case that leaves a view behind, which the next would pay for
// or profit from.
func thenStop(run func(context.Context, *turn) error) func(context.Context, *turn) error {
	return func(ctx context.Context, t *turn) error {
		err := run(ctx, t)
		if err == nil {
			t.stop()
		}
		return err
	}
}

func (s *settings) backlogSize() int { return s.scaled(1_000_000) }

func micros(d time.Duration) float64 { return d.Seconds() * 1e6 }

func flow(ctx context.Context, t *turn) error {
	o, err := t.timed(ctx, "flow")
	if err != nil {
		return err
	}
	t.record(flowRate, o.Rate)
	t.record(brokerCPU, micros(o.brokerCPU)/o.Messages)
	t.record(generatorCPU, micros(o.clientCPU)/o.Messages)
	return nil
}

func flowWith(f *figure, args ...any) func(context.Context, *turn) error {
	return func(ctx context.Context, t *turn) error {
		o, err := t.timed(ctx, "flow", args...)
		if err == nil {
			t.record(f, o.Rate)
		}
		return err
	}
}

// proton repeats flow with a client that shares no code with ours.
func proton(ctx context.Context, t *turn) error {
	flags, err := peers.Output(ctx, "pkg-config", "--cflags", "--libs", "libqpid-proton")
	if err != nil {
		return fmt.Errorf("the headers of Qpid Proton are needed (libqpid-proton11-dev): %w", err)
	}
	program := filepath.Join(t.work, "proton-flow")
	build := append([]string{"-O2", "-Wall", "-Wextra", "-o", program, "interop/bench/proton/flow.c"}, strings.Fields(flags)...)
	if _, err := peers.Output(ctx, "cc", build...); err != nil {
		return err
	}
	// This warms up, and defines the queue.
	if _, err := t.generate(ctx, "flow", mainQueue, "--duration", t.times(t.caseWarmUp)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, t.duration+peers.Patience)
	defer cancel()
	cmd := peers.Command(ctx, program, t.site.Address(), t.prefix+mainQueue, strconv.FormatInt(t.duration.Milliseconds(), 10))
	var o outcome
	samples, watchErr := watch(t.broker, func() { o, err = runClient(cmd) })
	if err := errors.Join(err, watchErr); err != nil {
		return err
	}
	cpu, _ := between(samples, samples[0].at, time.Now())
	t.record(protonRate, o.Rate)
	t.record(protonBrokerCPU, micros(cpu)/o.Messages)
	t.record(protonCPU, micros(o.clientCPU)/o.Messages)
	return nil
}

func confirm(ctx context.Context, t *turn) error {
	o, err := t.timed(ctx, "confirm")
	if err != nil {
		return err
	}
	t.record(confirmTime, micros(o.Median))
	t.record(confirmTail, micros(o.P99))
	if t.contender != jpmq {
		return nil
	}
	bare, err := bareCommit(t.work, t.duration/3)
	if err == nil {
		t.record(boltTime, micros(bare))
	}
	return err
}

func transact(ctx context.Context, t *turn) error {
	// Enough to last, at 15,000 a second. A broker that is faster ends early.
	args := []any{"--connections", 16, "--count", int(15_000*t.duration.Seconds()) + 16}
	if t.staysUp && t.repeat == 0 { // the JIT has not seen a transaction yet
		if _, err := t.generate(ctx, "transact", mainQueue, append(args, "--duration", t.times(t.firstWarmUp/3))...); err != nil {
			return err
		}
	}
	o, err := t.timed(ctx, "transact", args...)
	if err == nil {
		t.record(transactRate, o.Rate)
		t.record(transactCPU, micros(o.brokerCPU)/o.Messages)
	}
	return err
}

// onBacklog runs a mode on the backlog, which it fills first if need be.
func (t *turn) onBacklog(ctx context.Context, mode string, args ...any) (outcome, error) {
	if err := t.fill(ctx); err != nil {
		return outcome{}, err
	}
	t.filled = mode != "drain"
	return t.generate(ctx, mode, backlogQueue, append([]any{"--count", t.backlogSize()}, args...)...)
}

func (t *turn) fill(ctx context.Context) error {
	if t.filled {
		return nil
	}
	log.Printf("%s: filling a backlog of %s", t.name, round(float64(t.backlogSize())))
	o, err := t.generate(ctx, "fill", backlogQueue, "--count", t.backlogSize())
	if err != nil {
		return err
	}
	t.filled = true
	// Later cases may fill it again, beside what earlier ones left.
	if t.current == "restart" || t.current == "drain" {
		t.record(fillRate, o.Rate)
		t.record(fillMemory, o.peakMemory/mib)
	}
	return nil
}

func restart(ctx context.Context, t *turn) error {
	if err := t.fill(ctx); err != nil {
		return err
	}
	took, err := t.crash(ctx, t.backlogSize())
	if err == nil {
		t.record(restartTime, took.Seconds())
	}
	return err
}

// crash kills the broker, and returns the time from starting it again until the
// first of the waiting messages has arrived.
func (t *turn) crash(ctx context.Context, waiting int) (time.Duration, error) {
	t.broker.Kill()
	start := time.Now()
	if err := t.start(ctx); err != nil {
		return 0, err
	}
	for {
		o, err := t.generate(ctx, "take", backlogQueue, "--count", waiting, "--duration", time.Nanosecond)
		// A broker may listen before its queues are ready, and refuse links meanwhile.
		if err == nil || !strings.Contains(err.Error(), "the broker said") || time.Since(start) > peers.Patience {
			return o.Start.Add(o.First).Sub(start), err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func drain(ctx context.Context, t *turn) error {
	o, err := t.onBacklog(ctx, "drain")
	if err == nil {
		t.record(drainRate, o.Rate)
	}
	return err
}

func drainOF(ctx context.Context, t *turn) error {
	o, err := t.onBacklog(ctx, "drain", "--of")
	if err == nil {
		t.record(drainOFRate, o.Rate)
	}
	return err
}

func scan(ctx context.Context, t *turn) error {
	if t.contender == rabbitMQ {
		return scanStream(ctx, t)
	}
	o, err := t.onBacklog(ctx, "scan", "--of", "--item", 1)
	if err != nil {
		return err
	}
	t.record(scanRate, o.Rate)
	t.stop() // the first scan's view would slow the other links, and so flatter their share
	if o, err = t.onBacklog(ctx, "scan", "--of", "--item", 2, "--busy", "--duration", t.duration/2); err != nil {
		return err
	}
	t.record(busyScanRate, o.Rate)
	t.record(othersBefore, o.OthersBefore)
	t.record(othersDuring, o.OthersDuring)
	t.stop()
	return nil
}

func scanStream(ctx context.Context, t *turn) error {
	log.Printf("%s: filling a stream", t.name)
	if _, err := t.generate(ctx, "fill", streamQueue, "--count", t.backlogSize(), "--property"); err != nil {
		return err
	}
	o, err := t.generate(ctx, "scan", streamQueue, "--count", t.backlogSize(), "--property", "--item", 1)
	if err == nil {
		t.record(scanRate, o.Rate)
	}
	return err
}

// attach takes the median of many attaches, of which only the first two wait for
// the view or the index.
func attach(ctx context.Context, t *turn) error {
	const few = 1000
	if err := t.fill(ctx); err != nil {
		return err
	}
	if _, err := t.generate(ctx, "fill", smallQueue, "--count", few); err != nil {
		return err
	}
	for _, kind := range []struct {
		flag                string
		small, large, first *figure
	}{
		{"--of", viewSmall, viewLarge, viewBuild},
		{"--customers=1000", equalSmall, equalLarge, indexBuild},
	} {
		small, smallErr := t.generate(ctx, "take", smallQueue, "--count", few, "--duration", t.duration/3, kind.flag)
		large, largeErr := t.onBacklog(ctx, "take", "--duration", t.duration/3, kind.flag)
		if err := errors.Join(smallErr, largeErr); err != nil {
			return err
		}
		t.record(kind.small, micros(small.Median))
		t.record(kind.large, micros(large.Median))
		t.record(kind.first, large.First.Seconds())
		if kind.first == indexBuild {
			t.record(indexRest, large.Second.Seconds())
		}
	}
	return nil
}

// idle needs a new broker, which has no freed memory to put connections in.
func idle(ctx context.Context, t *turn) error {
	t.stop()
	one, err := t.generate(ctx, "idle", mainQueue, "--duration", t.duration/10)
	if err != nil {
		return err
	}
	many, err := t.generate(ctx, "idle", mainQueue, "--duration", t.duration/3, "--connections", t.scaled(10_000))
	if err == nil {
		t.record(idleMemory, (many.peakMemory-one.peakMemory)/kib/many.Messages)
	}
	return err
}

// deep fills, kills and drains a new broker at each of the two depths.
func deep(ctx context.Context, t *turn) error {
	if t.repeat >= t.deepRepeats {
		return nil
	}
	for i, count := range []int{t.backlogSize(), 10 * t.backlogSize()} {
		t.stop()
		log.Printf("%s: filling a backlog of %s", t.name, round(float64(count)))
		o, err := t.generate(ctx, "fill", backlogQueue, "--count", count)
		if err != nil {
			return err
		}
		t.record(deepFill[i], o.Rate)
		t.record(deepMemory[i], o.peakMemory/mib)
		took, err := t.crash(ctx, count)
		if err != nil {
			return err
		}
		t.record(deepRestart[i], took.Seconds())
		if o, err = t.generate(ctx, "drain", backlogQueue, "--count", count); err != nil {
			return err
		}
		t.record(deepDrain[i], o.Rate)
	}
	return nil
}
