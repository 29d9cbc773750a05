package client

import (
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

// ReportUnstored is the capability by which a sender asks JPMQ to say when it takes a
// message and does not store it.
const ReportUnstored codec.Symbol = "jpmq:report-unstored"

// The reasons for that.
const (
	Repeat       = "repeat"
	NoSubscriber = "no-subscriber"
)

// Unstored says why a message that JPMQ had nothing against was not stored.
type Unstored struct {
	Reason      string
	FirstStored time.Time // for a [Repeat]: when the first with its key was, by the broker's clock
}

func (u Unstored) Error() string {
	switch u.Reason {
	case Repeat:
		return "dedup_by dropped it as a repeat"
	case NoSubscriber:
		return "no subscription of the topic took it"
	}
	return "the broker did not store it: " + u.Reason
}

// UnstoredBy reads the outcome of a send on a link with [ReportUnstored].
func UnstoredBy(state amqp.State) (u Unstored, ok bool) {
	reason, ok := state.Annotations.Get("x-opt-jpmq-unstored")
	firstStored, _ := state.Annotations.Get("x-opt-jpmq-first-stored")
	u.Reason, _ = codec.Text(reason)
	u.FirstStored, _ = firstStored.(time.Time)
	return u, ok
}
