package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jpmq/jpmq/amqp"
)

// DialEngine connects and logs in as [Dial] does, but starts no goroutine. The
// caller gets an engine that both sides have opened, and moves its bytes itself.
func DialEngine(ctx context.Context, cfg Config) (net.Conn, *amqp.Conn, error) {
	c, err := dialAny(ctx, cfg, connectEngine, func(c engineConn) { c.transport.Close() })
	return c.transport, c.engine, err
}

type engineConn struct {
	transport net.Conn
	engine    *amqp.Conn
}

func connectEngine(ctx context.Context, to endpoint, cfg Config) (engineConn, error) {
	if to.webSocket() { // a read that times out would close it
		return engineConn{}, errors.New("this command needs an amqp:// or amqps:// URL")
	}
	transport, err := to.dial(ctx, cfg)
	if err != nil {
		return engineConn{}, err
	}
	defer context.AfterFunc(ctx, func() { transport.Close() })()
	engine := amqp.NewConn(amqp.Config{Client: true, SASL: true, HandshakeTimeout: cfg.Timeout}, time.Now())
	if err := to.handshake(transport, engine, cfg.Timeout); err != nil {
		transport.Close()
		return engineConn{}, fmt.Errorf("cannot connect to %s: %w", to, err)
	}
	return engineConn{transport, engine}, nil
}

func (e endpoint) handshake(transport net.Conn, engine *amqp.Conn, timeout time.Duration) error {
	if err := engine.Open(amqp.Open{ContainerID: "jpmq-" + rand.Text(), Hostname: e.url.Hostname()}); err != nil {
		return err
	}
	if err := transport.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	l := e.login()
	buffer := make([]byte, 1<<10)
	for {
		for ev, ok := engine.Next(); ok; ev, ok = engine.Next() {
			switch ev.Kind {
			case amqp.EventSASLMechanisms, amqp.EventSASLChallenge, amqp.EventSASLOutcome:
				if err := l.step(engine, &ev); err != nil {
					return err
				}
			case amqp.EventOpen:
				if !refusesToOpen(engine) {
					return transport.SetDeadline(time.Time{})
				}
			case amqp.EventClose:
				engine.Close(nil)
			case amqp.EventDone:
				return endingError(&ev)
			}
		}
		if _, err := transport.Write(engine.TakeOutput(nil)); err != nil {
			return err
		}
		n, err := transport.Read(buffer)
		if err != nil {
			return err
		}
		engine.Input(buffer[:n], time.Now())
	}
}
