package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/oql"
)

// A ConsumerStatus describes one consumer.
type ConsumerStatus struct {
	ID                uint64
	Client            *access.Client
	Node, View        string
	Subscription      uint64
	Type              string
	SP, Selector, OF  string      // as the link gave them
	Params            *oql.Params // may be nil
	Browsing          bool
	Credit, Unsettled int
	Holding           int    // Unsettled, and those whose outcome is in an open transaction
	Held              []Hold // the oldest few
}

// Consumers describes those at the addresses that by may receive from.
func (c *Core) Consumers(by *access.Client) []ConsumerStatus {
	var consumers []*Consumer
	c.lock()
	for _, q := range c.directory.queues {
		consumers = slices.AppendSeq(consumers, maps.Keys(q.consumers))
	}
	c.unlock()
	all := make([]ConsumerStatus, 0, len(consumers))
	inSlices(c, consumers, func(*Consumer) int { return listedHolds }, func(slice []*Consumer) {
		for _, k := range slice {
			all = append(all, k.status())
		}
	})
	all = slices.DeleteFunc(all, func(k ConsumerStatus) bool { return !by.MayInspect(cmp.Or(k.View, k.Node)) })
	slices.SortFunc(all, func(a, b ConsumerStatus) int {
		return cmp.Or(strings.Compare(a.Node, b.Node), cmp.Compare(a.Client.ID, b.Client.ID),
			strings.Compare(a.SP, b.SP), strings.Compare(a.Selector, b.Selector), strings.Compare(a.OF, b.OF), cmp.Compare(a.ID, b.ID))
	})
	return all
}

func (k *Consumer) status() ConsumerStatus {
	req := &k.request
	return ConsumerStatus{
		ID: k.id, View: k.viewName(), Subscription: k.queue.subscriptionID(), Holding: k.holding, Held: k.oldestHolds(),
		Client: k.conn.client, Node: k.queue.node.name, Type: k.query.Type, SP: req.SP, Selector: req.Selector, OF: req.OF,
		Params: req.Params, Browsing: k.browsing, Credit: k.want, Unsettled: k.unsettled,
	}
}

// Links counts each client's consumers and producers, by its ID.
func (c *Core) Links() (consumers, producers map[uint64]int) {
	consumers, producers = map[uint64]int{}, map[uint64]int{}
	c.lock()
	defer c.unlock()
	for _, q := range c.directory.queues {
		for k := range q.consumers {
			consumers[k.conn.client.ID]++
		}
	}
	for _, n := range c.directory.nodes {
		for p := range n.producers {
			producers[p.conn.client.ID]++
		}
	}
	return consumers, producers
}
