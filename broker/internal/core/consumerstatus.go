package core

import (
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/status"
)

// Consumers describes those at the addresses that by may receive from.
func (c *Core) Consumers(by *access.Client) []status.Consumer {
	var consumers []*Consumer
	c.lock()
	for _, q := range c.directory.queues {
		consumers = slices.AppendSeq(consumers, maps.Keys(q.consumers))
	}
	c.unlock()

	all := make([]status.Consumer, 0, len(consumers))
	inSlices(c, consumers, func(*Consumer) int { return status.ListedHolds }, func(slice []*Consumer) {
		for _, k := range slice {
			all = append(all, k.status())
		}
	})
	return status.ShowConsumers(all, by)
}

func (k *Consumer) status() status.Consumer {
	req := &k.request
	return status.Consumer{
		ID: k.id, Client: k.conn.client, Location: k.location(),
		Type: k.query.Type, SP: req.SP, Selector: req.Selector, OF: req.OF, Params: req.Params,
		Browsing: k.browsing, Credit: k.want, Unsettled: k.unsettled, Holding: k.holding, Held: k.oldestHolds(),
		StandsBy: k.standsBy(), Groups: k.inBacklog.Groups(),
	}
}

func (k *Consumer) location() status.Location {
	at := status.Location{Node: k.queue.node.name}
	if k.via != nil {
		at.View = k.request.Name
	}
	if k.queue.sub != nil {
		at.Subscription = k.queue.id
	}
	return at
}

// oldestHolds returns those that have lasted longest.
func (k *Consumer) oldestHolds() (holds []status.Hold) {
	for d := k.held.oldest; d != nil && len(holds) < status.ListedHolds; d = d.links[ofConsumer].newer {
		holds = append(holds, d.describeHold())
	}
	return holds
}

func (d *Delivery) describeHold() status.Hold {
	k := d.consumer
	return status.Hold{
		Message: d.ref.Seq, Since: d.since, Client: k.conn.client,
		Address: k.location().Name(), Consumer: k.id, Transaction: d.txn,
	}
}

// holdOf returns nil if no consumer holds an entry.
func (q *queue) holdOf(slot uint32) *status.Hold {
	if d, ok := q.backlog.Holder(slot).(*Delivery); ok {
		return new(d.describeHold())
	}
	return nil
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
