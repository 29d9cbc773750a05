package server_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/server"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys/source"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

const definitions = `
DEFINE MESSAGETYPE Job; NODE job; name: STRING; rank: REAL; END; ROOT job; END;
DEFINE MESSAGETYPE Note; NODE note; name: STRING; END; ROOT note; END;
DEFINE QUEUE jobs; ACCEPT Job PRIORITY rank; END;
DEFINE QUEUE mixed; ACCEPT Job PRIORITY rank; ACCEPT Note; END;
DEFINE QUEUE plain; END;
DEFINE VIEW jobs.small; FROM jobs; SP rank < 10; OF rank ASC; END;
DEFINE TOPIC events; ACCEPT Job PRIORITY rank; END;`

// A rig is a broker on loopback, with a real store that the test can stall.
type rig struct {
	t        *testing.T
	dir      string
	settings settings
	address  string
	logs     *observer.ObservedLogs
	store    *gatedStore
	core     *core.Core
	server   *server.Server
	users    *auth.Directory
	stop     func()
}

type settings struct {
	server.Config
	core       core.Config
	storeLimit int64
}

// start runs a parallel test's broker, with the usual definitions.
func start(t *testing.T, adjust ...func(*settings)) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, dir: t.TempDir(), settings: settings{
		Config: server.Config{
			MessageSize: 64 << 20, PendingBytes: 1 << 30, Connections: 1000, Links: 1000,
			HandshakeTimeout: patience, IdleTimeout: 2 * patience,
		},
		core: core.Config{Clock: alarm.SystemClock{}, Limits: core.Limits{
			Depth: 128, ExpressionSize: 64 << 10, DefinitionSize: 4 << 20, Steps: 1e7, Views: 1000,
			ViewMemory: 1 << 30, TransactionSize: 256 << 20, StagedBytes: 1 << 30,
		}},
	}}
	for _, f := range adjust {
		f(&r.settings)
	}
	r.open()
	r.define(definitions)
	return r
}

func (r *rig) open() {
	r.t.Helper()
	t, cfg, store := r.t, r.settings, &gatedStore{}
	sink, logs := observer.New(zap.InfoLevel)
	cfg.Log = zap.New(sink)
	cfg.SpoolDir = cmp.Or(cfg.SpoolDir, r.dir)
	cfg.core.Log = cfg.Log
	cfg.core.OpenLog = func(replay journal.Replay) (_ journal.Log, err error) {
		store.Store, err = persist.Open(r.dir, persist.Options{MaxSize: cfg.storeLimit, OnCommit: func(int, time.Duration) { store.syncs.Add(1) }}, replay)
		return store, err
	}
	var err error
	cfg.Core, err = core.Open(cfg.core)
	check(t, err)
	cfg.Users, err = auth.Open(auth.Config{Store: cfg.Core, Log: cfg.Log})
	check(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := server.New(cfg.Config)
	s.Serve(l, auth.Policy{Loopback: true})
	r.address, r.logs, r.store, r.core, r.server = l.Addr().String(), logs, store, cfg.Core, s
	r.users = cfg.Users
	r.stop = sync.OnceFunc(func() {
		store.resume()
		s.Close(nil)
		if err := cfg.Core.Close(); err != nil && store.failure == nil {
			t.Error(err)
		}
		check(t, store.Close())
		want(t, "bytes pending after the last connection", s.Pending(), int64(0))
	})
	t.Cleanup(r.stop)
}

func (r *rig) define(text string) {
	r.t.Helper()
	_, err := r.core.Define(r.t.Context(), &access.Client{}, source.New("", text))
	check(r.t, err)
}

func (r *rig) restart() {
	r.t.Helper()
	r.stop()
	r.open()
}

// crash carries on with a new broker that has only what the old one had synced.
func (r *rig) crash() {
	r.t.Helper()
	r.dir = r.snapshot()
	r.open()
}

// snapshot stalls the store and copies its folder.
func (r *rig) snapshot() (dir string) {
	r.t.Helper()
	r.store.stall()
	idle := make(chan error, 1)
	r.store.Store.Propose(new(persist.Batch), func(err error) { idle <- err })
	check(r.t, <-idle)
	dir = r.t.TempDir()
	check(r.t, os.CopyFS(dir, os.DirFS(r.dir)))
	return dir
}

// put sends messages on a connection of their own, and wants each accepted.
func (r *rig) put(address string, messages ...[]byte) {
	r.t.Helper()
	p := r.dial()
	p.sender(address).put(messages...)
	p.close()
}

// waiting browses an address.
func (r *rig) waiting(address string) []*delivery {
	r.t.Helper()
	p := r.dial()
	defer p.close()
	return p.receiver(address, browse).drain(1 << 20)
}

func (r *rig) wantWaiting(address, names string) []*delivery {
	r.t.Helper()
	return wantNames(r.t, r.waiting(address), names)
}

// A gatedStore holds proposals back while it is stalled, as a slow disk would.
type gatedStore struct {
	*persist.Store
	syncs atomic.Int64

	mu       sync.Mutex
	stalled  bool
	held     []proposal
	failure  error
	readErr  error
	nextRead func()
}

type proposal struct {
	batch *persist.Batch
	done  func(error)
}

func (s *gatedStore) Propose(b *persist.Batch, done func(error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := *b
	*b = persist.Batch{} // or the core would write its next batch over this one
	if s.held = append(s.held, proposal{&taken, done}); !s.stalled {
		s.forward()
	}
}

func (s *gatedStore) forward() {
	for _, p := range s.held {
		if failure := s.failure; failure == nil {
			s.Store.Propose(p.batch, p.done)
		} else if p.done != nil {
			s.Store.Propose(new(persist.Batch), func(error) { p.done(failure) })
		}
	}
	s.held = nil
}

func (s *gatedStore) stall() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = true
}

func (s *gatedStore) resume() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stalled = false
	s.forward()
}

// fail makes every later proposal fail.
func (s *gatedStore) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = err
}

func (s *gatedStore) backlog() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

// failReads makes every later read fail.
func (s *gatedStore) failReads(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readErr = err
}

func (s *gatedStore) Read(fn func(*persist.Reader) error) error {
	s.mu.Lock()
	err := s.readErr
	s.mu.Unlock()
	if err != nil {
		return err
	}
	s.mu.Lock()
	hold := s.nextRead
	s.nextRead = nil
	s.mu.Unlock()
	if hold != nil {
		hold()
	}
	return s.Store.Read(fn)
}

// stallScan runs begin, which must start a scan of jobs, and holds that scan
// until release is called.
func (r *rig) stallScan(begin func()) (release func()) {
	r.t.Helper()
	p := r.dial() // so that it is not the scan that ranks the queue after a start
	p.receiver("jobs", browse).drain(1)
	p.close()
	entered, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	r.t.Cleanup(release)
	r.store.mu.Lock()
	r.store.nextRead = func() { close(entered); <-released }
	r.store.mu.Unlock()
	begin()
	select {
	case <-entered:
	case <-time.After(patience):
		r.t.Fatal("no scan began")
	}
	return release
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, what string, got, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s: got %.500s (%T), want %.500s (%T)", what, fmt.Sprint(got), got, fmt.Sprint(wanted), wanted)
	}
}

func wantNames(t *testing.T, ds []*delivery, wanted string) []*delivery {
	t.Helper()
	names := make([]string, len(ds))
	for i, d := range ds {
		names[i] = d.name()
	}
	want(t, "messages", strings.Join(names, " "), wanted)
	return ds
}

// eventually polls for a change that no frame announces.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
