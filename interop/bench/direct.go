//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// A directConn is an AMQP connection that its caller's goroutine reads and writes, as pgx
// does PostgreSQL's. It sends together the frames that need no answer between them.
// go-amqp hands each frame through three goroutines and writes it alone, which takes more
// CPU than the broker does. After the rig's first error its methods do nothing.
type directConn struct {
	*rig
	socket  net.Conn
	engine  *amqp.Conn
	session *amqp.Session
	links   int
	in, out []byte
}

func (r *rig) dialDirect() *directConn {
	c := &directConn{rig: r, engine: amqp.NewConn(amqp.Config{Client: true}, time.Now()), in: make([]byte, 64*kib)}
	var err error
	c.socket, err = new(net.Dialer).DialContext(r.ctx, "tcp", r.site.Address())
	if err == nil {
		context.AfterFunc(r.ctx, func() { c.socket.Close() })
		err = c.engine.Open(amqp.Open{ContainerID: c.socket.LocalAddr().String()})
	}
	r.ok(err)
	c.await(amqp.EventOpen)
	if r.ok(nil) {
		c.session, err = c.engine.Begin()
		r.ok(err)
	}
	return c
}

// await returns the next event of a kind, and passes over others.
func (c *directConn) await(kind amqp.EventKind) amqp.Event {
	for c.ok(nil) {
		switch ev, ok := c.engine.Next(); {
		case !ok:
			c.ok(c.exchange())
		case ev.Err != nil:
			c.ok(ev.Err)
		case ev.Kind == kind:
			return ev
		}
	}
	return amqp.Event{}
}

// exchange writes all that is waiting, and reads once.
func (c *directConn) exchange() error {
	if c.engine.Buffered() > 0 {
		c.out = c.engine.TakeOutput(c.out)
		if _, err := c.socket.Write(c.out); err != nil {
			return err
		}
	}
	n, err := c.socket.Read(c.in)
	c.engine.Input(c.in[:n], time.Now())
	return err
}

func (c *directConn) attach(a amqp.Attach) *amqp.Link {
	if !c.ok(nil) {
		return nil
	}
	c.links++
	a.Name, a.SenderSettleMode = strconv.Itoa(c.links), amqp.SendUnsettled
	link, err := c.session.Attach(a)
	c.ok(err)
	return link
}

func (c *directConn) sender(address string) *amqp.Link {
	link := c.attach(amqp.Attach{Role: amqp.Sender, Source: &amqp.Source{}, Target: &amqp.Target{Address: address}})
	c.await(amqp.EventFlow)
	return link
}

// send sends jobs, with up to 1,000 of them unconfirmed, and wants each accepted.
func (c *directConn) send(link *amqp.Link, jobs []job) {
	const window = 1000
	var payload []byte
	for sent, confirmed := 0, 0; confirmed < len(jobs) && c.ok(nil); {
		var err error
		switch {
		case sent < len(jobs) && sent-confirmed < window && link.Credit() > 0:
			payload, err = jobs[sent].appendMessage(payload[:0])
			if err == nil {
				_, err = link.Send([]byte(strconv.Itoa(sent)), payload, false, amqp.State{})
			}
			sent++
		case sent == confirmed: // there is no credit
			c.await(amqp.EventFlow)
		default:
			if state := c.await(amqp.EventDisposition).State; state.Kind != amqp.StateAccepted {
				err = fmt.Errorf("a send was %v: %w", state.Kind, state.Error)
			}
			confirmed++
		}
		c.ok(err)
	}
}

func (j job) appendMessage(dst []byte) ([]byte, error) {
	body := codec.Map{{Key: "id", Value: j.id}, {Key: "due", Value: j.due}, {Key: "x", Value: j.x}, {Key: "y", Value: j.y}, {Key: "pay", Value: j.pay}}
	return (&message.Builder{Value: body}).Append(dst)
}

// takeOne is client.takeOne in two round trips: the attach with a credit, and the accept with the detach.
func (c *directConn) takeOne(address, sp, of string) (id int64) {
	a := amqp.Attach{Role: amqp.Receiver, Source: &amqp.Source{Address: address}, Target: &amqp.Target{}}
	for key, text := range map[codec.Symbol]string{"jpmq:sp": sp, "jpmq:of": of} {
		if text != "" {
			a.Properties = append(a.Properties, codec.Pair{Key: key, Value: text})
		}
	}
	link := c.attach(a)
	if !c.ok(nil) {
		return -1
	}
	link.SetCredit(1)
	ev := c.await(amqp.EventMessage)
	id, err := idOfJob(ev.Payload)
	if !c.ok(err) {
		return -1
	}
	ev.Delivery.Settle(amqp.Accepted())
	link.Close(nil)
	c.await(amqp.EventDetachAnswered)
	return id
}

func idOfJob(payload []byte) (int64, error) {
	var m message.Message
	if err := m.Parse(payload); err != nil {
		return 0, err
	}
	field, _ := m.Body().Value().Get("id")
	if id, ok := field.Int(); ok {
		return id, nil
	}
	return 0, errors.New("a job has no id")
}
