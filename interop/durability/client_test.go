//go:build linux

package durability

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	goamqp "github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// An item is the JSON body of every test message.
type item struct {
	ID   string `json:"id"`
	Lane int    `json:"lane"`
	Rank int    `json:"rank"`
	Pad  string `json:"pad"`
}

func newItem(id string, size int) item {
	return item{ID: id, Pad: strings.Repeat(id+" ", size/(len(id)+1))}
}

func (it item) encode() []byte {
	data, _ := json.Marshal(it)
	return data
}

// decodeItem gives a damaged body an id that no test expects.
func decodeItem(data []byte) (it item) {
	if json.Unmarshal(data, &it) != nil || !bytes.Equal(it.encode(), data) || strings.ReplaceAll(it.Pad, it.ID+" ", "") != "" {
		return item{ID: fmt.Sprintf("damaged: %.80q", data)}
	}
	return it
}

// A client is a blocking client on the project's engine, for what go-amqp cannot
// do: the coordinator, and knowing that a queue is empty. After its first error
// all its methods do nothing.
type client struct {
	err error
	api string // the URL of the broker's HTTP API, if a process made this client

	socket  net.Conn
	conn    *amqp.Conn
	session *amqp.Session
	buffer  []byte
	serial  int

	senders  map[string]*amqp.Link
	inbox    map[*amqp.Link][]received
	answered map[any]amqp.State // by delivery, or by link for a detach
}

type received struct {
	item
	delivery *amqp.Delivery
	tag      []byte
	failures uint32
}

func dial(address string) (*client, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	c := &client{
		socket: socket, conn: amqp.NewConn(amqp.Config{Client: true}, time.Now()), buffer: make([]byte, 64<<10),
		senders: map[string]*amqp.Link{}, inbox: map[*amqp.Link][]received{}, answered: map[any]amqp.State{},
	}
	c.err = c.conn.Open(amqp.Open{ContainerID: socket.LocalAddr().String()})
	if c.until(func() bool { return c.conn.Remote() != nil }) {
		c.session, c.err = c.conn.Begin()
	}
	if c.err != nil {
		c.close()
	}
	return c, c.err
}

// dial connects a worker that needs a client, for as long as its shift lasts.
func (s *shift) dial() (*client, error) {
	c, err := dial(s.address)
	if err == nil {
		context.AfterFunc(s.ctx, c.close)
	}
	return c, err
}

func (c *client) close() { c.socket.Close() }

func (c *client) fail(err error) { c.err = cmp.Or(c.err, err) }

// until exchanges frames until done, and reports false after an error.
func (c *client) until(done func() bool) bool {
	for c.err == nil {
		c.fail(c.socket.SetDeadline(time.Now().Add(patience)))
		c.conn.Tick(time.Now())
		if out := c.conn.TakeOutput(nil); len(out) > 0 {
			_, err := c.socket.Write(out)
			c.fail(err)
		}
		if done() {
			break
		}
		n, err := c.socket.Read(c.buffer)
		c.conn.Input(c.buffer[:n], time.Now())
		for ev, ok := c.conn.Next(); ok; ev, ok = c.conn.Next() {
			c.handle(ev)
		}
		c.fail(err)
	}
	return c.err == nil
}

func (c *client) handle(ev amqp.Event) {
	switch ev.Kind {
	case amqp.EventMessage:
		var m message.Message
		c.fail(m.Parse(ev.Payload))
		c.inbox[ev.Link] = append(c.inbox[ev.Link], received{decodeItem(m.Body().Data(nil)), ev.Delivery, bytes.Clone(ev.Tag), m.Header.DeliveryCount})
	case amqp.EventDisposition, amqp.EventSettled:
		c.answered[ev.Delivery] = ev.State
	case amqp.EventDetachAnswered:
		c.answered[ev.Link] = amqp.State{}
	case amqp.EventLinkEnded, amqp.EventSessionEnded, amqp.EventClose, amqp.EventDone:
		c.fail(fmt.Errorf("%v: %s", ev.Kind, fmt.Sprint(ev.Err)))
	}
}

// answer waits for the broker's word on a delivery or a detach. It returns no
// state if there is none.
func (c *client) answer(about any) amqp.State {
	c.until(func() bool { _, ok := c.answered[about]; return ok })
	defer delete(c.answered, about)
	return c.answered[about]
}

func (c *client) name() string {
	c.serial++
	return fmt.Sprint(c.serial)
}

func (c *client) attach(a amqp.Attach) *amqp.Link {
	a.Name = cmp.Or(a.Name, c.name())
	l, err := c.session.Attach(a)
	c.fail(err)
	c.until(func() bool { return l.Remote() != nil })
	return l
}

// coordinator stands for the coordinator's address.
const coordinator = ""

