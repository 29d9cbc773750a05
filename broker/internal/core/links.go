package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
)

// A ConsumerStatus describes one consumer.
type ConsumerStatus struct {
	Client            *access.Client
	Node, View        string
	Subscription      uint64
	Type              string
	SP, Selector, OF  string // as the link gave them
	Browsing          bool
	Credit, Unsettled int
}

// Consumers describes those at the addresses that by may receive from.
func (c *Core) Consumers(by *access.Client) []ConsumerStatus {
	var all []ConsumerStatus
	c.lock()
	for _, q := range c.directory.queues {
		for k := range q.consumers {
			all = append(all, k.status())
		}
	}
	c.unlock()
	all = slices.DeleteFunc(all, func(k ConsumerStatus) bool { return !by.MayInspect(cmp.Or(k.View, k.Node)) })
	slices.SortFunc(all, func(a, b ConsumerStatus) int {
		return cmp.Or(strings.Compare(a.Node, b.Node), cmp.Compare(a.Client.ID, b.Client.ID),
			strings.Compare(a.SP, b.SP), strings.Compare(a.Selector, b.Selector), strings.Compare(a.OF, b.OF))
	})
	return all
}

func (k *Consumer) status() ConsumerStatus {
	req := &k.request
	s := ConsumerStatus{
		Client: k.conn.client, Node: k.queue.node.name, Type: k.query.Type, SP: req.SP, Selector: req.Selector, OF: req.OF,
		Browsing: k.browsing, Credit: k.want, Unsettled: k.unsettled,
	}
	if k.via != nil {
		s.View = req.Name
	}
	if k.queue.sub != nil {
		s.Subscription = k.queue.id
	}
	return s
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
