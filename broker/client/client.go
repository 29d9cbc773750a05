// Package client is a small helper for Go programs that use a JPMQ broker. It is built on
// go-amqp, and does nothing that a program could not do with that library alone.
//
//	c, err := client.Dial(ctx, "amqp://one:5672", "amqp://two:5672")
//	if err != nil { ... }
//	defer c.Close()
//	err = c.Transact(ctx, func(tx *client.Tx) error {
//		var order Order
//		if _, err := tx.Dequeue(ctx, client.Query{Queue: "orders", OF: "date ASC"}, &order); err != nil {
//			return err
//		}
//		return tx.Enqueue(ctx, "invoices", invoiceFor(order))
//	})
//
// # Lost connections
//
// A call that finds the connection lost tries the URLs in turn until one answers or its
// context ends, and a waiting dequeue goes on waiting. Nothing that the broker may have
// carried out is repeated: such a call fails with [ErrInDoubt].
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/Azure/go-amqp"
)

// Config says how to connect.
type Config struct {
	// URLs are tried in turn. Each is amqp:// or amqps://, and may hold a user and a password.
	URLs []string
	// Options, if set, are those of each connection, such as its TLS configuration.
	Options *amqp.ConnOptions
	// Credentials, if set, is asked before each connection, so it can give a fresh token as the
	// password. The URLs must then hold no user.
	Credentials func(ctx context.Context) (user, password string, err error)
	// Create lets an unknown name become an untyped queue. Without it, such a name gives [ErrNotFound].
	Create bool
	// Timeout is how long one URL gets to answer, and the broker to let go of a link. The default is 10 s.
	Timeout time.Duration
}

// A Client is a connection that is made again when it is lost. It is safe for concurrent use.
type Client struct {
	cfg     Config
	hosts   []string // of the URLs, for errors, which must not show a password
	closed  context.Context
	close   context.CancelFunc
	current atomic.Pointer[connection]

	dialing chan struct{} // a lock that a context can give up on; it guards next
	next    int           // the URL to try first
}

// A connection sends everything on one link without an address, which the broker routes by
// each message's to field.
type connection struct {
	*amqp.Conn
	session *amqp.Session
	relay   atomic.Pointer[amqp.Sender]
	creates bool // queues, by first use
}

// Dial connects to the first of some URLs that answers.
func Dial(ctx context.Context, urls ...string) (*Client, error) {
	return Config{URLs: urls}.Dial(ctx)
}

// Dial tries each URL once, so that a wrong one shows at the start.
func (cfg Config) Dial(ctx context.Context) (*Client, error) {
	if len(cfg.URLs) == 0 {
		return nil, errors.New("jpmq: no URL to connect to")
	}
	if cfg.Timeout <= 0 {
		cfg.Timeout = 10 * time.Second
	}
	cfg.URLs = slices.Clone(cfg.URLs)
	c := &Client{cfg: cfg, dialing: make(chan struct{}, 1)}
	for i, text := range cfg.URLs {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "amqp" && u.Scheme != "amqps" {
			return nil, fmt.Errorf("jpmq: URL %d is not of the form amqp://HOST:PORT or amqps://HOST:PORT", i+1)
		}
		if u.User != nil && cfg.Credentials != nil {
			return nil, fmt.Errorf("jpmq: URL %d holds a user, and Credentials is set too", i+1)
		}
		c.hosts = append(c.hosts, u.Host)
	}
	if _, err := c.dialEach(ctx); err != nil {
		return nil, err
	}
	c.closed, c.close = context.WithCancel(context.Background())
	return c, nil
}

// Close ends the connection and the calls under way. Unsettled messages return to their queues.
func (c *Client) Close() error {
	c.close()
	c.dialing <- struct{}{}
	defer func() { <-c.dialing }()
	if conn := c.current.Load(); conn.alive() {
		return conn.Close()
	}
	return nil
}

// connect returns a connection that was alive a moment ago.
func (c *Client) connect(ctx context.Context) (*connection, error) {
	if conn := c.current.Load(); conn.alive() && c.closed.Err() == nil {
		return conn, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.closed, cancel)()

	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		conn, err := c.redial(ctx)
		// A limit may still count the connection that was lost.
		if !errors.Is(err, ErrUnavailable) && !errors.Is(err, ErrLimit) {
			return conn, err
		}
		if err := c.wait(ctx, pause, err); err != nil {
			return nil, err
		}
	}
}

const firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second

// wait pauses before another try. If there will be none, it returns why the last one failed.
func (c *Client) wait(ctx context.Context, pause time.Duration, failure error) error {
	select {
	case <-time.After(pause/2 + rand.N(pause/2)):
		return nil
	case <-ctx.Done():
	case <-c.closed.Done():
	}
	if c.closed.Err() != nil {
		return ErrClosed
	}
	return fmt.Errorf("%w: %w", failure, ctx.Err())
}

// redial is dialEach, unless another call has connected meanwhile.
func (c *Client) redial(ctx context.Context) (*connection, error) {
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, ErrUnavailable
	}
	switch conn := c.current.Load(); {
	case c.closed.Err() != nil:
		return nil, ErrClosed
	case conn.alive():
		return conn, nil
	}
	return c.dialEach(ctx)
}

func (c *Client) dialEach(ctx context.Context) (*connection, error) {
	var causes []error
	for range c.cfg.URLs {
		url, host := c.cfg.URLs[c.next], c.hosts[c.next]
		// After a success too: a node that loses its connection may hang, so it is tried last.
		c.next = (c.next + 1) % len(c.cfg.URLs)
		conn, err := c.dial(ctx, url)
		if err == nil {
			c.current.Store(conn)
			return conn, nil
		}
		err = fmt.Errorf("%s: %w", host, explainDial(err))
		if errors.Is(err, ErrUnauthorized) {
			return nil, err
		}
		causes = append(causes, err)
	}
	if i := slices.IndexFunc(causes, func(err error) bool { return errors.Is(err, ErrLimit) }); i >= 0 {
		return nil, causes[i]
	}
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, errors.Join(causes...))
}

func (c *Client) dial(ctx context.Context, url string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	var options amqp.ConnOptions
	if c.cfg.Options != nil {
		options = *c.cfg.Options
	}
	if c.cfg.Credentials != nil {
		user, password, err := c.cfg.Credentials(ctx)
		if err != nil {
			return nil, fmt.Errorf("getting the credentials: %w", err)
		}
		options.SASLType = amqp.SASLTypePlain(cmp.Or(user, "token"), password)
	}
	opened, err := amqp.Dial(ctx, url, &options)
	if err != nil {
		return nil, err
	}
	conn := &connection{Conn: opened, creates: c.cfg.Create}
	conn.session, err = opened.NewSession(ctx, nil)
	if err == nil {
		_, err = conn.sender(ctx)
	}
	if err != nil {
		_ = opened.Close() // err is the one that matters
		return nil, err
	}
	return conn, nil
}

// tidying returns a context for letting go of something, which must happen even after ctx has ended.
func (c *Client) tidying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), c.cfg.Timeout)
}

func (conn *connection) alive() bool {
	select {
	case <-conn.Done():
		return false
	default:
		return true
	}
}

// lost reports whether an error is the end of the connection, and if so makes sure of it.
func (conn *connection) lost(err error) bool {
	_, ofConnection := errors.AsType[*amqp.ConnError](err)
	_, ofSession := errors.AsType[*amqp.SessionError](err)
	if ofConnection || ofSession {
		_ = conn.Close() // it would only repeat err
	}
	return ofConnection || ofSession
}
