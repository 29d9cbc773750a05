package server

import (
	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// A held is a delivery that the client has and whose outcome has not taken effect.
type held struct {
	link     *outLink
	tag      uint64
	wire     *amqp.Delivery
	delivery *core.Delivery

	txn      *txn
	consumed bool // by a $txn commit; the client has yet to settle it
}

// An answer settles a delivery that the client left for us to settle.
type answer struct {
	delivery *amqp.Delivery
	state    amqp.State
}

func (h *held) dispose(ev *amqp.Event) {
	c, state := h.link.conn, ev.State
	if !state.Kind.IsOutcome() && !ev.Settled || h.link.held[h.tag] == nil {
		return // progress, or a repeat of an outcome that is on its way to the disk
	}
	outcome, err := h.outcome(state)
	switch {
	case err != nil:
		c.detach(h.link.link, err)
	case state.Transactional:
		c.enlist(h, state, outcome)
	case h.txn != nil && h.txn.parts[h].tentative:
		h.txn.remove(h)
		h.conclude(state, outcome)
	case h.txn != nil:
		if state.Kind.IsOutcome() {
			h.txn.parts[h].otherwise = &part{state: state, outcome: outcome}
		}
	default:
		h.conclude(state, outcome)
	}
}

// outcome translates a state. One that is no outcome stands for the default.
func (h *held) outcome(state amqp.State) (o core.Outcome, err error) {
	switch state.Kind {
	case amqp.StateAccepted:
		o.Verdict = core.Accepted
	case amqp.StateReleased:
		o.Verdict = core.Released
	case amqp.StateRejected:
		if o.Verdict = core.Rejected; state.Error != nil {
			o.Reason = state.Error.Error()
		}
	case amqp.StateModified:
		if o.Verdict, o.NotHere = core.Released, state.UndeliverableHere; state.DeliveryFailed {
			o.Verdict = core.Failed
		}
		err = h.delivery.Annotate(&o, state.Annotations)
	case amqp.StateDeclared:
		err = amqp.Errorf(amqp.NotAllowed, "declared is a coordinator's outcome, not a receiver's")
	default:
		o = h.byDefault()
	}
	return o, err
}

// byDefault returns the outcome of a delivery that the client settled with none, or rolled back.
func (h *held) byDefault() core.Outcome {
	if h.link.defaultOutcome.Kind == amqp.StateNone {
		return core.Outcome{Verdict: core.Released}
	}
	o, _ := h.outcome(h.link.defaultOutcome) // annotations that cannot be added leave the rest of it standing
	return o
}

// atEnd returns the outcome of a delivery that has none when its link ends.
//
// An orderly end counts no failure, whatever the default outcome. JMS and ProtonJ2
// name a failing default, and close with prefetched messages that nobody has seen.
func (h *held) atEnd(orderly bool) core.Outcome {
	o := h.byDefault()
	switch {
	case orderly:
		o.Verdict = core.Released
	case o.Verdict == core.Failed || h.link.defaultOutcome.Kind == amqp.StateNone:
		o.Verdict = core.Lost
	}
	return o
}

// takeBack ends a delivery to which the client gave no outcome.
func (h *held) takeBack(o core.Outcome) {
	e := &h.link.conn.endings
	e.returned = append(e.returned, core.Settlement{Delivery: h.delivery, Outcome: o})
	delete(h.link.held, h.tag)
}

// conclude applies the client's outcome at the connection's next flush, and settles once
// it is on disk if the client has not.
func (h *held) conclude(state amqp.State, o core.Outcome) {
	c := h.link.conn
	c.settlements = append(c.settlements, core.Settlement{Delivery: h.delivery, Outcome: o})
	delete(h.link.held, h.tag)
	if !h.wire.Settled() {
		c.unanswered = append(c.unanswered, answer{h.wire, state})
	}
}
