package core

import (
	"cmp"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Subscription says which of a topic's subscriptions a consumer reads from. One
// that is neither durable nor shared is the consumer's alone, whatever its name.
type Subscription struct {
	Name    string
	Durable bool
	Shared  bool
	Global  bool // named across containers, not within the client's
	// Addressed means that the link found it by an address. Such a link never replaces or ends it.
	Addressed bool

	container string // if it is not the client's
}

type subscriptionKey struct {
	client, name string
	durable      bool
}

func (s Subscription) key(by *access.Client) subscriptionKey {
	if s.Global {
		return subscriptionKey{"", s.Name, s.Durable}
	}
	return subscriptionKey{cmp.Or(s.container, by.Container), s.Name, s.Durable}
}

// A subscription is a queue that is fed by a topic.
type subscription struct {
	// These never change.
	spec    record.Subscription
	durable bool
	creator *access.Client // nil after a restart
	query   rules.Query    // of what enters
	queue   *queue

	route ingest.Route
	meter meter.Meter
}

func (s *subscription) key() subscriptionKey {
	return subscriptionKey{s.spec.Client, s.spec.Name, s.durable}
}

func (s *subscription) named() bool { return s.durable || s.spec.Shared }

// checkUse is for a client that found the subscription by its name, and so may not know its topic.
func (s *subscription) checkUse(by *access.Client) error {
	err := checkReceive(by, s.spec.Topic, s.spec.Pattern)
	if err != nil && !by.Sees(s.spec.Topic) {
		return fault.Errorf(fault.Unauthorized, "user %s lacks the receive right on the topic of the subscription %s",
			source.Quote(by.User()), source.Quote(s.spec.Name))
	}
	return err
}

// isLocal reports whether no-local keeps a sender's messages out. A durable subscription
// outlives connections, so there it goes by container. It does not need the lock.
func (s *subscription) isLocal(sender *access.Client) bool {
	return sender == s.creator || s.durable && sender.Container == s.spec.Client
}

// compileForTopic makes the subscription that a link asks for. The link's type, SP and
// selector decide what enters; its OF is its own. It does not need the lock.
func (a *attachment) compileForTopic() error {
	req := &a.request
	asked, err := a.asked.Bind(req.Params)
	if err != nil {
		return err
	}
	sp := req.SP
	if sp != "" && a.asked.Preds[0].HasParams() {
		sp = asked.Preds[0].String() // which has the values, and so can be stored
	}
	entering, err := rules.Query{Type: asked.Type, Preds: asked.Preds}.WithImpliedType(a.def)
	if err != nil {
		return err
	}
	a.query, a.program, err = a.rules.CompileFor(rules.Query{Type: entering.Type, Order: asked.Order}, a.def, nil)
	if err != nil {
		return err
	}
	key := req.Subscription.key(a.conn.client)
	a.sub = &subscription{
		spec: record.Subscription{
			Client: key.client, Name: key.name, Shared: req.Subscription.Shared, Topic: a.node.name,
			Type: entering.Type, SP: sp, Selector: req.Selector, NoLocal: req.NoLocal, Pattern: a.isPattern,
		},
		durable: key.durable, creator: a.conn.client, query: entering,
	}
	a.sub.route.Type, a.sub.route.Filter, err = a.rules.CompileFilter(entering, a.def)
	return err
}

// subscribe finds or makes the subscription, and joins it.
func (a *attachment) subscribe() error {
	c, topic, wanted := a.conn.core, a.node, a.sub
	if wanted.durable && topic.origin == record.Temporary {
		return fault.Errorf(fault.Invalid, "temporary %s cannot have durable subscriptions", topic)
	}
	var old *subscription
	if wanted.named() {
		old = c.directory.subscriptions[wanted.key()]
	}
	if old != nil {
		if err := old.checkTakeover(a.conn.client, wanted); err != nil {
			return err
		}
	}
	resumes := old != nil && old.sameTerms(wanted)
	if old != nil && !resumes && a.request.Subscription.Addressed {
		return fault.Errorf(fault.Locked, "%s has another type, SP or selector; attach with none to take it as it is, or drop it first", old.queue)
	}
	if needsView := a.program.Index != nil || a.def.FairText != ""; needsView {
		var existing *view
		if resumes {
			existing = old.queue.findView(a.choose(old.queue))
		}
		if err := c.views.admit(a.conn.client, existing); err != nil {
			return err
		}
	}
	if resumes {
		a.join(old.queue)
		return nil
	}
	if err := topic.createSubscription(wanted, old); err != nil {
		return err
	}
	if wanted.durable {
		a.conn.client.Audit(c.cfg.Log).Info("subscribed", zap.Stringer("subscription", wanted.queue), zap.Bool("replaced", old != nil))
	}
	a.join(wanted.queue)
	return nil
}

// sameTerms reports whether two subscriptions take the same messages, however their
// expressions are spelt.
func (s *subscription) sameTerms(other *subscription) bool {
	a, b := s.spec, other.spec
	sameParts := (a.SP == "") == (b.SP == "")
	a.SP, a.Selector = b.SP, b.Selector
	return a == b && sameParts && samePreds(s.query.Preds, other.query.Preds)
}

func samePreds(a, b []*oql.Expr) bool {
	return slices.EqualFunc(a, b, func(x, y *oql.Expr) bool {
		return x.String() == y.String()
	})
}

// checkTakeover says why a client that asks for the subscription's name can neither
// resume nor replace it. As JMS has it, asking for an idle one with other terms replaces it.
func (s *subscription) checkTakeover(by *access.Client, wanted *subscription) error {
	if err := s.checkUse(by); err != nil {
		return err
	}
	switch busy := len(s.queue.consumers) > 0; {
	case s.spec.Shared != wanted.spec.Shared:
		return fault.Errorf(fault.Locked, "a shared and an unshared durable subscription cannot both be named %s", source.Quote(s.spec.Name))
	case busy && !s.spec.Shared:
		return fault.Errorf(fault.Locked, "%s has a consumer already", s.queue)
	case s.sameTerms(wanted):
		return nil
	case busy:
		return fault.Errorf(fault.Locked, "%s is in use with another topic, type, SP or selector", s.queue)
	}
	return s.queue.checkDeletable()
}

// createSubscription adds a subscription in place of old, which may be nil.
func (n *node) createSubscription(s, old *subscription) error {
	c := n.core
	var data []byte
	if s.durable {
		data = record.Encode(s.spec)
		if err := c.space.admit(journal.Cost(len(data))); err != nil {
			return err
		}
	}
	if old != nil {
		log := c.cfg.Log.Info
		if old.queue.size() > 0 {
			log = c.cfg.Log.Warn
		}
		log("replacing a subscription whose terms changed", zap.Stringer("queue", old.queue), zap.Int("discarded", old.queue.size()))
	}
	if s.durable {
		n.addSubscription(c.journal.Put(record.KindSubscription, data), s)
	} else {
		n.addSubscription(c.journal.NextID(), s)
	}
	if old != nil { // only now, or a pattern would end with it
		old.delete(nil)
	}
	n.publishRoutes()
	return nil
}

// addSubscription takes one whose route has its type and filter.
func (n *node) addSubscription(id uint64, s *subscription) {
	c := n.core
	s.queue = c.directory.ensureQueue(id)
	s.queue.open(n, s)
	s.route.Queue, s.route.Views = id, &s.queue.published
	s.route.Overruns = c.overruns.For(s.spec.SP + s.spec.Selector)
	s.route.MayPostpone = true
	if s.spec.NoLocal {
		s.route.Excludes = s.isLocal
	}
	if s.named() {
		c.directory.subscriptions[s.key()] = s
	}
	if s.spec.Pattern {
		c.directory.addPattern(n)
	}
	n.subs = append(n.subs, s)
}

// leave follows the end of one of the subscription's consumers.
func (s *subscription) leave(unsubscribe bool) error {
	switch busy := len(s.queue.consumers) > 0; {
	case busy && s.durable && unsubscribe:
		return fault.Errorf(fault.Locked, "%s has other consumers, so it stays", s.queue)
	case busy || s.durable && !unsubscribe:
		return nil
	}
	if err := s.queue.checkDeletable(); err != nil {
		return err
	}
	s.delete(nil)
	return nil
}

// delete gives reason to the consumers, if there are any.
func (s *subscription) delete(reason error) {
	s.discard(reason)
	topic := s.queue.node
	topic.subs = slices.DeleteFunc(topic.subs, func(other *subscription) bool { return other == s })
	topic.publishRoutes()
	if topic.origin == record.Pattern && len(topic.subs) == 0 {
		topic.delete(nil)
	}
}

// discard is delete for a topic that goes too.
func (s *subscription) discard(reason error) {
	c := s.queue.core
	s.queue.delete(reason)
	if s.durable {
		c.journal.Erase(s.queue.id)
	}
	if c.directory.subscriptions[s.key()] == s {
		delete(c.directory.subscriptions, s.key())
	}
}

// FindDurable returns the request that resumes a durable subscription as it is stored.
func (conn *Connection) FindDurable(name string, global bool) (Request, error) {
	c := conn.core
	c.lock()
	defer c.unlock()
	which := Subscription{Name: name, Durable: true, Global: global}
	s := c.directory.subscriptions[which.key(conn.client)]
	if s == nil {
		return Request{}, fault.Errorf(fault.NotFound, "no durable subscription %s", source.Quote(name))
	}
	if err := s.checkUse(conn.client); err != nil {
		return Request{}, err
	}
	which.Shared = s.spec.Shared
	return Request{
		Address: Address{Name: s.spec.Topic, Kind: TopicKind, Type: s.spec.Type},
		SP:      s.spec.SP, Selector: s.spec.Selector, NoLocal: s.spec.NoLocal, Subscription: which,
	}, nil
}
