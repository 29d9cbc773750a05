package interop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// A trial is one case, run with one client against one broker. Its methods, and those of what they
// return, end the test on an error unless their names start with "try".
type trial struct {
	*testing.T
	client *client
	broker *broker
}

// with returns the same trial for another client.
func (t trial) with(c *client) trial {
	t.client = c
	return t
}

var names atomic.Int64

// unique returns a name for a queue, topic or client id that no other trial has.
func unique() string { return fmt.Sprint(testQueues, names.Add(1)) }

// A handle stands for an object inside a driver.
type handle struct {
	t      trial
	driver driver
	id     int
}

func (h handle) try(r request) (reply, handle, error) {
	h.t.Helper()
	r.On = h.id
	answer, err := h.driver.do(r)
	if err != nil {
		h.t.Fatalf("%s driver: %s: %v", h.t.client.title, r.Op, err)
	}
	if answer.Error != "" {
		err = fmt.Errorf("%s: %s: %w", h.t.client.title, r.Op, errors.New(answer.Error))
	}
	return answer, handle{h.t, h.driver, answer.Handle}, err
}

func (h handle) do(r request) (reply, handle) {
	h.t.Helper()
	answer, made, err := h.try(r)
	h.t.check(err)
	return answer, made
}

func (t trial) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks that the client's user gets to see each of the parts.
func (t trial) wantError(err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want it to contain %q", err, part)
		}
	}
}

type connection struct {
	handle
	closed bool
}

// connect opens a connection, which closes with the test at the latest.
func (t trial) connect() *connection {
	t.Helper()
	return t.dial(dial{})
}

func (t trial) dial(to dial) *connection {
	t.Helper()
	c, err := t.tryDial(to)
	t.check(err)
	return c
}

func (t trial) tryDial(to dial) (*connection, error) {
	t.Helper()
	return t.tryConnect(request{dial: to})
}

func (t trial) tryConnect(to request) (*connection, error) {
	t.Helper()
	to.Op = "connect"
	to.Scheme, to.Host = cmp.Or(to.Scheme, "amqp"), "127.0.0.1"
	to.Port = t.broker.ports[to.Scheme]
	if to.Scheme == "amqps" || to.Scheme == "wss" {
		to.Host, to.CA = "localhost", pki.ca.cert
	}
	d, err := t.client.driver()
	t.check(err)
	_, h, err := handle{t: t, driver: d}.try(to)
	if err != nil {
		return nil, err
	}
	c := &connection{handle: h}
	t.Cleanup(func() {
		if !c.closed && !t.Failed() {
			c.close()
		}
	})
	return c, nil
}

// op runs a step that takes no arguments.
func (h handle) op(name string) {
	h.t.Helper()
	h.do(request{Op: name})
}

// close returns once the broker has acted on all that the connection did.
func (c *connection) close() {
	c.t.Helper()
	c.closed = true
	c.op("close")
}

type sender struct{ handle }

func (c *connection) sender(address string) sender {
	c.t.Helper()
	return c.senderTo(attach{Address: address})
}

func (c *connection) senderTo(a attach) sender {
	c.t.Helper()
	_, h := c.do(request{Op: "sender", attach: a})
	return sender{h}
}

func (s sender) send(messages ...message) {
	s.t.Helper()
	for _, m := range messages {
		s.t.check(s.trySend(m))
	}
}

func (s sender) trySend(m message) error {
	s.t.Helper()
	_, _, err := s.try(request{Op: "send", Message: &m})
	return err
}

type receiver struct {
	handle
	address string
}

func (c *connection) receiver(address string) receiver {
	c.t.Helper()
	return c.receiverFrom(attach{Address: address})
}

func (c *connection) receiverFrom(a attach) receiver {
	c.t.Helper()
	answer, h := c.do(request{Op: "receiver", attach: a})
	return receiver{h, answer.Address}
}

func (c *connection) tryReceiver(a attach) error {
	c.t.Helper()
	_, _, err := c.try(request{Op: "receiver", attach: a})
	return err
}

type delivery struct {
	handle
	message
}

func (r receiver) receive() delivery {
	r.t.Helper()
	answer, h := r.do(request{Op: "receive"})
	return delivery{h, answer.Message}
}

// hold receives the next message, which must have this label, and leaves it unsettled.
func (r receiver) hold(label string) delivery {
	r.t.Helper()
	d := r.receive()
	if got := d.label(); got != label {
		r.t.Fatalf("%s received %q, want %q", r.t.client.title, got, label)
	}
	return d
}

// take receives and accepts messages, which must have these labels.
func (r receiver) take(labels ...string) {
	r.t.Helper()
	for _, label := range labels {
		r.hold(label).settle(accepted)
	}
}

// wantNothing checks that no message is waiting for the receiver.
func (r receiver) wantNothing() {
	r.t.Helper()
	if answer, _ := r.do(request{Op: "drain"}); !answer.Empty {
		r.t.Fatalf("%s received a message, want none", r.t.client.title)
	}
}

func (d delivery) settle(o outcome) {
	d.t.Helper()
	d.do(request{Op: "settle", Outcome: o})
}

func (d delivery) wantCount(want int) delivery {
	d.t.Helper()
	if d.DeliveryCount != want {
		d.t.Errorf("%q has delivery-count %d, want %d", d.label(), d.DeliveryCount, want)
	}
	return d
}

// label tells a case's messages apart: it is an order's id, or else the body's text.
func (m message) label() string { return cmp.Or(m.Body.field("id").Text, m.Body.Text) }

func text(label string) message { return message{Body: str(label)} }

func texts(labels ...string) []message {
	var messages []message
	for _, label := range labels {
		messages = append(messages, text(label))
	}
	return messages
}

func (m message) withProperty(name string, v value) message {
	m.Properties = map[string]value{name: v}
	return m
}

// wantWaiting empties a queue, which must hold exactly these messages. It reads up to a marker that
// ranks last, so it never has to guess how long to wait.
func (t trial) wantWaiting(queue string, labels ...string) {
	t.Helper()
	c := t.with(goAMQP).connect()
	defer c.close()
	c.sender(queue).send(order("marker", 0, 0).withProperty("jpmq_priority", scalar("double", -1e9)))
	var got []string
	for r := c.receiver(queue); ; {
		d := r.receive()
		d.settle(accepted)
		if d.label() == "marker" {
			break
		}
		got = append(got, d.label())
	}
	if !slices.Equal(got, labels) {
		t.Errorf("the queue held %q, want %q", got, labels)
	}
}
