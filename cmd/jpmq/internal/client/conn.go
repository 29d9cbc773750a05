// Package client is a small blocking AMQP client on the project's own engine.
//
// The engine runs under one mutex, fed by a reading goroutine, a writing goroutine and
// a timer. So heartbeats go on however long the caller is busy elsewhere, and a broker
// that falls silent ends every wait with an error. No error holds a password.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// largestMessage is above any --max-message-size, with room for the broker's annotations.
const largestMessage = 2 << 30

// A Conn is a connection with one session. Its methods may be called concurrently.
type Conn struct {
	transport net.Conn
	timeout   time.Duration
	running   sync.WaitGroup

	mu       sync.Mutex
	changed  sync.Cond // anything that a caller may wait for
	writable sync.Cond // there is output, or the engine is done
	engine   *amqp.Conn
	timer    *time.Timer
	login    *login
	session  *amqp.Session
	heard    bool // a byte has come
	done     bool
	err      error // why the connection ended, if it failed
}

// Dial connects and logs in, at the first URL that serves.
func Dial(ctx context.Context, cfg Config) (*Conn, error) {
	return dialAny(ctx, cfg, connect, (*Conn).Close)
}

func connect(ctx context.Context, to endpoint, cfg Config) (*Conn, error) {
	transport, err := to.dial(ctx, cfg)
	if err != nil {
		return nil, err
	}
	c := &Conn{transport: transport, timeout: cfg.Timeout, login: to.login()}
	c.changed.L, c.writable.L = &c.mu, &c.mu
	c.engine = amqp.NewConn(amqp.Config{
		Client: true, SASL: true, MaxMessageSize: largestMessage, Window: largestBatch,
		IdleTimeout: cfg.Timeout, HandshakeTimeout: cfg.Timeout, HandshakeTimeoutHint: "--timeout",
	}, time.Now())
	hostname := to.url.Hostname()
	if cfg.VirtualHost != "" {
		hostname = "vhost:" + cfg.VirtualHost
	}
	if err := c.open(ctx, hostname); err != nil {
		c.Close()
		if !c.heard && !to.secure() && ctx.Err() == nil {
			err = fmt.Errorf("%w; if that port takes TLS, the URL needs %ss://", err, to.url.Scheme)
		}
		if cfg.VirtualHost != "" { // RabbitMQ may refuse one by hanging up
			return nil, fmt.Errorf("cannot connect to the virtual host %q of %s: %w", cfg.VirtualHost, to, err)
		}
		return nil, fmt.Errorf("cannot connect to %s: %w", to, err)
	}
	return c, nil
}

func (c *Conn) open(ctx context.Context, hostname string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(c.timeout, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tick()
	})
	c.running.Go(c.read)
	c.running.Go(c.write)
	if err := c.engine.Open(amqp.Open{ContainerID: "jpmq-" + rand.Text(), Hostname: hostname}); err != nil {
		return err
	}
	if err := c.await(ctx, func() bool { return c.session != nil || c.done }); err != nil {
		return err
	}
	return c.err
}

// A Peer is what is known of the other side of a connection.
type Peer struct {
	Product   string // as it calls itself, if it does
	Container string
	Socket    string // its IP address and port
}

// Peer describes the broker.
func (c *Conn) Peer() Peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.engine.Remote()
	value, _ := open.Properties.Get("product")
	product, _ := codec.Text(value)
	return Peer{Product: product, Container: open.ContainerID, Socket: c.transport.RemoteAddr().String()}
}

// Close ends the connection, and tells the broker if it still listens. Whatever has
// to be confirmed is confirmed before this: see [Receiver.Close] and [Stream.Close].
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	c.mu.Lock()
	if c.session != nil {
		c.engine.Close(nil)
		_ = c.await(ctx, func() bool { return c.done }) // the answer is a courtesy
	}
	c.lose(net.ErrClosed)
	c.timer.Stop()
	c.mu.Unlock()
	c.transport.Close()
	c.running.Wait()
}

func (c *Conn) read() {
	buffer := make([]byte, 128<<10)
	for {
		n, err := c.transport.Read(buffer)
		c.mu.Lock()
		c.heard = c.heard || n > 0
		c.engine.Input(buffer[:n], time.Now())
		c.advance()
		if err != nil {
			c.lose(err)
		}
		done := c.done
		c.mu.Unlock()
		if done {
			return
		}
	}
}

