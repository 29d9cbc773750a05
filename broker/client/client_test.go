package client_test

import (
	"context"
	"errors"
	"fmt"
	"go/build"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"go.uber.org/goleak"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/broker/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const definitions = `
DEFINE MESSAGETYPE Job; NODE job; name: STRING; pay: REAL; END; ROOT job; END;
DEFINE QUEUE jobs; ACCEPT Job PRIORITY pay; END;
DEFINE QUEUE done; ACCEPT Job; SET max_messages = 2; END;
DEFINE QUEUE archive; ACCEPT Job PRIORITY -ABS(pay); END;`

type job struct {
	Name string  `json:"name"`
	Pay  float64 `json:"pay"`
}

var jobs, done = client.Query{Queue: "jobs"}, client.Query{Queue: "done"}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKind(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q with %q", err, kind, text)
	}
}

func startBroker(t *testing.T, cfg broker.Config) *broker.Broker {
	t.Helper()
	if cfg.DataDir == "" {
		cfg.DataDir = t.TempDir()
	}
	b, err := broker.Start(cfg)
	ok(t, err)
	t.Cleanup(func() { ok(t, b.Close()) })
	ok(t, b.Define(definitions))
	return b
}

// A user is a client in a test.
type user struct {
	*client.Client
	t   *testing.T
	ctx context.Context
}

func dial(t *testing.T, urls ...string) user {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c, err := client.Dial(ctx, urls...)
	ok(t, err)
	t.Cleanup(func() { c.Close() })
	return user{c, t, ctx}
}

func start(t *testing.T) user {
	t.Helper()
	t.Parallel()
	return dial(t, startBroker(t, broker.Config{}).URL())
}

func (u user) put(jobs ...job) {
	u.t.Helper()
	for _, j := range jobs {
		ok(u.t, u.Enqueue(u.ctx, "jobs", j))
	}
}

// next dequeues the job that has a name and has failed so often.
func (u user) next(q client.Query, name string, failures uint32) *client.Delivery {
	u.t.Helper()
	var j job
	d, err := u.Dequeue(u.ctx, q, &j)
	ok(u.t, err)
	if j.Name != name || d.Message.Header.DeliveryCount != failures {
		u.t.Fatalf("got %q after %d failures, want %q after %d", j.Name, d.Message.Header.DeliveryCount, name, failures)
	}
	return d
}

// empty shows that a marker is the only message that a queue has to give.
func (u user) empty(q client.Query) {
	u.t.Helper()
	ok(u.t, u.Enqueue(u.ctx, q.Queue, job{"marker", -1}))
	ok(u.t, u.next(q, "marker", 0).Accept(u.ctx))
}

func TestItImportsOnlyGoAMQP(t *testing.T) {
	p, err := build.ImportDir(".", 0)
	ok(t, err)
	for _, path := range p.Imports {
		if strings.Contains(path, ".") && path != "github.com/Azure/go-amqp" {
			t.Errorf("it imports %s", path)
		}
	}
}

func TestSelectingAndSettling(t *testing.T) {
	u := start(t)
	u.put(job{"low", 1}, job{"mid", 5}, job{"top", 9})
	ok(t, u.next(client.Query{Queue: "jobs", Type: "Job", SP: "pay > 1", OF: "pay ASC"}, "mid", 0).Accept(u.ctx))

	d := u.next(jobs, "top", 0)
	if d.Priority() != 9 {
		t.Errorf("the priority is %v", d.Priority())
	}
	ok(t, d.Release(u.ctx))
	wantKind(t, d.Accept(u.ctx), client.ErrClosed, "settled already")
	ok(t, u.next(jobs, "top", 0).Fail(u.ctx))
	ok(t, u.next(jobs, "top", 1).Reject(u.ctx, "no driver"))
	u.next(client.Query{Queue: "jobs.dead", SP: "@dead_reason LIKE '%no driver'"}, "top", 2)
	ok(t, u.next(jobs, "low", 0).Accept(u.ctx))
	u.empty(jobs)
}

