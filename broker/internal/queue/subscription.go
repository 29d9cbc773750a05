package queue

import (
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/oql"
)

// A Subscription says which of a topic's subscriptions a consumer reads from. One
// that is neither durable nor shared is the consumer's alone, whatever its name.
type Subscription struct {
	Name    string
	Durable bool
	Shared  bool
	Global  bool // named across containers, not within the client's
}

type subscriptionKey struct {
	client, name string
	durable      bool
}

func (s Subscription) key(by *Client) subscriptionKey {
	if s.Global {
		return subscriptionKey{"", s.Name, s.Durable}
	}
	return subscriptionKey{by.Container, s.Name, s.Durable}
}

// A subscription is a queue that is fed by a topic.
type subscription struct {
	// These never change, so senders read them without the lock.
	spec    record.Subscription
	durable bool
	creator *Client // nil after a restart
	query   query
	overran atomic.Bool

	typ    *messageType
	filter *oql.Filter // nil lets everything in
	queue  *queue
	meter  meter
}

func (s *subscription) key() subscriptionKey {
	return subscriptionKey{s.spec.Client, s.spec.Name, s.durable}
}

func (s *subscription) named() bool { return s.durable || s.spec.Shared }

// checkUse is for a client that found the subscription by its name, and so may not know its topic.
func (s *subscription) checkUse(by *Client) error {
	err := by.checkUse(auth.Receive, s.spec.Topic)
	if err != nil && !by.sees(s.spec.Topic) {
		return errorf(Unauthorized, "user %s lacks the receive right on the topic of the subscription %s", quote(by.User()), quote(s.spec.Name))
	}
	return err
}

// excludes reports whether no-local keeps a sender's messages out. A durable
// subscription outlives connections, so there it goes by container.
func (s *subscription) excludes(sender *Client) bool {
	if !s.spec.NoLocal {
		return false
	}
	return sender == s.creator || s.durable && sender.Container == s.spec.Client
}

func (qy query) compileFilter(t *messageType) (*oql.Filter, error) {
	if len(qy.preds) == 0 {
		return nil, nil
	}
	filter, err := oql.CompileFilter(qy.preds, t.def)
	return filter, misfit(t, err)
}

// subscribe seats a consumer at the subscription that it asks for. The link's
// type, SP and selector decide what enters; its OF is its own.
func (c *Core) subscribe(k *Consumer, topic *node, req Request) error {
	schema := c.schema.Load()
	entering, err := query{typ: k.query.typ, preds: k.query.preds}.withImpliedType(topic.def)
	if err != nil {
		return err
	}
	if k.query, err = (query{typ: entering.typ, order: k.query.order}).withImpliedType(topic.def); err != nil {
		return err
	}
	t, err := schema.typeFor(k.query.typ, topic.def)
	if err != nil {
		return err
	}
	p, err := k.query.compile(t)
	if err != nil {
		return err
	}
	key := req.Subscription.key(k.client)
	wanted := &subscription{
		spec: record.Subscription{
			Client: key.client, Name: key.name, Shared: req.Subscription.Shared, Topic: topic.name,
			Type: entering.typ, SP: req.SP, Selector: req.Selector, NoLocal: req.NoLocal,
		},
		durable: key.durable, creator: k.client, query: entering, typ: untyped,
	}
	if entering.typ != "" {
		wanted.typ = t
	}
	if wanted.filter, err = entering.compileFilter(wanted.typ); err != nil {
		return err
	}
	if wanted.durable && topic.origin == record.Temporary {
		return errorf(Invalid, "temporary %s cannot have durable subscriptions", topic)
	}
	old := c.subscriptions[key]
	resumed := old != nil && old.spec == wanted.spec
	if p.index != nil && (!resumed || old.queue.needsView(p)) {
		if err := c.roomForViews(1); err != nil {
			return err
		}
	}
	s, err := c.ensureSubscription(k.client, topic, wanted)
	if err != nil {
		return err
	}
	c.seat(k, s.queue, p, false)
	return nil
}

// ensureSubscription finds or makes a subscription. As JMS has it, asking for an
// idle one with other terms replaces it.
func (c *Core) ensureSubscription(by *Client, topic *node, wanted *subscription) (*subscription, error) {
	if old := c.subscriptions[wanted.key()]; old != nil && wanted.named() {
		if err := old.checkUse(by); err != nil {
			return nil, err
		}
		busy := len(old.queue.consumers) > 0
		switch {
		case old.spec.Shared != wanted.spec.Shared:
			return nil, errorf(Locked, "a shared and an unshared durable subscription cannot both be named %s", quote(old.spec.Name))
		case busy && !old.spec.Shared:
			return nil, errorf(Locked, "%s has a consumer already", old.queue)
		case old.spec == wanted.spec:
			return old, nil
		case busy:
			return nil, errorf(Locked, "%s is in use with another topic, type, SP or selector", old.queue)
		}
		c.cfg.Log.Info("replacing a subscription whose terms changed", zap.Stringer("queue", old.queue), zap.Int64("discarded", old.queue.count))
		c.deleteSubscription(old, nil)
	}
	var id uint64
	if wanted.durable {
		if err := c.store.Room(0); err != nil {
			return nil, storeError(err)
		}
		id = c.put(record.KindSubscription, record.Encode(wanted.spec))
	} else {
		id = c.nextID()
	}
	c.addSubscription(id, topic, wanted)
	return wanted, nil
}

func (c *Core) addSubscription(id uint64, topic *node, s *subscription) {
	s.queue = c.ownedQueue(id, topic)
	s.queue.sub = s
	if s.named() {
		c.subscriptions[s.key()] = s
	}
	topic.subs = append(topic.subs, s)
	topic.publish()
}

func (c *Core) leaveSubscription(s *subscription, unsubscribe bool) error {
	switch busy := len(s.queue.consumers) > 0; {
	case busy && s.durable && unsubscribe:
		return errorf(Locked, "%s has other consumers, so it stays", s.queue)
	case !busy && (unsubscribe || !s.durable):
		c.deleteSubscription(s, nil)
	}
	return nil
}

// deleteSubscription gives reason to the consumers, if there are any.
func (c *Core) deleteSubscription(s *subscription, reason error) {
	c.deleteQueue(s.queue, reason)
	if s.durable {
		c.erase(s.queue.id)
	}
	if s.named() {
		delete(c.subscriptions, s.key())
	}
	topic := s.queue.node
	topic.subs = slices.DeleteFunc(topic.subs, func(other *subscription) bool { return other == s })
	topic.publish()
}

// Recall returns the request that resumes a durable subscription as it is stored.
func (c *Core) Recall(by *Client, name string, global bool) (Request, error) {
	c.mu.Lock()
	defer c.unlock()
	which := Subscription{Name: name, Durable: true, Global: global}
	s := c.subscriptions[which.key(by)]
	if s == nil {
		return Request{}, errorf(NotFound, "no durable subscription %s", quote(name))
	}
	if err := s.checkUse(by); err != nil {
		return Request{}, err
	}
	which.Shared = s.spec.Shared
	return Request{
		Address: Address{Name: s.spec.Topic, Kind: TopicKind, Type: s.spec.Type},
		SP:      s.spec.SP, Selector: s.spec.Selector, NoLocal: s.spec.NoLocal, Subscription: which,
	}, nil
}
