package core

import (
	"github.com/jpmq/jpmq/internal/nodename"
)

// FindSubscription returns the request that resumes the durable subscription at the address
// topic::name. That is a global one of that name, or else a container's, whose name may
// be written after its container id and a dot, as in Artemis. It checks no rights.
//
// If there is none, the request is for a new one, which is global and shared.
func (c *Core) FindSubscription(topic, name string) (req Request, found bool) {
	c.lock()
	defer c.unlock()
	req.Address = Address{Name: topic, Kind: TopicKind}
	req.Subscription = Subscription{Name: name, Durable: true, Shared: true, Global: true, Addressed: true}
	s := c.directory.addressedSubscription(topic, name)
	if s == nil {
		if c.directory.subscriptions[subscriptionKey{"", name, true}] != nil { // of another topic
			req.Subscription.Name = nodename.Qualified(topic, name)
		}
		return req, false
	}
	req.Type, req.SP, req.Selector, req.NoLocal = s.spec.Type, s.spec.SP, s.spec.Selector, s.spec.NoLocal
	req.Subscription.Name, req.Subscription.Shared = s.spec.Name, s.spec.Shared
	req.Subscription.Global, req.Subscription.container = s.spec.Client == "", s.spec.Client
	return req, true
}

func (d *directory) addressedSubscription(topic, name string) *subscription {
	for _, global := range []string{name, nodename.Qualified(topic, name)} {
		if s := d.subscriptions[subscriptionKey{"", global, true}]; s != nil && s.spec.Topic == topic {
			return s
		}
	}
	for dot := range len(name) {
		if name[dot] != '.' {
			continue
		}
		if s := d.subscriptions[subscriptionKey{name[:dot], name[dot+1:], true}]; s != nil && s.spec.Topic == topic {
			return s
		}
	}
	return nil
}
