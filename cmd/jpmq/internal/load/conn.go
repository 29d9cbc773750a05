package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

const (
	// writeBatch is how much output gathers before it is written.
	writeBatch = 64 << 10
	// A read buffer grows only while reads fill it, so idle connections stay small.
	minRead, maxRead = 1 << 10, 256 << 10
	// poll is how often a waiting connection looks at what other goroutines have done.
	poll = 20 * time.Millisecond
)

// A conn is a connection with one session. It is for one goroutine at a time.
type conn struct {
	socket   net.Conn
	engine   *amqp.Conn
	session  *amqp.Session
	patience time.Duration

	in, out []byte
	links   int       // how many it has ever had
	waiting int       // attaches and detaches that are not yet answered
	heard   time.Time // when the last event came
	alarm   time.Time // if set, no read waits beyond it

	closing, closed bool
}

// A handler is the Context of a link, and gets its messages and outcomes.
type handler func(ev *amqp.Event) error

// connect opens a connection that lasts no longer than ctx.
func (r *run) connect(ctx context.Context) (*conn, error) {
	socket, engine, err := client.DialEngine(ctx, r.Broker)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { socket.Close() })
	session, err := engine.Begin()
	return &conn{socket: socket, engine: engine, session: session, patience: r.Broker.Timeout, in: make([]byte, minRead)}, err
}

// attach asks for a link. The answer has come once c.answered.
func (c *conn) attach(a amqp.Attach, handle handler) (*amqp.Link, error) {
	c.links++
	a.Name, a.SenderSettleMode = "bench-"+strconv.Itoa(c.links), amqp.SendUnsettled
	link, err := c.session.Attach(a)
	if err != nil {
		return nil, err
	}
	link.Context = handle
	c.waiting++
	return link, nil
}

func (c *conn) answered() bool { return c.waiting == 0 }

// queueCapability keeps Artemis from taking an address for a topic.
var queueCapability = []codec.Symbol{"queue"}

func (c *conn) detach(link *amqp.Link) error {
	link.Close(nil)
	c.waiting++
	return c.until(c.answered)
}

// close returns once the broker has seen all that was sent.
func (c *conn) close() error {
	defer c.socket.Close()
	c.closing = true
	c.engine.Close(nil)
	return c.until(func() bool { return c.closed })
}

// until handles input until done, which may send, returns true.
func (c *conn) until(done func() bool) error {
	since := time.Now()
	for {
		if err := c.handleEvents(); err != nil {
			return err
		}
		finished := done()
		if err := c.flush(); err != nil || finished {
			return err
		}
		if time.Since(since) > c.patience && time.Since(c.heard) > c.patience {
			return stall(c.patience)
		}
		if err := c.read(); err != nil {
			return err
		}
	}
}

func (c *conn) flush() error {
	now := time.Now()
	c.engine.Tick(now)
	if c.engine.Buffered() == 0 {
		return nil
	}
	c.out = c.engine.TakeOutput(c.out[:0])
	_ = c.socket.SetWriteDeadline(now.Add(c.patience)) // if this fails, so does the write
	_, err := c.socket.Write(c.out)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return stall(c.patience)
	}
	return err
}

func (c *conn) read() error {
	deadline := time.Now().Add(poll)
	if !c.alarm.IsZero() && c.alarm.Before(deadline) {
		deadline = c.alarm
	}
	_ = c.socket.SetReadDeadline(deadline) // if this fails, so does the read
	n, err := c.socket.Read(c.in)
	if n > 0 {
		c.engine.Input(c.in[:n], time.Now())
		if n == len(c.in) && n < maxRead {
			c.in = make([]byte, 4*n)
		}
		return nil
	}
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return fmt.Errorf("the connection was lost: %w", err)
}

func (c *conn) handleEvents() error {
	ev, ok := c.engine.Next()
	if ok {
		c.heard = time.Now()
	}
	for ; ok; ev, ok = c.engine.Next() {
		switch ev.Kind {
		case amqp.EventMessage, amqp.EventDisposition:
			if err := ev.Link.Context.(handler)(&ev); err != nil {
				return err
			}
		case amqp.EventAttached, amqp.EventDetachAnswered:
			c.waiting--
		case amqp.EventLinkEnded, amqp.EventSessionEnded, amqp.EventClose, amqp.EventDone:
			if ev.Err != nil {
				return fmt.Errorf("the broker said %q", ev.Err.Error())
			}
			if !c.closing {
				return errors.New("the broker ended a link, and gave no reason")
			}
			c.closed = ev.Kind == amqp.EventDone
		}
	}
	return nil
}
