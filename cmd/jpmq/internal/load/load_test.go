package load

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

// start runs a broker, and returns the options of a small run against it.
func start(t *testing.T) Options {
	t.Helper()
	b, err := broker.Start(broker.Config{DataDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, b.Close()) })
	return Options{
		Broker: client.Config{URL: b.URL(), Timeout: 20 * time.Second},
		Queue:  OwnPrefix, Count: 300, Window: 50, Connections: 1, Duration: 50 * time.Millisecond,
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func TestEveryModePassesAgainstJPMQ(t *testing.T) {
	base := start(t)
	long := func(o *Options) { o.Duration = time.Minute }
	for _, step := range []struct {
		mode   Mode
		change func(*Options)
		want   int // messages, or 0 if the clock decides
	}{
		{Flow, long, 300},
		{Flow, func(o *Options) { o.JSON, o.SP, o.OF, o.Size = true, true, true, 4096 }, 0},
		{Flow, func(o *Options) { o.Size, o.Count, o.Duration = 1<<20, 3, time.Minute }, 3},
		{Flow, func(o *Options) { o.Customers, o.Connections, o.SP, o.Duration = 20, 3, true, time.Minute }, 300},
		{Confirm, func(*Options) {}, 0},
		{Transact, func(o *Options) { o.Connections = 4 }, 0},
		{Transact, func(o *Options) { o.Connections, o.Count, o.Duration = 4, 10, time.Minute }, 10},
		{Idle, func(o *Options) { o.Connections = 5 }, 5},
		{Fill, func(*Options) {}, 300},
		{Take, func(o *Options) { o.OF = true }, 0},
		{Take, func(o *Options) { o.Customers, o.Duration = 7, time.Minute }, 7},
		{Scan, func(o *Options) { o.OF, o.Busy, o.Item = true, true, 1 }, 300},
		{Soak, func(*Options) {}, 0},
		{Drain, func(*Options) {}, 300},
		{Fill, func(o *Options) { o.JSON = true }, 300},
		{Fill, func(o *Options) { o.JSON = true }, 300}, // must remove the first backlog
		{Drain, func(o *Options) { o.JSON, o.OF = true, true }, 300},
	} {
		o := base
		step.change(&o)
		result, err := Run(t.Context(), step.mode, o)
		if err != nil {
			t.Fatalf("%s with %+v: %v", step.mode, o, err)
		}
		if result.Messages == 0 || step.want != 0 && result.Messages != step.want || o.Size != 0 && result.Size != o.Size {
			t.Errorf("%s with %+v gave %+v, want %d messages", step.mode, o, result, step.want)
		}
	}
}

// plant leaves these messages in the queue, as a faulty broker might have.
func plant(t *testing.T, o Options, messages [][]byte) {
	t.Helper()
	r := &run{Options: o}
	must(t, r.prepare(t.Context(), Fill))
	out, err := r.connectSender(t.Context(), o.Queue)
	must(t, err)
	for _, m := range messages {
		must(t, out.send(m, amqp.State{}))
	}
	must(t, out.conn.until(out.settled))
	must(t, out.conn.close())
}

func TestDrainCatchesFaults(t *testing.T) {
	o := start(t)
	o.Count = 20
	var orders []order
	for id := range uint64(o.Count) {
		orders = append(orders, newOrder(id, Customers))
	}
	slices.SortFunc(orders, byPriority)
	last := len(orders) - 1
	encoded := func(one order) []byte { return slices.Clone(o.newTemplate().patch(&one)) }
	final := encoded(orders[last])
	header := encode(&message.Builder{Header: &message.Header{Durable: true, Priority: message.DefaultPriority}})
	demoted := append(encode(&message.Builder{Header: &message.Header{Priority: 1}}), encoded(orders[0])[len(header):]...)
	altered := orders[5]
	altered.date++

	for _, c := range []struct {
		name, want string
		replace    int
		with       [][]byte
	}{
		{"lost", "1 of 20 messages never arrived", 5, nil},
		{"duplicated", "arrived twice", 5, [][]byte{encoded(orders[5]), encoded(orders[5])}},
		{"duplicated at the end", "arrived twice", last, [][]byte{final, final}},
		{"misordered", "should come before it", 0, [][]byte{demoted}},
		{"altered", "arrived altered", 5, [][]byte{encoded(altered)}},
		{"invented", "not one of the 20 expected", 5, [][]byte{encoded(newOrder(20, Customers))}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var messages [][]byte
			for _, one := range orders {
				messages = append(messages, encoded(one))
			}
			plant(t, o, slices.Replace(messages, c.replace, c.replace+1, c.with...))
			o := o
			if c.with == nil {
				o.Broker.Timeout = 2 * time.Second
			}
			_, err := Run(t.Context(), Drain, o)
			wantError(t, err, c.want)
		})
	}
}

func TestFlowCatchesALostMessage(t *testing.T) {
	o := start(t)
	o.Duration, o.Broker.Timeout = time.Minute, 2*time.Second
	r := &run{Options: o}
	must(t, r.prepare(t.Context(), Flow))
	thief, err := r.connect(t.Context())
	must(t, err)
	link, err := thief.receive(r.everything(), func(*amqp.Event) error { return nil })
	must(t, err)
	link.SetCredit(1)
	must(t, thief.until(thief.answered))

	_, err = Run(t.Context(), Flow, o)
	wantError(t, err, "1 of 300 messages never arrived")
}

func TestOtherMessagesAreLeftAlone(t *testing.T) {
	o := start(t)
	o.Queue = "mine"
	plant(t, o, [][]byte{encode(&message.Builder{Value: codec.Map{{Key: "precious", Value: true}}})})
	for range 2 { // the second run finds the message still there
		_, err := Run(t.Context(), Flow, o)
		wantError(t, err, errForeign.Error())
	}
}

func TestOrdersAreAbout450Bytes(t *testing.T) {
	for _, o := range []Options{{}, {JSON: true}} {
		if size := len(o.newTemplate().message); size < 430 || size > 490 {
			t.Errorf("with %+v a message has %d bytes", o, size)
		}
	}
}
