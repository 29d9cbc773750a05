//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

// `jpmq bench` defines queues with such names on JPMQ.
const (
	mainQueue    = "jpmq-bench"
	backlogQueue = "jpmq-bench-backlog"
	smallQueue   = "jpmq-bench-small"
	streamQueue  = "jpmq-bench-stream"
)

// An outcome is what `jpmq bench --json` prints, and what it cost.
type outcome struct {
	Start        time.Time     `json:"start"`
	End          time.Time     `json:"end"`
	Messages     float64       `json:"messages"`
	Rate         float64       `json:"per_second"`
	First        time.Duration `json:"first_ns"`
	Second       time.Duration `json:"second_ns"`
	Median       time.Duration `json:"median_ns"`
	P99          time.Duration `json:"p99_ns"`
	P999         time.Duration `json:"p999_ns"`
	Rates        []float64     `json:"rates"`
	OthersBefore float64       `json:"others_before"`
	OthersDuring float64       `json:"others_during"`

	clientCPU, brokerCPU time.Duration
	peakMemory           float64 // the broker's
}

func (t *turn) generator(ctx context.Context, url, mode, queue string, args ...any) *exec.Cmd {
	words := []string{"bench", mode, "--json", "--url", url, "--queue", t.prefix + queue, "--timeout", "2m"}
	for _, arg := range args {
		words = append(words, fmt.Sprint(arg))
	}
	return peers.Command(ctx, t.binary, words...)
}

func runClient(cmd *exec.Cmd) (o outcome, err error) {
	out, err := peers.Finish(cmd)
	if err != nil {
		return o, err
	}
	o.clientCPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	return o, json.Unmarshal(out, &o)
}

// generate runs one mode of `jpmq bench`, after starting the broker if need be.
func (t *turn) generate(ctx context.Context, mode, queue string, args ...any) (o outcome, err error) {
	if err := t.up(ctx); err != nil {
		return o, err
	}
	samples, watchErr := watch(t.broker, func() { o, err = runClient(t.generator(ctx, t.url(), mode, queue, args...)) })
	if err != nil {
		return o, err
	}
	o.brokerCPU, o.peakMemory = between(samples, o.Start, o.End)
	return o, watchErr
}

// timed runs a mode that is bounded by time twice, first to warm up.
func (t *turn) timed(ctx context.Context, mode string, args ...any) (o outcome, err error) {
	for _, duration := range []time.Duration{t.times(t.caseWarmUp), t.duration} {
		if o, err = t.generate(ctx, mode, mainQueue, append([]any{"--duration", duration}, args...)...); err != nil {
			break
		}
	}
	return o, err
}
