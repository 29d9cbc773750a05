package server

import (
	"cmp"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// An endpoint is the broker's end of a link.
type endpoint interface {
	// end lets go of all that the link holds. The error, if any, goes into the
	// answer to the peer's detach.
	end(ev *amqp.Event) error
}

// endings gathers what is left to do for links and transactions that end together,
// as those of a session or connection do.
type endings struct {
	returned []core.Settlement // the deliveries that had no outcome
	answers  []func()          // to the client's detaches
}

func (c *conn) linkEnded(ev *amqp.Event) {
	link := ev.Link
	var refusal *amqp.Error
	if end, ok := link.Context.(endpoint); ok {
		link.Context = nil
		c.uncountLink()
		ev.Orderly = ev.Orderly || c.sentAway()
		refusal = c.wireError(end.end(ev))
		if l, isSender := end.(*inLink); isSender && ev.Err != nil && !ev.Remote && ev.Err.Condition == amqp.MessageSizeExceeded {
			l.noteRefusal(l.to.Name, nil, ev.Err)
		}
		if link.Role() == amqp.Receiver && ev.Err != nil && !ev.Remote {
			// The engine gave up on a send, and cannot say whose it was.
			for _, t := range c.declared {
				t.core.Doom(ev.Err)
			}
		}
	}
	if ev.Remote {
		c.endings.answers = append(c.endings.answers, func() { link.Detach(refusal) })
	}
}

// detach ends a link from our side.
func (c *conn) detach(link *amqp.Link, cause error) {
	end, ok := link.Context.(endpoint)
	if !ok {
		return
	}
	link.Context = nil
	c.uncountLink()
	c.flush()
	reason := c.wireError(cause)
	c.log.Info("detached a link", zap.String("link", clip(link.Name())), zap.Error(reason))
	link.Close(reason)
	_ = end.end(&amqp.Event{Err: reason, Orderly: blameless(reason)}) // only an unsubscribe can fail
}

// blameless reports whether the broker ends a link for a reason that is no fault of
// the messages that the link holds.
func blameless(reason *amqp.Error) bool {
	switch reason.Condition {
	case amqp.ResourceDeleted, amqp.UnauthorizedAccess, amqp.ResourceLimitExceeded, amqp.MessageSizeExceeded, amqp.TransactionTimeout:
		return true
	}
	return false
}

// finishEndings returns the deliveries, and answers the detaches once that is on disk.
// They go back in order of arrival, which those that die keep as dead letters.
func (c *conn) finishEndings() {
	returned, answers := c.endings.returned, c.endings.answers
	if len(returned)+len(answers) == 0 {
		return
	}
	c.endings = endings{}
	slices.SortFunc(returned, func(a, b core.Settlement) int { return cmp.Compare(a.Delivery.Arrival(), b.Delivery.Arrival()) })
	c.settlements = append(c.settlements, returned...)
	c.flush()
	if len(answers) > 0 {
		c.afterSync(func() {
			for _, answer := range answers {
				answer()
			}
		})
	}
}
