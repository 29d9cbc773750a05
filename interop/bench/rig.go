//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jpmq/jpmq/internal/freeport"
	"github.com/jpmq/jpmq/interop/internal/peers"
)

// scenarioTimeout turns a broker that would wait for ever into a failed case.
const scenarioTimeout = 5 * time.Minute

// A rig is a new JPMQ for one scenario, which reaches it only through AMQP and HTTP.
//
// Its first error ends ctx, so every later step fails at once and a scenario reads
// as a plain list of steps.
type rig struct {
	*turn
	ctx    context.Context
	cancel context.CancelCauseFunc
	api    string
	// newcomerWait is how long a second bystander waited: for a new view of another queue, or to publish.
	newcomerWait time.Duration
}

func (s *settings) wantsRow(name string) bool { return slices.Contains(s.rows, name) }

// rowNames lists what -rows can choose from.
func rowNames() (all []string) {
	for _, d := range disturbances {
		all = append(all, d.name)
	}
	all = append(all, "stop")
	for _, s := range strains {
		all = append(all, s.name)
	}
	return append(all, "drained")
}

// row runs one scenario of a case. If it fails, the others still run.
func (t *turn) row(ctx context.Context, name string, flags []string, scenario func(*rig)) {
	err := t.withRig(ctx, flags, scenario)
	if err != nil && ctx.Err() == nil {
		t.results.fail(t.name, t.current, t.withLog(fmt.Errorf("%s: %w", name, err)))
	}
	t.stop()
}

// withRig runs a scenario on a broker with these flags, and returns its first error.
func (t *turn) withRig(ctx context.Context, flags []string, scenario func(*rig)) error {
	ctx, stop := context.WithTimeout(ctx, scenarioTimeout)
	defer stop()
	r := t.newRig(ctx)
	defer r.cancel(nil)
	if err := r.serve(flags); err != nil {
		return err
	}
	scenario(r)
	return context.Cause(r.ctx)
}

// newRig returns a rig for the broker that is running. The caller cancels it.
func (t *turn) newRig(ctx context.Context) *rig {
	r := &rig{turn: t}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	return r
}

func (r *rig) serve(flags []string) (err error) {
	r.stop()
	if err := r.makeDir(); err != nil {
		return err
	}
	r.site.Port, err = freeport.Next()
	if err != nil {
		return err
	}
	httpPort, err := freeport.Next()
	if err != nil {
		return err
	}
	httpAddress := net.JoinHostPort(peers.Loopback, strconv.Itoa(httpPort))
	r.api = "http://" + httpAddress + "/api/v1"
	args := append([]string{"serve", "--data", filepath.Join(r.site.Dir, "data"), "--listen", r.site.Address(), "--http", httpAddress}, flags...)
	r.launch = func() (*peers.Process, error) { return r.spawn(args) }
	if err := r.start(r.ctx); err != nil {
		return err
	}
	for r.request(http.MethodGet, "/overview", "") != nil && r.ctx.Err() == nil {
		r.pause(5 * time.Millisecond) // the API is ready a moment after the listener
	}
	return nil
}

// ok reports whether the scenario can go on after a step.
func (r *rig) ok(err error) bool {
	if err != nil {
		r.cancel(err)
	}
	return r.ctx.Err() == nil
}

func (r *rig) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func (r *rig) request(method, path, body string) error {
	_, err := r.fetch(method, path, body)
	return err
}

func (r *rig) fetch(method, path, body string) ([]byte, error) {
	req, err := http.NewRequestWithContext(r.ctx, method, r.api+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %.400s", method, path, resp.Status, answer)
	}
	return answer, err
}

func (r *rig) define(format string, args ...any) {
	r.ok(r.request(http.MethodPost, "/definitions", fmt.Sprintf(format, args...)))
}

func (r *rig) drop(name string) {
	r.ok(r.request(http.MethodDelete, "/queues/"+name+"?discard=true&detach=true", ""))
}

// fillWith has `jpmq bench` put orders in a queue.
func (r *rig) fillWith(queue string, count int) {
	_, err := runClient(r.generator(r.ctx, r.url(), "fill", queue, "--count", count))
	r.ok(err)
}