// post sends a message, in a transaction unless txn is empty, and does not wait.
func (c *client) post(address, txn string, b message.Builder) *amqp.Delivery {
	if c.senders[address] == nil {
		a := amqp.Attach{Role: amqp.Sender, Source: &amqp.Source{}, Target: &amqp.Target{Address: address}}
		if address == coordinator {
			a.Target, a.Coordinator = nil, &amqp.Coordinator{Capabilities: []codec.Symbol{amqp.LocalTransactions}}
			a.Source.Outcomes = []codec.Symbol{amqp.OutcomeAccepted, amqp.OutcomeRejected}
		}
		c.senders[address] = c.attach(a)
	}
	l := c.senders[address]
	payload, err := b.Append(nil)
	if c.fail(err); !c.until(func() bool { return l.Credit() > 0 }) {
		return nil
	}
	var state amqp.State
	if txn != "" {
		state = state.InTransaction(txn)
	}
	d, err := l.Send([]byte(c.name()), payload, false, state)
	c.fail(err)
	return d
}

// send sends items all at once, and returns their outcomes.
func (c *client) send(address, txn string, items ...item) (outcomes []amqp.State) {
	var deliveries []*amqp.Delivery
	for _, it := range items {
		b := message.Builder{Data: it.encode()}
		b.Properties[message.MessageID] = it.ID
		deliveries = append(deliveries, c.post(address, txn, b))
	}
	for _, d := range deliveries {
		outcomes = append(outcomes, c.answer(d))
	}
	return outcomes
}

var errRejected = errors.New("rejected")

// isRefusal reports whether either kind of client has heard that a send or commit did not happen.
func isRefusal(err error) bool {
	_, rejected := err.(*goamqp.Error) //nolint:errorlint // a wrapped one has ended a link or a connection
	return rejected || errors.Is(err, errRejected)
}

// expect makes any outcome but accepted an error.
func (c *client) expect(outcomes ...amqp.State) bool {
	for _, outcome := range outcomes {
		if outcome.Kind == amqp.StateRejected {
			c.fail(fmt.Errorf("%w: %s", errRejected, fmt.Sprint(outcome.Error)))
		}
		if outcome.Kind != amqp.StateAccepted {
			c.fail(fmt.Errorf("got the outcome %v: %s", outcome.Kind, fmt.Sprint(outcome.Error)))
		}
	}
	return c.err == nil
}

func (c *client) declare() (txn string) {
	state := c.answer(c.post(coordinator, "", message.Builder{Value: amqp.TxnRequest{}.Body()}))
	if state.Kind != amqp.StateDeclared {
		c.fail(fmt.Errorf("a declare got %v: %s", state.Kind, fmt.Sprint(state.Error)))
	}
	return state.TxnID
}

func (c *client) discharge(txn string, commit bool) amqp.State {
	return c.answer(c.post(coordinator, "", message.Builder{Value: amqp.TxnRequest{Discharge: true, TxnID: txn, Fail: !commit}.Body()}))
}

func receiverOf(address string) amqp.Attach {
	return amqp.Attach{Role: amqp.Receiver, SenderSettleMode: amqp.SendUnsettled, Source: &amqp.Source{Address: address}, Target: &amqp.Target{}}
}

// next waits for one message.
func (c *client) next(l *amqp.Link) (r received) {
	if c.err == nil {
		l.SetCredit(1)
	}
	if c.until(func() bool { return len(c.inbox[l]) > 0 }) {
		r, c.inbox[l] = c.inbox[l][0], c.inbox[l][1:]
	}
	return r
}

// fetch returns up to n of the messages that are waiting now.
func (c *client) fetch(l *amqp.Link, n int) []received {
	if c.err == nil {
		l.Drain(uint32(n))
	}
	c.until(func() bool { return !l.Draining() })
	defer delete(c.inbox, l)
	return c.inbox[l]
}

// detach returns once the link's outcomes are on disk.
func (c *client) detach(l *amqp.Link) {
	if c.err == nil {
		l.Close(nil)
		c.answer(l)
	}
}

// drain consumes all that an address offers.
func (c *client) drain(address string) []received { return c.exhaust(receiverOf(address)) }

func (c *client) browse(address string) []received { return c.exhaust(browserOf(address)) }

func browserOf(address string) amqp.Attach {
	a := receiverOf(address)
	a.Source.DistributionMode = amqp.DistributeCopy
	return a
}

func (c *client) exhaust(a amqp.Attach) (all []received) {
	l := c.attach(a)
	for batch := c.fetch(l, 500); len(batch) > 0; batch = c.fetch(l, 500) {
		for _, r := range batch {
			r.delivery.Settle(amqp.Accepted())
		}
		all = append(all, batch...)
	}
	c.detach(l)
	return all
}

// fill sends n items of a size, and returns their ids.
func (c *client) fill(address, prefix string, n, size int) (ids []string) {
	var items []item
	for i := range n {
		items = append(items, newItem(fmt.Sprintf("%s%05d", prefix, i), size))
		ids = append(ids, items[i].ID)
	}
	c.expect(c.send(address, "", items...)...)
	return ids
}

func idsOf(messages []received) (ids []string) {
	for _, r := range messages {
		ids = append(ids, r.ID)
	}
	return ids
}

// wantQueue drains an address, which must hold just these messages, in order.
func (c *client) wantQueue(t *testing.T, address string, want ...string) {
	t.Helper()
	got := idsOf(c.drain(address))
	check(t, c.err)
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %d messages, want %d:\n got %.300v\nwant %.300v", address, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}
