package shovel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func endpoint(url, address string) Endpoint {
	return Endpoint{client.Config{URL: url, Timeout: 30 * time.Second}, address}
}

// A testBroker is a real broker that can be stopped and started on its port and data.
type testBroker struct {
	*broker.Broker
	t   *testing.T
	cfg broker.Config
}

const jobType = "DEFINE MESSAGETYPE Job; NODE job; n: INTEGER; END; ROOT job; END;"

func newTestBroker(t *testing.T, definitions string, limits ...broker.Limits) *testBroker {
	t.Helper()
	s := &testBroker{t: t, cfg: broker.Config{DataDir: t.TempDir()}}
	for _, l := range limits {
		s.cfg.Limits = l
	}
	s.start()
	s.cfg.Listen = []string{s.URL()}
	t.Cleanup(s.stop)
	if err := s.Define(jobType + definitions); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *testBroker) start() { s.Broker = must(broker.Start(s.cfg)) }

func (s *testBroker) stop() {
	if s.Broker != nil {
		s.Close()
		s.Broker = nil
	}
}

func (s *testBroker) at(address string) Endpoint { return endpoint(s.cfg.Listen[0], address) }

// send fills the queue q.
func (s *testBroker) send(messages ...[]byte) {
	s.t.Helper()
	conn := must(client.Dial(s.t.Context(), s.at("").Broker))
	defer conn.Close()
	sender := must(conn.Sender(s.t.Context(), client.Node{Address: "q"}))
	outcomes := make(chan error, len(messages))
	for _, m := range messages {
		sender.Send(s.t.Context(), m, outcomes)
	}
	for range messages {
		if err := <-outcomes; err != nil {
			s.t.Fatal(err)
		}
	}
}

// read takes most messages, waiting for each. With most 0 it browses all that are there.
func (s *testBroker) read(address string, most int) (messages [][]byte) {
	s.t.Helper()
	conn := must(client.Dial(s.t.Context(), s.at("").Broker))
	defer conn.Close()
	receiver := must(conn.Receiver(s.t.Context(), client.Node{Address: address}, most == 0))
	for most == 0 || len(messages) < most {
		batch, wait := 1, time.Minute
		if most == 0 {
			batch, wait = 256, 0
		}
		m, err := receiver.Next(s.t.Context(), batch, wait)
		if err != nil {
			break
		}
		messages = append(messages, m.Payload)
		receiver.Accept(m)
	}
	if err := receiver.Close(); err != nil {
		s.t.Fatal(err)
	}
	return messages
}

// holds checks a queue's bare messages and their order.
func (s *testBroker) holds(address string, want ...[]byte) []*message.Message {
	s.t.Helper()
	return same(s.t, s.read(address, 0), want)
}

func same(t *testing.T, got, want [][]byte) (parsed []*message.Message) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("there are %d messages, want %d", len(got), len(want))
	}
	for i := range got {
		if !bytes.Equal(bare(got[i]), bare(want[i])) {
			t.Fatalf("message %d is %.200q, want %.200q", i, bare(got[i]), bare(want[i]))
		}
		parsed = append(parsed, parse(t, got[i]))
	}
	return parsed
}

func parse(t *testing.T, encoded []byte) *message.Message {
	t.Helper()
	m := new(message.Message)
	if err := m.Parse(encoded); err != nil {
		t.Fatal(err)
	}
	return m
}

func encode(b message.Builder) []byte { return must(b.Append(nil)) }

// job returns a message, which fits the type Job if n is a number.
func job(n any) []byte {
	b := message.Builder{Data: fmt.Appendf(nil, `{"n": %#v}`, n)}
	b.Properties[message.MessageID] = fmt.Sprint("job-", n)
	return encode(b)
}

func jobs(n int) (messages [][]byte) {
	for i := range n {
		messages = append(messages, job(i))
	}
	return messages
}

// A testRun is a run in the background.
type testRun struct {
	t    *testing.T
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	notes   string
	moved   int
	over    bool
	result  Result
	err     error
}

func start(t *testing.T, cfg Config) *testRun {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	r := &testRun{t: t, stop: stop, done: make(chan struct{})}
	r.changed.L = &r.mu
	update := func(f func()) {
		r.mu.Lock()
		defer r.mu.Unlock()
		f()
		r.changed.Broadcast()
	}
	if cfg.Window == 0 {
		cfg.Window = 50
	}
	cfg.Note = func(text string) { update(func() { r.notes += text + "\n" }) }
	progress := cfg.Progress
	cfg.Progress = func(moved int) {
		if update(func() { r.moved = moved }); progress != nil {
			progress(moved)
		}
	}
	go func() {
		defer close(r.done)
		result, err := Run(ctx, cfg)
		update(func() { r.result, r.err, r.over = result, err, true })
	}()
	t.Cleanup(func() { stop(); <-r.done })
	return r
}

func (r *testRun) await(what string, ready func() bool) *testRun {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for !ready() {
		if r.over {
			r.t.Fatalf("the run ended with %+v, %v, and without %s:\n%s", r.result, r.err, what, r.notes)
		}
		r.changed.Wait()
	}
	return r
}

func (r *testRun) says(text string) *testRun {
	r.t.Helper()
	return r.await(fmt.Sprintf("saying %q", text), func() bool { return strings.Contains(r.notes, text) })
}

func (r *testRun) moves(n int) *testRun {
	r.t.Helper()
	return r.await(fmt.Sprint("moving ", n), func() bool { return r.moved >= n })
}

func (r *testRun) gives(want Result) *testRun {
	r.t.Helper()
	if <-r.done; r.result != want || r.err != nil && !errors.Is(r.err, context.Canceled) {
		r.t.Fatalf("the run gave %+v, %v, want %+v:\n%s", r.result, r.err, want, r.notes)
	}
	return r
}

func (r *testRun) fails(text string) {
	r.t.Helper()
	if <-r.done; r.err == nil || !strings.Contains(r.err.Error(), text) {
		r.t.Fatalf("the run gave %+v, %v, want an error with %q", r.result, r.err, text)
	}
}
