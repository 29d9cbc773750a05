package queue

import (
	"container/list"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/auth"
)

// A Request describes the consumer that a link wants.
type Request struct {
	Address
	SP, Selector, OF string
	Copy             bool // browse a queue or view; means nothing on a topic
	NoLocal          bool
	Subscription     Subscription // used if the address is a topic
	// Wake is called when a Pull would have news.
	Wake func()
}

// A Consumer takes or browses the messages of one queue.
type Consumer struct {
	core    *Core
	client  *Client
	address string
	wake    func()

	sp, selector, of string // as written

	queue *queue
	via   *definedView
	query query
	lane  *lane
	place *list.Element // in lane.hungry
	turn  uint64

	want      int
	draining  bool
	pulling   bool
	outbox    []*Delivery
	unsettled int       // against max_unsettled
	holding   int       // the same, and those pledged to a transaction
	sole      *Delivery // the one that it holds, if it has held no other meanwhile
	err       error     // why it ended
}

// Attach starts a consumer. It gets nothing until it pulls.
func (c *Core) Attach(by *Client, req Request) (*Consumer, error) {
	if err := by.checkUse(auth.Receive, req.Name); err != nil {
		return nil, err
	}
	qy, err := parseQuery(req.Type, req.SP, req.Selector, req.OF, c.cfg.Limits.expression())
	if err != nil {
		return nil, err
	}
	whyNot := ""
	if qy.readsBody() {
		whyNot = "a link that reads the body creates nothing"
	} else if _, err := qy.compile(untyped); err != nil {
		return nil, err // found before a node is created for it
	}

	c.mu.Lock()
	defer c.unlock()
	k := &Consumer{core: c, client: by, address: req.Name, wake: req.Wake, sp: req.SP, selector: req.Selector, of: req.OF, query: qy}
	if k.via = c.definedViews[req.Name]; k.via != nil {
		if req.Kind == TopicKind {
			return nil, errorf(Invalid, "the link asks for a topic, but %s is a view", quote(req.Name))
		}
		if k.query, err = qy.within(k.via.query); err != nil {
			return nil, err
		}
		return k, c.conceal(by, c.attachToQueue(k, k.via.view.queue, req))
	}
	n, err := c.findNode(by, req.Address, whyNot)
	switch {
	case err != nil:
		return nil, err
	case n.owner != nil && n.owner != by:
		return nil, errorf(Locked, "temporary %s belongs to another connection", n)
	case n.queue == nil:
		return k, c.conceal(by, c.subscribe(k, n, req))
	default:
		return k, c.conceal(by, c.attachToQueue(k, n.queue, req))
	}
}

func (c *Core) attachToQueue(k *Consumer, q *queue, req Request) (err error) {
	if req.NoLocal {
		return errorf(Invalid, "the no-local filter works only on topics, and this is %s", q)
	}
	var p *program
	if k.query, p, err = c.compileFor(q, k.query); err != nil {
		return err
	}
	if q.needsView(p) {
		if err := c.roomForViews(1); err != nil {
			return err
		}
	}
	c.seat(k, q, p, req.Copy)
	return nil
}

// seat puts a new consumer in its lane.
func (c *Core) seat(k *Consumer, q *queue, p *program, browsing bool) {
	k.queue = q
	k.lane = c.acquireView(q, p).join(p.partition, browsing)
	k.lane.browsing = browsing
	q.consumers[k] = struct{}{}
}

// changeLane moves a consumer to a lane that it has just joined.
func (c *Core) changeLane(k *Consumer, to *lane) {
	k.lane.hungry.set(k, false)
	k.lane.leave()
	k.lane = to
	c.weigh(k)
}

// Browsing reports whether the consumer only looks.
func (k *Consumer) Browsing() bool {
	k.core.mu.Lock()
	defer k.core.mu.Unlock()
	return k.lane.browsing
}

