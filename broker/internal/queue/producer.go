package queue

import (
	"cmp"
	"sync/atomic"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/auth"
)

// A Producer is a link's way into one queue or topic.
type Producer struct {
	core   *Core
	client *Client
	node   *node
	typ    string
	wake   func()
	err    atomic.Pointer[error]
}

// OpenProducer finds or creates the node at an address. wake is called if the
// producer is ended from the core's side.
func (c *Core) OpenProducer(by *Client, a Address, wake func()) (*Producer, error) {
	if err := by.checkUse(auth.Send, a.Name); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.unlock()
	return c.openProducer(by, a, wake)
}

// openExisting is OpenProducer for an operator, who creates nothing by naming it.
func (c *Core) openExisting(by *Client, a Address) (*Producer, error) {
	if err := by.checkUse(auth.Send, a.Name); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.unlock()
	if c.definedViews[a.Name] == nil {
		if _, err := c.existing(by, a.Name); err != nil {
			return nil, err
		}
	}
	return c.openProducer(by, a, func() {})
}

// SendOne stores one message in a node that exists, and returns when it is on disk.
func (c *Core) SendOne(by *Client, to Address, raw []byte) error {
	var m message.Message
	if err := m.Parse(raw); err != nil {
		return codedError{Undecodable, err}
	}
	p, err := c.openExisting(by, to)
	if err != nil {
		return err
	}
	defer p.Close()
	s, done := p.Prepare(raw, &m), make(chan error, 1)
	c.Publish([]*Send{s}, func(err error) { done <- err })
	err = <-done
	return cmp.Or(s.Err, err)
}

func (c *Core) openProducer(by *Client, a Address, wake func()) (*Producer, error) {
	if v := c.definedViews[a.Name]; v != nil {
		return nil, errorf(Invalid, "%s is a view and takes no senders; send to its queue %s", quote(a.Name), quote(v.def.From))
	}
	n, err := c.findNode(by, a, "")
	if err != nil {
		return nil, err
	}
	if _, err := c.schema.Load().typeFor(a.Type, n.def); err != nil {
		return nil, c.conceal(by, err)
	}
	p := &Producer{core: c, client: by, node: n, typ: a.Type, wake: wake}
	n.producers[p] = struct{}{}
	return p, nil
}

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
	p.wake()
}

// Close ends the producer. Sends that it has prepared can still be published.
func (p *Producer) Close() {
	p.core.mu.Lock()
	defer p.core.unlock()
	delete(p.node.producers, p)
}
