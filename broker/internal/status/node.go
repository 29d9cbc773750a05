// Package status holds what the core reports to an operator: its queues, topics, consumers
// and transactions. These are plain values, copied out under the core's lock. They are
// sorted and cut down to a reader's rights here, without it.
package status

import (
	"time"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// Counts say what a queue holds and what goes through it.
type Counts struct {
	Waiting, Unsettled, Scheduled, Damaged int
	DeadLetters                            int // among those
	Bytes                                  int64
	OldestAge                              time.Duration
	Consumers, Producers                   int

	Totals [meter.Events]uint64
	Rates  [meter.Events]float64 // per second
}

// Messages returns how many there are, in any state.
func (n *Counts) Messages() int { return n.Waiting + n.Unsettled + n.Scheduled + n.Damaged }

// A Node describes a queue, topic or view.
type Node struct {
	Name               string
	Sort               rules.Sort
	Durable, Temporary bool
	Types              []string
	DefaultType        string // of a send or an expression that names none, if there is one
	Definition         string
	From               string // of a view
	SP, OF             string // of a view
	DeadLetter         string
	DeadLetterOf       []string
	Settings           []defs.Setting
	Feeds              []defs.Feed
	Counts
	Subscriptions []Subscription
}

// A Subscription describes one subscription of a topic.
type Subscription struct {
	ID      uint64
	Durable bool
	record.Subscription
	Counts
}

// ViewUsage is what the SP/OF pairs of all queues cost.
type ViewUsage struct {
	Count    int
	Bytes    int64
	Overruns uint64 // evaluations that ran out of steps
}