// Subscribed reports whether the consumer reads from a subscription.
func (k *Consumer) Subscribed() bool { return k.queue.sub != nil }

// Pull appends up to want deliveries to dst. If there are fewer, the consumer
// waits in line for the rest, and Wake tells when to pull again.
//
// With drain it does not wait: dry is true if nothing more is to be had now. Only
// while its order is still being built does a drain stay open, until a Wake.
//
// An error means that the consumer has ended, and says why.
func (k *Consumer) Pull(dst []*Delivery, want int, drain bool) (_ []*Delivery, dry bool, err error) {
	c := k.core
	denied := k.client.checkUse(auth.Receive, k.address)
	c.mu.Lock()
	defer c.unlock()
	if denied != nil && k.err == nil {
		c.evict(k, denied)
	}
	if k.err != nil {
		return dst, false, k.err
	}
	k.want, k.draining, k.pulling = max(0, want-len(k.outbox)), drain, true
	c.weigh(k)
	c.dispatch()
	k.pulling = false
	if k.err != nil {
		return dst, false, k.err
	}
	n := min(want, len(k.outbox))
	dst = append(dst, k.outbox[:n]...)
	if dry = drain && k.want > 0 && k.lane.ready(); dry {
		k.want = 0
	}
	k.outbox = slices.Delete(k.outbox, 0, n)
	if !k.lane.browsing { // a browser cannot go back, so it keeps what it has seen for later credit
		c.emptyOutbox(k)
	}
	c.weigh(k)
	return dst, dry, nil
}

// weigh brings a consumer's place in line up to date with what it may take.
func (c *Core) weigh(k *Consumer) {
	if k.err != nil {
		return
	}
	limit := k.queue.def().MaxUnsettled
	k.lane.hungry.set(k, k.want > 0 && (limit == 0 || k.unsettled < limit) && !k.isolating())
	c.stir(k.lane)
}

// hand gives a consumer the entry that its lane just found.
func (c *Core) hand(k *Consumer, slot uint32) {
	d := c.newDelivery(k, slot)
	k.outbox = append(k.outbox, d)
	k.want--
	k.lane.hungry.sendToBack(k)
	if !d.browsed {
		c.count(d, true)
		c.beginHold(d)
	}
	c.weigh(k)
	if len(k.outbox) == 1 && !k.pulling {
		k.wake()
	}
}

// count sets whether a delivery takes up one of its consumer's max_unsettled places.
func (c *Core) count(d *Delivery, counted bool) {
	if d.counted == counted {
		return
	}
	d.counted = counted
	if k := d.consumer; counted {
		k.unsettled++
	} else {
		k.unsettled--
		c.weigh(k)
	}
}

func (c *Core) emptyOutbox(k *Consumer) {
	for _, d := range k.outbox {
		c.settle(d, Outcome{Verdict: Unsent})
	}
	k.outbox = slices.Delete(k.outbox, 0, len(k.outbox))
}

// evict ends a consumer from the core's side.
func (c *Core) evict(k *Consumer, reason error) {
	k.err = reason
	k.lane.hungry.set(k, false)
	k.lane.leave()
	c.releaseView(k.lane.view)
	delete(k.queue.consumers, k)
	c.emptyOutbox(k)
	c.resumeStalled() // or its lane would stay listed
	k.wake()
}

var errClosed = errorf(Deleted, "the consumer is closed")

// Close ends the consumer. Deliveries that it has pulled stay held until they are
// settled. With unsubscribe, a durable subscription ends too; the error says why
// it could not.
func (k *Consumer) Close(unsubscribe bool) error {
	c := k.core
	c.mu.Lock()
	defer c.unlock()
	evicted := k.err != nil
	if !evicted {
		c.evict(k, errClosed)
	}
	if s := k.queue.sub; s != nil && !k.queue.deleted {
		return c.leaveSubscription(s, unsubscribe && !evicted)
	}
	return nil
}
