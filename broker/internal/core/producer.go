package core

import (
	"sync/atomic"
	"time"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Producer is a link's way into one queue or topic.
type Producer struct {
	conn       *Connection
	node       *node
	typ        string
	routingKey string
	wake       func()
	err        atomic.Pointer[error]

	reportsUnrouted bool
}

// OpenProducer finds or creates the node at an address. wake is called if the
// producer is ended from the core's side.
func (conn *Connection) OpenProducer(a Address, wake func()) (*Producer, error) {
	return conn.openProducer(a, wake, false)
}

// OpenExisting is OpenProducer for an operator, who creates nothing by naming it.
func (conn *Connection) OpenExisting(a Address) (*Producer, error) {
	return conn.openProducer(a, func() {}, true)
}

// OpenSubscription is OpenExisting for replaying dead letters to one subscription.
func (conn *Connection) OpenSubscription(topic string, id uint64) (*Producer, error) {
	if err := conn.client.Check(auth.Send, topic); err != nil {
		return nil, err
	}
	c := conn.core
	c.lock()
	defer c.unlock()
	q := c.directory.queues[id]
	if q == nil || q.sub == nil || q.node.name != topic {
		return nil, fault.Errorf(fault.NotFound, "the subscription of %s in which it died is gone; name a target", source.Quote(topic))
	}
	return &Producer{conn: conn, node: q.node}, nil
}

func (conn *Connection) openProducer(a Address, wake func(), mustExist bool) (*Producer, error) {
	if err := conn.client.CheckUse(auth.Send, a.Name); err != nil {
		return nil, err
	}
	c := conn.core
	p := &Producer{conn: conn, typ: a.Type, routingKey: a.RoutingKey, wake: wake, reportsUnrouted: a.ReportsUnrouted}
	if err := c.space.withRoom(func() error { return p.open(a, mustExist) }); err != nil {
		return nil, concealedError{c.Disclose(conn.client, err), err}
	}
	return p, nil
}

func (p *Producer) open(a Address, mustExist bool) error {
	c := p.conn.core
	if v := c.directory.definedViews[a.Name]; v != nil {
		return fault.Errorf(fault.Invalid, "%s is a view and takes no senders; send to its queue %s", source.Quote(a.Name), source.Quote(v.def.From))
	}
	if mustExist {
		if _, err := c.directory.find(a.Name); err != nil {
			return err
		}
	}
	n, err := c.directory.findOrCreate(p.conn.client, a, "")
	if err != nil {
		return err
	}
	if _, err := c.rules.TypeFor(a.Type, n.def); err != nil {
		return err
	}
	p.node, n.producers[p] = n, struct{}{}
	return nil
}

// Name returns that of the queue or topic.
func (p *Producer) Name() string { return p.node.name }

// Err says why the core ended the producer, if it did.
func (p *Producer) Err() error {
	if err := p.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *Producer) evict(reason error) {
	p.err.Store(&reason)
	delete(p.node.producers, p)
	p.conn.core.effects.wake(p.wake)
}

// Close ends the producer. Sends that it has prepared can still be published.
func (p *Producer) Close() {
	c := p.conn.core
	c.lock()
	defer c.unlock()
	delete(p.node.producers, p)
}

// NodeInfo describes the queue or topic behind a link. For a view, that is its queue.
type NodeInfo struct {
	ID         uint64
	Topic      bool
	Subscribed bool      // it is a topic with a subscription, or that feeds a queue
	At         time.Time // by the clock that times dedup_by
}

// Node describes what the producer sends to.
func (p *Producer) Node() NodeInfo { return p.node.info() }

// info takes the lock.
func (n *node) info() NodeInfo {
	n.core.lock()
	defer n.core.unlock()
	feeds := n.queue == nil && n.origin != record.Temporary && len(n.core.rules.Catalog.FedBy(n.name)) > 0
	return NodeInfo{ID: n.id, Topic: n.queue == nil, Subscribed: len(n.subs) > 0 || feeds, At: time.UnixMilli(n.core.now)}
}
