package core_test

import (
	"cmp"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sized picks a test's size: quick, or long when JPMQ_LONG is set.
func sized(quick, long int) int {
	if os.Getenv("JPMQ_LONG") != "" {
		return long
	}
	return quick
}

// A rig is a core on a real store, with a clock that only the test moves.
type rig struct {
	*core.Core
	*core.Connection
	t       testing.TB
	dir     string
	clock   *fakeClock
	disk    *testStore
	copies  *copies // nil unless a restart is a takeover
	logs    *observer.ObservedLogs
	client  *access.Client
	limits  core.Limits
	options persist.Options
	found   map[byte]int // the records that the latest start found, by kind
}

func newRig(t testing.TB, definitions string, tune ...func(*rig)) *rig {
	t.Helper()
	r := &rig{
		t: t, dir: t.TempDir(), client: &access.Client{Container: "test"},
		clock: &fakeClock{now: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)},
		limits: core.Limits{
			Depth: 128, ExpressionSize: 64 << 10, DefinitionSize: 4 << 20, Steps: 10_000_000,
			Views: 10_000, ViewMemory: 2 << 30, TransactionSize: 256 << 20, StagedBytes: 1 << 30,
		},
	}
	for _, f := range tune {
		f(r)
	}
	r.open()
	t.Cleanup(r.kill)
	if definitions != "" {
		r.define(definitions)
	}
	return r
}

// in lends the rig to a subtest, which must not restart it.
func (r *rig) in(t testing.TB) *rig {
	lent := *r
	lent.t = t
	return &lent
}

func (r *rig) open() {
	r.t.Helper()
	logger, logs := observer.New(zap.WarnLevel)
	r.logs, r.found = logs, map[byte]int{}
	cfg := core.Config{
		Clock: r.clock, Log: zap.New(logger), Limits: r.limits,
		OpenLog: func(replay journal.Replay) (journal.Log, error) {
			store, err := persist.Open(r.dir, r.options, func(id uint64, kind byte, data []byte) error {
				r.found[kind]++
				return replay(id, kind, data)
			})
			r.disk = &testStore{closingLog: store, full: r.disk != nil && r.disk.full}
			return r.disk, err
		},
	}
	open := core.Open
	if r.copies != nil {
		open = r.takeOver
	}
	c, err := open(cfg)
	r.must(err)
	r.Core = c
	r.connectAs(r.client)
}

func (r *rig) connectAs(client *access.Client) { r.client, r.Connection = client, r.Connect(client) }

// kill ends the core without a word to the store.
func (r *rig) kill() {
	if r.Core == nil {
		return
	}
	r.disk.reads.open()
	r.disk.replies.open()
	r.Stop()
	r.Core = nil
	r.must(r.disk.Close())
}

func (r *rig) crash() {
	r.t.Helper()
	r.kill()
	r.open()
}

