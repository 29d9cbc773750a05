package core

import (
	"cmp"

	"github.com/jpmq/jpmq/broker/internal/access"
)

// listedHolds is how many of its messages a consumer's or a transaction's status names.
// A browse finds all of them.
const listedHolds = 10

// A Hold says who has an unsettled message.
type Hold struct {
	Message     uint64
	Since       int64 // when it was delivered
	Client      *access.Client
	Address     string // that the consumer attached to
	Consumer    uint64
	Transaction uint64 // that has its outcome, or 0
}

// oldestHolds returns those that have lasted longest.
func (k *Consumer) oldestHolds() (holds []Hold) {
	for d := k.held.oldest; d != nil && len(holds) < listedHolds; d = d.links[ofConsumer].newer {
		holds = append(holds, d.describeHold())
	}
	return holds
}

func (d *Delivery) describeHold() Hold {
	k := d.consumer
	return Hold{
		Message: d.ref.Seq, Since: d.since, Client: k.conn.client,
		Address: cmp.Or(k.viewName(), k.queue.node.name), Consumer: k.id, Transaction: d.txn,
	}
}

// holdOf returns nil if no consumer holds an entry.
func (q *queue) holdOf(slot uint32) *Hold {
	if d, ok := q.backlog.Holder(slot).(*Delivery); ok {
		return new(d.describeHold())
	}
	return nil
}

// viewName returns the name of the defined view that the consumer attached to, if it did.
func (k *Consumer) viewName() string {
	if k.via == nil {
		return ""
	}
	return k.request.Name
}
