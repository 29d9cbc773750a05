//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/Azure/go-amqp"
)

// A client is one AMQP connection, which ends with its rig. After the rig's first
// error its methods do nothing, and the links that they return are nil.
type client struct {
	*rig
	socket  *gatedSocket
	session *amqp.Session
}

// A gatedSocket can stop reading or writing, as the socket of a stuck program does.
type gatedSocket struct {
	net.Conn
	done        <-chan struct{}
	stopReading atomic.Bool
	writeLimit  atomic.Int64 // 0 is none
	written     int64
	stalled     chan struct{} // closed at the limit
}

func (s *gatedSocket) Read(p []byte) (int, error) {
	if s.stopReading.Load() {
		<-s.done
		return 0, net.ErrClosed
	}
	return s.Conn.Read(p)
}

func (s *gatedSocket) Write(p []byte) (int, error) {
	if limit := s.writeLimit.Load(); limit > 0 && s.written >= limit {
		s.writeLimit.Store(0)
		close(s.stalled)
		<-s.done
		return 0, net.ErrClosed
	}
	s.written += int64(len(p))
	return s.Conn.Write(p)
}

func (r *rig) dial() *client {
	c := &client{rig: r, socket: &gatedSocket{done: r.ctx.Done(), stalled: make(chan struct{})}}
	socket, err := new(net.Dialer).DialContext(r.ctx, "tcp", r.site.Address())
	if err == nil {
		context.AfterFunc(r.ctx, func() { socket.Close() })
	}
	if !r.ok(err) {
		return c
	}
	c.socket.Conn = socket
	conn, err := amqp.NewConn(r.ctx, c.socket, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
	if r.ok(err) {
		c.session, err = conn.NewSession(r.ctx, nil)
		r.ok(err)
	}
	return c
}

func (c *client) sender(address string) *amqp.Sender {
	if !c.ok(nil) {
		return nil
	}
	s, err := c.session.NewSender(c.ctx, address, nil)
	c.ok(err)
	return s
}

// attach returns a receiver with no credit, or the broker's refusal. Its SP and OF may be empty.
func (c *client) attach(address, sp, of string) (*amqp.Receiver, error) {
	if !c.ok(nil) {
		return nil, c.ctx.Err()
	}
	properties := map[string]any{}
	for key, text := range map[string]string{"jpmq:sp": sp, "jpmq:of": of} {
		if text != "" {
			properties[key] = text
		}
	}
	return c.session.NewReceiver(c.ctx, address, &amqp.ReceiverOptions{Credit: -1, Properties: properties})
}

func (c *client) receiver(address, sp, of string, credit int) *amqp.Receiver {
	l, err := c.attach(address, sp, of)
	if c.ok(err) && credit > 0 {
		c.ok(l.IssueCredit(uint32(credit)))
	}
	return l
}

func (c *client) detach(l *amqp.Receiver) {
	if c.ok(nil) {
		c.ok(l.Close(c.ctx))
	}
}

// awaitView attaches with an SP and an OF, and returns once the broker has built their
// view, or has refused to for lack of memory. Some waiting message must pass the SP: its
// arrival is the sign, and it goes back. A drain would not do, since go-amqp sends that
// with no credit, and so is answered at once.
func (c *client) awaitView(address, sp, of string) {
	var first *amqp.Message
	l, err := c.attach(address, sp, of)
	if err == nil {
		err = l.IssueCredit(1)
	}
	if err == nil {
		first, err = l.Receive(c.ctx, nil)
	}
	if err == nil {
		err = l.ReleaseMessage(c.ctx, first)
	}
	var refusal *amqp.Error
	if !errors.As(err, &refusal) || refusal.Condition != amqp.ErrCondResourceLimitExceeded {
		c.ok(err)
	}
}

// unshared returns a number of an order that needs a view of its own for each i. Constants
// outside an aggregate would share one index.
func unshared(i int) string { return fmt.Sprintf("SUM(lines.amount + %d)", i) }

// send sends count copies of a message, with up to window of them unconfirmed, and wants each accepted.
func (c *client) send(l *amqp.Sender, m *amqp.Message, count, window int) {
	c.sendEach(l, func(int) *amqp.Message { return m }, count, window)
}

// sendEach is send for messages that differ.
func (c *client) sendEach(l *amqp.Sender, message func(i int) *amqp.Message, count, window int) {
	var unconfirmed []amqp.SendReceipt
	for sent := 0; c.ok(nil) && (sent < count || len(unconfirmed) > 0); {
		if sent < count && len(unconfirmed) < window {
			receipt, err := l.SendWithReceipt(c.ctx, message(sent), nil)
			c.ok(err)
			unconfirmed = append(unconfirmed, receipt)
			sent++
			continue
		}
		state, err := unconfirmed[0].Wait(c.ctx)
		unconfirmed = unconfirmed[1:]
		if rejected, is := state.(*amqp.StateRejected); is {
			err = fmt.Errorf("a send to %s was rejected: %w", l.Address(), rejected.Error)
		}
		c.ok(err)
	}
}

// together runs count tasks at once, and waits for them.
func together(count int, task func(i int)) {
	var tasks sync.WaitGroup
	for i := range count {
		tasks.Go(func() { task(i) })
	}
	tasks.Wait()
}

func ofSize(bytes int) *amqp.Message { return amqp.NewMessage(make([]byte, bytes)) }

func ofText(text string) *amqp.Message { return &amqp.Message{Value: text} }