func TestBodies(t *testing.T) {
	u := start(t)
	native := &amqp.Message{Value: map[string]any{"name": "a", "pay": 1}}
	for _, body := range []any{native, `{"name": "a", "pay": 1}`, []byte(`{"name": "a", "pay": 1}`), &job{"a", 1}} {
		ok(t, u.Enqueue(u.ctx, "jobs", body))
		ok(t, u.next(jobs, "a", 0).Accept(u.ctx))
	}
	if native.Properties != nil {
		t.Error("the caller's message was changed")
	}

	u.put(job{"b", 1})
	_, err := u.Dequeue(u.ctx, jobs, new(struct{ Name int }))
	wantKind(t, err, client.ErrDecode, "Name")
	u.next(jobs, "b", 1)
}

func TestKindsOfError(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	ok(t, broker.AddUser(dir, "ann", "secret", broker.Rights{Send: []string{"jobs", "done"}, Receive: []string{"*"}, Define: []string{"*"}}))
	b := startBroker(t, broker.Config{DataDir: dir, Limits: broker.Limits{MessageSize: 1000}})
	as := func(login string) string { return strings.Replace(b.URL(), "//", "//"+login, 1) }
	u := dial(t, as("ann:secret@"))

	wantKind(t, u.Enqueue(u.ctx, "jobs", `{"name": "a", "pay": "9,80"}`), client.ErrInvalid, "pay: expected REAL")
	wantKind(t, u.Enqueue(u.ctx, "jobs", (*job)(nil)), client.ErrInvalid, "nil")
	wantKind(t, u.Enqueue(u.ctx, "jobs", make([]byte, 2000)), client.ErrLimit, "1000")
	wantKind(t, u.Enqueue(u.ctx, "other", job{}), client.ErrUnauthorized, "send right")
	ok(t, errors.Join(u.Enqueue(u.ctx, "done", job{}), u.Enqueue(u.ctx, "done", job{})))
	wantKind(t, u.Enqueue(u.ctx, "done", job{}), client.ErrLimit, "full")
	_, err := u.Dequeue(u.ctx, client.Query{Queue: "jbos"}, nil)
	wantKind(t, err, client.ErrNotFound, `did you mean "jobs"`)
	_, err = u.Dequeue(u.ctx, client.Query{Queue: "jobs", SP: "py > 1"}, nil)
	wantKind(t, err, client.ErrInvalid, "py")

	for _, login := range []string{"ann:wrong@", ""} {
		_, err = client.Dial(u.ctx, as(login))
		wantKind(t, err, client.ErrUnauthorized, "")
	}
	if _, err := client.Dial(u.ctx, "ann:secret@localhost"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a malformed URL gave %v", err)
	}
	ok(t, u.Close())
	wantKind(t, u.Enqueue(u.ctx, "jobs", job{}), client.ErrClosed, "")
}

