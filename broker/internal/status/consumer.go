package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/oql"
)

// A Location is what a link is attached to.
type Location struct {
	Node         string
	View         string // if the link named a defined view of Node
	Subscription uint64 // if Node is a topic, and the link reads from it
}

// Name returns the name by which the link attached. Rights go by that.
func (l Location) Name() string { return cmp.Or(l.View, l.Node) }

// A Consumer describes one consumer.
type Consumer struct {
	ID     uint64
	Client *access.Client
	Location
	Type              string
	SP, Selector, OF  string      // as the link gave them
	Params            *oql.Params // may be nil
	Browsing          bool
	StandsBy          bool // behind another, under single_consumer
	Groups            int  // that group_affinity ties to it
	Credit, Unsettled int
	Holding           int    // Unsettled, and those whose outcome is in an open transaction
	Held              []Hold // the oldest few
}

// ListedHolds is how many of its messages a consumer's or a transaction's status names.
// A browse finds all of them.
const ListedHolds = 10

// A Hold says who has an unsettled message.
type Hold struct {
	Message     uint64
	Since       int64 // when it was delivered
	Client      *access.Client
	Address     string // that the consumer attached to
	Consumer    uint64
	Transaction uint64 // that has its outcome, or 0
}

// ShowConsumers returns those at the addresses that by may receive from, sorted. It overwrites all.
func ShowConsumers(all []Consumer, by *access.Client) []Consumer {
	all = slices.DeleteFunc(all, func(k Consumer) bool { return !by.MayInspect(k.Name()) })
	slices.SortFunc(all, func(a, b Consumer) int {
		return cmp.Or(strings.Compare(a.Node, b.Node), cmp.Compare(a.Client.ID, b.Client.ID),
			strings.Compare(a.SP, b.SP), strings.Compare(a.Selector, b.Selector), strings.Compare(a.OF, b.OF), cmp.Compare(a.ID, b.ID))
	})
	return all
}