func (r *rig) restart() {
	r.t.Helper()
	r.must(r.Close())
	r.crash()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// refused checks an error's code, and that its text has each of parts.
func (r *rig) refused(err error, code fault.Code, parts ...string) {
	r.t.Helper()
	if err == nil {
		r.t.Fatalf("no error, want one with %q", parts)
	}
	if fault.CodeOf(err) != code {
		r.t.Errorf("code %d, want %d: %v", fault.CodeOf(err), code, err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}

func (r *rig) tryDefine(text string) error { return r.tryNamed("test", text) }

func (r *rig) tryNamed(name, text string) error {
	_, err := r.Define(r.t.Context(), r.client, source.New(name, text))
	return err
}

func (r *rig) define(text string) {
	r.t.Helper()
	r.must(r.tryDefine(text))
}

// freeDisk gives a full disk room again, and waits for the unsaved changes to find it.
func (r *rig) freeDisk() {
	r.AwaitIdle()
	r.disk.setFull(false)
	r.clock.advance(time.Second)
	r.AwaitIdle()
}

func (r *rig) viewCount() int { return r.ViewUsage().Count }

// checkEmpty verifies that nothing is left of messages, consumers or transactions,
// in memory or on disk. It restarts the core.
func (r *rig) checkEmpty() {
	r.t.Helper()
	r.clock.advance(time.Hour) // past every dedup window
	r.must(r.Sync())
	r.AwaitIdle()
	r.must(r.Check())
	left, records := r.Leftovers()
	if maps.DeleteFunc(left, func(_ string, n int) bool { return n == 0 }); len(left) > 0 {
		r.t.Errorf("left in memory: %v", left)
	}
	r.restart()
	if maps.DeleteFunc(records, func(_ byte, n int) bool { return n == 0 }); !maps.Equal(r.found, records) {
		r.t.Errorf("records by kind: %v, want %v", r.found, records)
	}
}

// A fakeClock rings its alarms on the goroutine that advances it.
type fakeClock struct {
	mu     sync.Mutex
	now    time.Time
	alarms []*alarm
}

type alarm struct {
	at   time.Time
	ring func()
}

func (c *fakeClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *fakeClock) AfterFunc(d time.Duration, f func()) func() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &alarm{c.now.Add(d), f}
	c.alarms = append(c.alarms, a)
	return func() bool { return c.take(func(other *alarm) bool { return other == a }) != nil }
}

func (c *fakeClock) take(which func(*alarm) bool) *alarm {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.alarms, which)
	if i < 0 {
		return nil
	}
	a := c.alarms[i]
	c.alarms = slices.Delete(c.alarms, i, i+1)
	return a
}

// jump moves the time and leaves the alarms late.
func (c *fakeClock) jump(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

func (c *fakeClock) advance(d time.Duration) {
	c.jump(d)
	due := func(a *alarm) bool { return !a.at.After(c.now) }
	for a := c.take(due); a != nil; a = c.take(due) {
		a.ring()
	}
}

type closingLog interface {
	journal.Log
	io.Closer
}

// A testStore is a real store that a test can fill, stall or cut off.
type testStore struct {
	closingLog
	reads, replies gate

	mu    sync.Mutex
	full  bool
	cutIn int // see cutAfter
	cut   bool
}

func (s *testStore) setFull(full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.full = full
}

// cutAfter lets nothing reach the disk after some more batches that somebody waits for.
func (s *testStore) cutAfter(batches int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cutIn = batches
}

func (s *testStore) Secure(cost int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.full {
		return persist.ErrFull
	}
	return s.closingLog.Secure(cost)
}

func (s *testStore) Propose(b *persist.Batch, done func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var failure error
	switch {
	case s.cut:
		b, failure = new(persist.Batch), persist.ErrClosed
	case s.cutIn > 0 && done != nil && !b.Empty():
		s.cutIn--
		s.cut = s.cutIn == 0
	}
	s.closingLog.Propose(b, func(err error) {
		if done != nil {
			s.replies.pass()
			done(cmp.Or(failure, err))
		}
	})
}

func (s *testStore) Read(fn func(*persist.Reader) error) error {
	s.reads.pass()
	return s.closingLog.Read(fn)
}

// A gate stops those who pass it while it is shut.
type gate struct {
	mu      sync.Mutex
	opened  chan struct{} // nil while open
	reached chan struct{}
}

// shut returns a channel that tells when someone has been stopped.
func (g *gate) shut() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened, g.reached = make(chan struct{}), make(chan struct{}, 1)
	return g.reached
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

func (g *gate) pass() {
	g.mu.Lock()
	opened, reached := g.opened, g.reached
	g.mu.Unlock()
	if opened != nil {
		signal(reached)
		<-opened
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// await receives from c. Its deadline only turns a hang into a failure.
func await[T any](t testing.TB, c <-chan T, what string) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(time.Minute):
		t.Fatalf("still waiting for %s", what)
	}
	return v
}