func TestACancelledDequeueTakesNothing(t *testing.T) {
	u := start(t)
	brief, cancel := context.WithTimeout(u.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := u.Dequeue(brief, jobs, nil)
	wantKind(t, err, context.DeadlineExceeded, "")
	u.empty(jobs)
}

// finish moves the next job to done, and then does more.
func (u user) finish(more func(*client.Tx) error) error {
	return u.Transact(u.ctx, func(tx *client.Tx) error {
		var j job
		d, err := tx.Dequeue(u.ctx, jobs, &j)
		if err != nil {
			return err
		}
		if err := errors.Join(d.Accept(u.ctx), tx.Enqueue(u.ctx, "done", j)); err != nil {
			return err
		}
		return more(tx)
	})
}

func nothing(*client.Tx) error { return nil }

func TestATransactionIsAllOrNothing(t *testing.T) {
	u := start(t)
	u.put(job{"a", 1})
	wantKind(t, u.finish(func(*client.Tx) error { return io.EOF }), io.EOF, "")
	wantKind(t, u.finish(func(tx *client.Tx) error {
		_ = tx.Enqueue(u.ctx, "done", make(chan int)) // the broker never hears of this one
		return nil
	}), client.ErrInvalid, "chan int")
	func() {
		defer func() { _ = recover() }()
		_ = u.finish(func(*client.Tx) error { panic("a bug") })
	}()
	ctx, cancel := context.WithCancel(u.ctx)
	wantKind(t, user{u.Client, t, ctx}.finish(func(*client.Tx) error { cancel(); return nil }), context.Canceled, "")
	u.empty(done)
	ok(t, u.next(jobs, "a", 3).Release(u.ctx))

	var kept *client.Tx
	ok(t, u.finish(func(tx *client.Tx) error { kept = tx; return nil }))
	wantKind(t, kept.Enqueue(u.ctx, "done", job{}), client.ErrClosed, "has ended")
	ok(t, u.next(done, "a", 0).Accept(u.ctx))
	u.empty(jobs)
}

func TestWorkersShareAClient(t *testing.T) {
	const workers, each = 4, 10
	u := start(t)
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for range each {
				err := u.Transact(u.ctx, func(tx *client.Tx) error {
					d, err := tx.Dequeue(u.ctx, jobs, nil)
					if err != nil {
						return err
					}
					return tx.Enqueue(u.ctx, "archive", d.Message)
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := range workers * each {
		u.put(job{fmt.Sprint(i), float64(i)})
	}
	working.Wait()
	for i := range workers * each {
		u.next(client.Query{Queue: "archive"}, fmt.Sprint(i), 0)
	}
	u.empty(client.Query{Queue: "archive"})
	u.empty(jobs)
}

func TestReconnectingOverSeveralURLs(t *testing.T) {
	t.Parallel()
	first, second := startBroker(t, broker.Config{}), startBroker(t, broker.Config{})
	downURL := newWire(t, first).refusing()
	_, err := client.Dial(t.Context(), downURL)
	wantKind(t, err, client.ErrUnavailable, "127.0.0.1")

	firstWire, secondWire := newWire(t, first), newWire(t, second)
	u := dial(t, downURL, firstWire.url, secondWire.url)
	u.put(job{"on the first", 1})
	held := u.next(jobs, "on the first", 0)
	dial(t, second.URL()).put(job{"on the second", 1})
	finished := make(chan error)
	go func() { finished <- u.finish(nothing) }() // which has nothing to take yet
	firstWire.refusing()
	ok(t, first.Close())
	ok(t, <-finished)
	u.next(done, "on the second", 0)
	wantKind(t, held.Accept(u.ctx), client.ErrInDoubt, "")

	secondWire.refusing()
	ok(t, second.Close())
	brief, cancel := context.WithTimeout(u.ctx, 200*time.Millisecond)
	defer cancel()
	_, err = u.Dequeue(brief, jobs, nil)
	wantKind(t, err, client.ErrUnavailable, "deadline")
	go func() { _, err := u.Dequeue(u.ctx, jobs, nil); finished <- err }()
	ok(t, u.Close())
	wantKind(t, <-finished, client.ErrClosed, "")
}

func TestALostAnswerIsInDoubtOnlyForTheCommit(t *testing.T) {
	t.Parallel()
	w := newWire(t, startBroker(t, broker.Config{}))
	u := dial(t, w.url)
	u.put(job{"a", 1})

	err := u.finish(func(tx *client.Tx) error {
		w.cutAtNextAnswer.Store(true)
		return tx.Enqueue(u.ctx, "done", job{"b", 1})
	})
	wantKind(t, err, client.ErrRolledBack, "")
	if errors.Is(err, client.ErrInDoubt) {
		t.Errorf("%v is in doubt too", err)
	}
	u.empty(done)

	wantKind(t, u.finish(func(*client.Tx) error { w.cutAtNextAnswer.Store(true); return nil }), client.ErrInDoubt, "")
	ok(t, u.next(done, "a", 0).Accept(u.ctx))
	u.empty(done)
	u.empty(jobs)
}

// A wire carries connections to a broker. It keeps its port when the broker has gone.
type wire struct {
	url             string
	refuses         atomic.Bool
	cutAtNextAnswer atomic.Bool
	cursedCuts      atomic.Int64 // of connections whose answers held the word "cursed"
}

func newWire(t *testing.T, b *broker.Broker) *wire {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	t.Cleanup(func() { l.Close() })
	w := &wire{url: "amqp://" + l.Addr().String()}
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			go w.carry(near, strings.TrimPrefix(b.URL(), "amqp://"))
		}
	}()
	return w
}

func (w *wire) refusing() string {
	w.refuses.Store(true)
	return w.url
}

func (w *wire) carry(near net.Conn, address string) {
	defer near.Close()
	if w.refuses.Load() {
		return
	}
	far, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		_, _ = io.Copy(far, near)
		far.Close()
	}()
	buf := make([]byte, 4096)
	for {
		n, err := far.Read(buf)
		if err != nil || w.cutAtNextAnswer.Swap(false) {
			return
		}
		if strings.Contains(string(buf[:n]), "cursed") {
			w.cursedCuts.Add(1)
			return
		}
		_, _ = near.Write(buf[:n])
	}
}