func (c *Conn) write() {
	var output []byte
	for {
		c.mu.Lock()
		for c.engine.Buffered() == 0 && !c.done {
			c.writable.Wait()
		}
		output = c.engine.TakeOutput(output[:0])
		c.changed.Broadcast()
		c.mu.Unlock()
		if len(output) == 0 {
			return
		}
		// A failure is left for the reader to find. What the broker said before it
		// hung up, outcomes and its reason, may still be waiting there.
		if _, err := c.transport.Write(output); err != nil {
			return
		}
	}
}

// The methods below need c.mu.

// await blocks until ready, which must hold once the connection has ended.
func (c *Conn) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	c.advance()
	stop := context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.changed.Broadcast()
	})
	defer stop()
	for !ready() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		c.changed.Wait()
	}
	return nil
}

// awaitAnswer is await for something that a healthy broker does at once.
func (c *Conn) awaitAnswer(ctx context.Context, ready func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("the broker did not answer within %v (--timeout)", c.timeout))
	defer cancel()
	return c.await(ctx, ready)
}

func (c *Conn) tick() {
	if next := c.engine.Tick(time.Now()); !next.IsZero() {
		c.timer.Reset(time.Until(next))
	}
	c.advance()
}

func (c *Conn) lose(cause error) {
	if errors.Is(cause, io.EOF) {
		cause = errors.New("the other side hung up")
	} else if failed, ok := errors.AsType[*os.SyscallError](cause); ok {
		cause = failed.Err // without the ports
	}
	c.engine.Lost(cause)
	c.advance()
}

// advance handles the engine's events and wakes whoever they concern.
func (c *Conn) advance() {
	for ev, ok := c.engine.Next(); ok; ev, ok = c.engine.Next() {
		c.handle(&ev)
		c.changed.Broadcast()
	}
	if c.engine.Buffered() > 0 || c.done {
		c.writable.Signal()
	}
}

func (c *Conn) handle(ev *amqp.Event) {
	switch ev.Kind {
	case amqp.EventSASLMechanisms, amqp.EventSASLChallenge, amqp.EventSASLOutcome:
		if err := c.login.step(c.engine, ev); err != nil {
			c.fail(err)
		}
	case amqp.EventOpen:
		c.timer.Reset(0) // the broker's idle timeout is known now
		if refusesToOpen(c.engine) {
			return
		}
		var err error
		if c.session, err = c.engine.Begin(); err != nil {
			c.fail(err)
		}
	case amqp.EventAttach:
		ev.Link.Refuse(amqp.Errorf(amqp.NotAllowed, "this client takes no links"))
	case amqp.EventSessionEnded:
		ev.Session.End(nil)
	case amqp.EventClose:
		c.engine.Close(nil)
	case amqp.EventDone:
		if c.done = true; c.err == nil {
			c.err = endingError(ev)
		}
	default:
		if ev.Link != nil {
			if l, ours := ev.Link.Context.(handler); ours {
				l.handle(ev)
			}
		}
	}
}

// refusesToOpen reports whether the broker has opened only in order to close, with its reason.
func refusesToOpen(engine *amqp.Conn) bool {
	_, refused := engine.Remote().Properties.Get("amqp:connection-establishment-failed")
	return refused
}

func (c *Conn) fail(err error) {
	c.err = err
	c.engine.Lost(err)
}

// endingError says why a link or a connection ended. The broker's descriptions are
// written for people, and stand alone.
func endingError(ev *amqp.Event) error {
	switch {
	case ev.Err == nil:
		return errors.New("the broker hung up without a reason")
	case ev.Err.Condition == amqp.TransportLost:
		return errors.New(ev.Err.Description)
	case ev.Err.Condition == amqp.ConnectionForced:
		return forcedClose(describe(ev.Err))
	case !ev.Remote && ev.Err.Condition == amqp.ResourceLimitExceeded:
		return fmt.Errorf("the broker does not answer: %s", ev.Err.Description)
	}
	return errors.New(describe(ev.Err))
}

func describe(err *amqp.Error) string {
	switch {
	case err == nil:
		return "no reason was given"
	case err.Description == "":
		return string(err.Condition)
	}
	return err.Description
}
