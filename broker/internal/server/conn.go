package server

import (
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A conn is one client connection. It has a goroutine that reads and one that
// writes (transport.go), and either may serve it: handle events, run what the
// core has posted, and feed the outgoing links.
//
// Lock order: serving, mu, the core's lock, then the budget's, the spool's or the mailbox's.
//
//  1. Only the holder of serving handles events, so they are handled in order.
//  2. mu is not held while waiting for the budget or the core, or evaluating a message, so heartbeats go on.
//  3. A callback of the core never takes serving or mu. It posts a task to the mailbox.
//  4. What a client did reaches the core in the order of its frames: whatever is not
//     batched in arrivals or settlements flushes them first.
//  5. Links are fed only while the output is below outputTarget and the socket takes it.
type conn struct {
	server *Server
	core   *core.Core
	log    *zap.Logger
	transport
	mailbox

	// serving is held by whoever serves the connection, and guards all below.
	serving sync.Mutex
	// mu guards the engine. Whoever serves holds it too, except in withoutEngine, when
	// the writer can use it to keep the heartbeat going.
	mu         sync.Mutex
	engine     *amqp.Conn
	stalled    bool // the writer is blocked on the socket
	readPaused bool // we are not reading, so the client's silence is not its fault

	peer     auth.Peer
	failover []*url.URL
	exchange *auth.Exchange
	user     *auth.Principal
	client   access.Client
	inCore   *core.Connection
	admitted bool // within the connection limit; under server.mu after the handshake
	claimed  bool // its container id; under server.mu
	opened   time.Time

	usage       *usage      // its user's
	counted     bool        // in that; under server.mu
	tokenExpiry *time.Timer // under server.mu

	dismissed atomic.Bool // by an operator, or with its user or token

	// The event and the message being handled. They are here to spare an allocation for each.
	event   amqp.Event
	message message.Message

	// What arrived since the last flush, so that the core's lock is taken once for many frames.
	arrivals      []arrival
	arrivedWeight int
	lastArrivals  int // how many the flush before had: the best guess for the next
	settlements   []core.Settlement
	unanswered    []answer
	endings       endings

	account       account
	outLinks      map[uint64]*outLink
	ready         []*outLink // those that may have something to send, in turn
	streams       map[*amqp.Session]*outStream
	lastLink      uint64
	deliveryBytes int // in the engine's output
	stagedBytes   int // there too: the answers to sends in transactions

	declared map[string]*txn // by the coordinator, by id
	named    map[string]*txn // over $txn, by name
	lastTxn  uint64
	commits  int // that have yet to be answered

	done bool
}

// A mailbox carries work from the core's callbacks, which must not block, to the connection.
type mailbox struct {
	mailboxMu sync.Mutex
	tasks     []func()
	wakeup    chan struct{} // for the writer
}

func (m *mailbox) post(f func()) {
	m.mailboxMu.Lock()
	m.tasks = append(m.tasks, f)
	m.mailboxMu.Unlock()
	m.wakeWriter()
}

func (m *mailbox) wakeWriter() {
	select {
	case m.wakeup <- struct{}{}:
	default:
	}
}

func (m *mailbox) takeTasks() (tasks []func()) {
	m.mailboxMu.Lock()
	defer m.mailboxMu.Unlock()
	tasks, m.tasks = m.tasks, nil
	return tasks
}

// withoutEngine runs f, which may take long, with mu released. f must not touch the engine.
func (c *conn) withoutEngine(f func()) {
	c.readPaused = true
	c.mu.Unlock()
	f()
	c.mu.Lock()
	c.readPaused = false
}

// serve does all that can be done now. The caller holds serving and mu.
func (c *conn) serve() {
	c.handleEvents()
	for _, task := range c.takeTasks() {
		task()
	}
	c.handleEvents()
	c.pump()
	c.applyBackpressure()
	c.handleEvents()
	if len(c.ready) > 0 && !c.congested() {
		c.wakeWriter()
	}
}

func (c *conn) handleEvents() {
	ev := &c.event
	for {
		var ok bool
		*ev, ok = c.engine.Next()
		if !ok {
			break
		}
		if ev.Kind != amqp.EventLinkEnded && ev.Kind != amqp.EventDropped {
			c.finishEndings()
		}
		switch ev.Kind {
		case amqp.EventMessage:
			ev.Link.Context.(*inLink).receive(ev)
		case amqp.EventPiece:
			ev.Link.Context.(*inLink).addPiece(ev.Payload)
		case amqp.EventAborted:
			ev.Link.Context.(*inLink).aborted()
		case amqp.EventDropped:
			c.doom(ev.State.TxnID, errSendDropped)
		case amqp.EventLateOutcome:
			c.doom(ev.State.TxnID, errLateOutcome)
		case amqp.EventDisposition:
			ev.Delivery.Context.(*held).dispose(ev)
		case amqp.EventFlow:
			if l, ok := ev.Link.Context.(*outLink); ok {
				l.flow(ev.Properties)
			}
		case amqp.EventSASLInit, amqp.EventSASLResponse, amqp.EventOpen, amqp.EventAttach,
			amqp.EventLinkEnded, amqp.EventSessionEnded, amqp.EventClose, amqp.EventDone:
			c.flush()
			c.handleLifecycle(ev)
		}
	}
	c.message = message.Message{} // or an idle connection would pin its last one
	c.finishEndings()
	c.flush()
}

func (c *conn) handleLifecycle(ev *amqp.Event) {
	switch ev.Kind {
	case amqp.EventSASLInit, amqp.EventSASLResponse:
		c.authenticate(ev)
	case amqp.EventOpen:
		c.open()
	case amqp.EventAttach:
		c.attach(ev.Link)
	case amqp.EventLinkEnded:
		c.linkEnded(ev)
	case amqp.EventSessionEnded:
		session := ev.Session
		c.afterSync(func() { session.End(nil) })
	case amqp.EventClose:
		c.afterSync(func() {
			c.server.release(c)
			c.engine.Close(nil)
		})
	case amqp.EventDone:
		c.finish(ev)
	}
}

// afterSync runs f once all that the client has done so far is on disk.
func (c *conn) afterSync(f func()) {
	c.flush()
	c.core.Barrier(c.whenSynced(f))
}

// whenSynced returns a callback for the core that runs f on the connection.
func (c *conn) whenSynced(f func()) func(error) {
	return func(err error) { c.post(func() { c.synced(err, f) }) }
}

// synced runs f unless the store has stopped. Then nobody knows what is on disk,
// so the client gets no answer that it could rely on, only a close.
func (c *conn) synced(err error, f func()) {
	if err != nil && fault.CodeOf(err) == fault.Internal {
		c.engine.Close(storeStopped(err))
		return
	}
	f()
}

// flush hands what has arrived to the core. Outcomes go first, so that each takes
// effect before the frames that followed it.
func (c *conn) flush() {
	if len(c.settlements) > 0 {
		var done func(error)
		if answers := c.unanswered; len(answers) > 0 {
			done = c.whenSynced(func() {
				for _, a := range answers {
					a.delivery.Settle(a.state)
				}
			})
		}
		c.withoutEngine(func() { c.core.Settle(c.settlements, done) })
		clear(c.settlements)
		c.settlements, c.unanswered = c.settlements[:0], nil
	}
	if len(c.arrivals) > 0 {
		c.publish(c.arrivals)
		c.arrivals, c.arrivedWeight, c.lastArrivals = nil, 0, len(c.arrivals)
	}
}

func (c *conn) finish(ev *amqp.Event) {
	c.done = true
	c.server.release(c)
	setTimeout(closeTimeout, c.socket.SetWriteDeadline)
	c.wakeWriter()
	switch {
	case ev.Orderly || c.sentAway():
		c.log.Debug("connection closed")
	case ev.Err.Condition == amqp.TransportLost && c.engine.Remote() == nil: // a port check, most likely
		c.log.Debug("connection dropped before it opened")
	default:
		c.log.Info("connection ended", zap.String("reason", clip(ev.Err.Error())), zap.Bool("by_client", ev.Remote))
	}
}
