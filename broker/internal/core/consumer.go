package core

import (
	"container/list"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

const (
	// dispatchSlice bounds the steps of dispatching in one hold of the lock. Beyond it,
	// each queue that was touched still gets leastDispatch.
	dispatchSlice = 2 * sliceLength
	leastDispatch = 8
)

// A Consumer takes or browses the messages of one queue.
type Consumer struct {
	// These never change once it is attached.
	id        uint64
	conn      *Connection
	request   Request
	queue     *queue
	via       *definedView // if it is attached to one
	query     rules.Query
	browsing  bool
	isPattern bool // its address

	program   *rules.Program
	shares    bool // it is served as a member of its program's family
	view      *view
	inBacklog *backlog.Consumer // its place in line
	seniority *list.Element     // in queue.bySeniority

	want      int
	pulling   bool
	ranDry    bool // since its drain began; by its next pull, a query with NOW() may be searching again
	outbox    []*Delivery
	unsettled int       // against max_unsettled
	holding   int       // the same, and those pledged to a transaction
	held      holdList  // those
	onlyHeld  *Delivery // the one that it holds, if it has held no other meanwhile
	err       error     // why it ended
}

// join puts a new consumer in line for the messages of a queue.
func (k *Consumer) join(q *queue) {
	q.core.lastConsumer++
	k.id = q.core.lastConsumer
	program := k.choose(q)
	k.queue, k.view = q, q.acquireView(program)
	k.view.addConsumer(k)
	line, partition := k.view.placeFor(program, k.browsing)
	k.inBacklog = line.Join(k, partition, k.browsing)
	if q.consumers == nil {
		q.consumers, q.draining = map[*Consumer]struct{}{}, map[*Consumer]struct{}{}
	}
	q.consumers[k] = struct{}{}
	k.joinSeniority()
}

// rejoin moves a consumer from a dropped view to its successor.
func (k *Consumer) rejoin() {
	old, program := k.view, k.queue.serving(k.program, k.shares, k.browsing)
	k.view = k.queue.acquireView(program)
	if k.view == old {
		return
	}
	k.view.addConsumer(k)
	k.inBacklog.MoveTo(k.view.placeFor(program, k.browsing))
	old.removeConsumer(k)
	k.queue.touch()
}

// Browsing reports whether the consumer only looks.
func (k *Consumer) Browsing() bool { return k.browsing }

// Subscribed reports whether the consumer reads from a subscription.
func (k *Consumer) Subscribed() bool { return k.queue.sub != nil }

// Warning describes a likely mistake in the consumer's SP, or is empty. It does not need the lock.
func (k *Consumer) Warning() string {
	preds := k.query.Preds
	if k.Subscribed() {
		preds = k.queue.sub.query.Preds
	}
	return k.conn.core.Rules().Catalog.TypeNameWarning(k.conn.client.AsAuthor(), preds...)
}

// Node describes what the consumer reads from.
func (k *Consumer) Node() NodeInfo { return k.queue.node.info() }

// Pull appends up to want deliveries to dst. If there are fewer, the consumer
// waits in line for the rest, and Wake tells when to pull again.
//
// With drain it does not wait: dry is true if nothing more is to be had now. Only
// while its order is not complete does a drain stay open, until a Wake.
//
// An error means that the consumer has ended, and says why.
func (k *Consumer) Pull(dst []*Delivery, want int, drain bool) (_ []*Delivery, dry bool, err error) {
	q, c := k.queue, k.queue.core
	denied := checkReceive(k.conn.client, k.request.Name, k.isPattern)
	c.lock()
	defer c.unlock()
	if denied != nil && k.err == nil {
		k.evict(denied)
	}
	if k.err != nil {
		return dst, false, k.err
	}

	k.want = max(0, want-len(k.outbox))
	k.updateDemand()
	k.pulling = true
	q.dispatch(dispatchSlice)
	k.pulling = false

	n := min(want, len(k.outbox))
	dst = append(dst, k.outbox[:n]...)
	k.outbox = slices.Delete(k.outbox, 0, n)
	delete(q.draining, k)
	switch waits := drain && k.want > 0; {
	case waits && (k.ranDry || k.exhausted()):
		dry, k.want = true, 0
	case waits:
		q.draining[k] = struct{}{}
	}
	k.ranDry = false
	if !k.browsing { // a browser cannot go back, so it keeps what it has seen for later credit
		k.emptyOutbox()
	}
	k.updateDemand()
	return dst, dry, nil
}

// updateDemand brings a consumer's place in line up to date with what it may take.
func (k *Consumer) updateDemand() {
	if k.err != nil {
		return
	}
	limit := k.queue.def().MaxUnsettled
	hasRoom := limit == 0 || k.unsettled < limit
	k.inBacklog.SetWaiting(k.want > 0 && hasRoom && !k.isolating() && !k.standsBy())
	k.queue.touch()
}

// dispatch gives waiting consumers their messages, and returns how many steps it took.
func (q *queue) dispatch(mostSteps int) (steps int) {
	for ; steps < mostSteps && q.backlog.NeedsDispatch(); steps++ {
		switch step := q.backlog.Dispatch(q.core.now); step.Action {
		case backlog.Deliver:
			step.To.Owner.(*Consumer).deliver(step)
		case backlog.Expire:
			const weight = 4
			q.expire(step.Slot)
			steps += weight
		case backlog.Continue:
			steps += step.Weight
		}
	}
	if steps >= mostSteps {
		q.backlog.Yield()
	}
	return steps
}

func (k *Consumer) deliver(step backlog.Step) {
	d := k.newDelivery(step.Slot)
	d.turn = step.Turn
	k.outbox = append(k.outbox, d)
	k.want--
	if !k.browsing {
		d.setCounted(true)
		d.register()
		k.beginHold(d, step.Isolated)
	}
	k.updateDemand()
	if len(k.outbox) == 1 && !k.pulling {
		k.wake()
	}
}

func (k *Consumer) wake() { k.queue.core.effects.wake(k.request.Wake) }

// exhausted reports whether a drain can be answered.
func (k *Consumer) exhausted() bool {
	return k.inBacklog.Exhausted() && !k.queue.overdue && len(k.queue.unfiltered) == 0
}

// wakeDrained wakes the consumers whose open drains can now be answered.
func (q *queue) wakeDrained() {
	if len(q.draining) == 0 {
		return
	}
	for k := range q.draining {
		if k.exhausted() {
			delete(q.draining, k)
			k.ranDry = true
			k.wake()
		}
	}
}

func (k *Consumer) emptyOutbox() {
	for _, d := range k.outbox {
		d.settle(Outcome{Verdict: Unsent})
	}
	k.outbox = slices.Delete(k.outbox, 0, len(k.outbox))
}

// refuse keeps a held message from the consumer for good.
func (k *Consumer) refuse(ref backlog.Ref) {
	if k.err == nil {
		k.inBacklog.Refuse(ref)
	}
}

// evict ends a consumer from the core's side.
func (k *Consumer) evict(reason error) {
	q := k.queue
	k.err = reason
	k.inBacklog.Leave()
	k.view.removeConsumer(k)
	delete(q.consumers, k)
	delete(q.draining, k)
	k.emptyOutbox()
	k.retireIfDone()
	q.backlog.ResumeStalled() // or its lane would stay listed
	q.touch()
	k.wake()
}

var errClosed = fault.Errorf(fault.Deleted, "the consumer is closed")

// Close ends the consumer. Deliveries that it has pulled stay held until they are
// settled. With unsubscribe, a durable subscription ends too; the error says why
// it could not.
func (k *Consumer) Close(unsubscribe bool) error {
	q := k.queue
	return q.core.space.withRoom(func() error {
		if k.err == nil {
			k.evict(errClosed)
		}
		if q.sub == nil || q.deleted {
			return nil
		}
		durable := q.sub.durable
		err := q.sub.leave(unsubscribe && errors.Is(k.err, errClosed))
		if durable && q.deleted {
			k.conn.client.Audit(q.core.cfg.Log).Info("unsubscribed", zap.Stringer("subscription", q))
		}
		return err
	})
}
