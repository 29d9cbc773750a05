package server

import (
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// answer gives a send its outcome: accepted, or rejected with err.
func (l *inLink) answer(d *amqp.Delivery, err error) {
	l.answerIn("", d, err)
}

func (l *inLink) answerIn(txnID string, d *amqp.Delivery, err error) {
	state := amqp.Accepted()
	if err != nil {
		reason := l.conn.wireError(err)
		if tag, relayed := d.Context.([]byte); relayed {
			reason = withDeliveryTag(reason, tag)
		}
		if d.Settled() || !l.takesRejections() {
			l.fail(d, reason)
			return
		}
		state = amqp.Rejected(reason)
	}
	if txnID != "" {
		state = state.InTransaction(txnID)
	}
	d.Settle(state)
	l.renewCredit()
}

// takesRejections reports whether the sender can be given the rejected outcome.
// One that lists no outcomes at all can, in every client we know.
func (l *inLink) takesRejections() bool {
	source := l.link.Remote().Source
	return source == nil || len(source.Outcomes) == 0 || slices.Contains(source.Outcomes, amqp.OutcomeRejected)
}

// fail detaches the link for a send whose outcome cannot carry its error. If the
// sender waits for outcomes, the sends under way get theirs first and later ones
// are refused, so that exactly those with no outcome were not stored.
func (l *inLink) fail(d *amqp.Delivery, reason *amqp.Error) {
	c := l.conn
	switch {
	case d.Settled() || l.coordinator:
		c.detach(l.link, reason)
	case l.failure == nil:
		l.failure = reason
		c.afterSync(func() { c.detach(l.link, reason) })
	}
}

// answerSend is answer for a send that has been published.
func (l *inLink) answerSend(d *amqp.Delivery, send *core.Send) {
	if l.reportsUnstored && send.Err == nil {
		if report, unstored := unstoredReport(send); unstored {
			d.Settle(report)
			l.renewCredit()
			return
		}
	}
	l.answer(d, send.Err)
}
