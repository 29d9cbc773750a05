package queue

import "time"

// NodeInfo describes the queue or topic behind a link. For a view, that is its queue.
type NodeInfo struct {
	ID         uint64
	Topic      bool
	Subscribed bool      // it is a topic with at least one subscription
	At         time.Time // by the clock that times dedup_by
}

// Node describes what the producer sends to.
func (p *Producer) Node() NodeInfo { return p.core.describeNode(p.node) }

// Node describes what the consumer reads from.
func (k *Consumer) Node() NodeInfo { return k.core.describeNode(k.queue.node) }

func (c *Core) describeNode(n *node) NodeInfo {
	c.mu.Lock()
	defer c.unlock()
	return NodeInfo{ID: n.id, Topic: n.queue == nil, Subscribed: len(n.subs) > 0, At: time.UnixMilli(c.now())}
}
