package shovel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

const (
	shortestPause = 50 * time.Millisecond
	longestPause  = 5 * time.Second
)

// A backoff spaces out attempts. The zero value is due.
type backoff struct {
	pause time.Duration
	until time.Time
}

func (b *backoff) failed() {
	b.pause = min(max(2*b.pause, shortestPause), longestPause)
	b.until = time.Now().Add(b.pause)
}

func (b *backoff) due() bool { return !time.Now().Before(b.until) }

// A connection carries one link.
type connection struct {
	conn    *client.Conn
	stream  *client.Stream
	peer    client.Peer
	dialect dialect
	node    node
}

// A link stays attached to one endpoint, and connects again when its connection is lost.
type link struct {
	*connection // nil while the link is down
	*shared
	endpoint Endpoint
	name     string // for people: "source", "target" or "reject address"
	role     amqp.Role

	redial   backoff
	dialing  chan dialResult // not nil while an attempt is under way
	fault    error           // why the link is down
	reported []string        // the faults of this outage that the user was told
}

type dialResult struct {
	*connection
	err error
}

func (l *link) dial(ctx context.Context) (*connection, error) {
	conn, err := client.Dial(ctx, l.endpoint.Broker)
	if err != nil {
		return nil, err
	}
	c := &connection{conn: conn, peer: conn.Peer()}
	c.dialect = dialect(c.peer.Product)
	if err := l.attach(ctx, c); err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot use %s: %w", l.endpoint, err)
	}
	return c, nil
}

func (l *link) attach(ctx context.Context, c *connection) (err error) {
	request := c.dialect.attach(l.role, l.endpoint.Address, l.Create && l.role == amqp.Sender)
	c.stream, err = c.conn.Stream(ctx, request, l.wake)
	if err != nil {
		return err
	}
	answer := c.stream.Remote()
	c.node = c.dialect.describe(l.endpoint.Address, answer)
	switch {
	case l.role == amqp.Sender:
		return nil
	case answer.SenderSettleMode == amqp.SendSettled:
		return errors.New("it would remove each message as it sends it, so some could be lost")
	case c.node.stream:
		return errors.New("it is a stream, which keeps what has been read, so a shovel cannot tell what it has moved already; " +
			"copy it to a queue with RabbitMQ's own shovel, and move that")
	}
	return nil
}

// open makes the first connection. A broker that answers and refuses will not change its
// mind, so only one that cannot be reached, or has no leader, is tried again.
func (l *link) open(ctx context.Context) error {
	patience := l.GiveUp
	if patience == 0 && !l.Follow {
		patience = l.endpoint.Broker.Timeout
	}
	for start := time.Now(); ; {
		c, err := l.dial(ctx)
		if err == nil {
			l.connection, l.redial, l.fault, l.reported = c, backoff{}, nil, nil
			return nil
		}
		l.redial.failed()
		if !errors.Is(err, client.ErrUnreachable) || patience > 0 && l.redial.until.Sub(start) > patience {
			return fmt.Errorf("%s: %w", l.name, err)
		}
		l.reportFault(err)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(l.redial.pause):
		}
	}
}

// reconnect works towards a new connection if the link is down. It does not block.
func (l *link) reconnect(ctx context.Context) {
	if l.connection == nil && l.dialing == nil && l.redial.due() && ctx.Err() == nil {
		result := make(chan dialResult, 1)
		l.dialing = result
		l.background.Go(func() {
			c, err := l.dial(ctx)
			result <- dialResult{c, err}
			l.wakeUp()
		})
	}
	select {
	case result := <-l.dialing:
		l.connection, l.dialing = result.connection, nil
		if result.err == nil {
			l.fault, l.reported = nil, nil
			l.notef("%s: connected again", l.name)
		} else if ctx.Err() == nil {
			l.redial.failed()
			l.reportFault(result.err)
		}
	default:
	}
}

// disconnect gives up the present connection, and lets [link.reconnect] make another.
func (l *link) disconnect(cause error) {
	l.background.Go(l.conn.Close)
	l.connection = nil
	l.redial.failed()
	l.reportFault(cause)
}

// reportFault tells the user of each fault once in an outage.
func (l *link) reportFault(fault error) {
	if !slices.Contains(l.reported, fault.Error()) {
		l.reported = append(l.reported, fault.Error())
		l.notef("%s: %v; trying again", l.name, fault)
	}
	l.fault = fault
}

// close ends the link for good. The context of [link.reconnect] must have ended.
func (l *link) close() {
	if l.dialing != nil {
		l.connection = (<-l.dialing).connection
	}
	if l.connection != nil {
		l.background.Go(l.conn.Close)
	}
}

// sameBroker reports whether two links that are up lead to one set of names.
func (l *link) sameBroker(other *link) bool {
	// Only JPMQ's container ids are unique. They also see through a second listener.
	if l.dialect == jpmq {
		return l.peer.Container == other.peer.Container
	}
	ours, theirs := l.endpoint.Broker, other.endpoint.Broker
	if l.dialect == rabbitMQ && cmp.Or(ours.VirtualHost, "/") != cmp.Or(theirs.VirtualHost, "/") {
		return false
	}
	// Behind a proxy, each path may lead to a broker of its own.
	return l.peer.Socket == other.peer.Socket && ours.WebSocketPath == theirs.WebSocketPath
}

// sameNode reports whether two links that are up lead to one queue or topic.
func (l *link) sameNode(other *link) bool {
	sameID := l.node.id != 0 && l.node.id == other.node.id
	return l.sameBroker(other) && (sameID || l.node.name == other.node.name)
}
