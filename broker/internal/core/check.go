package core

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/review"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// check says why the plan cannot be installed now, apart from what only a survey can tell.
func (p *plan) check() error {
	c := p.core
	p.findings = review.New(p.by, p.src)
	p.redefined, p.evicted = map[*node]*defs.Queue{}, map[*Consumer]error{}
	p.replaced, p.adopting = nil, nil
	if p.drop != nil {
		if err := p.drop.check(c); err != nil {
			return err
		}
	}
	p.checkDeadLetterNames()
	for _, n := range p.affectedNodes() {
		p.findings.About(p.by.Sees, n.name, func() { p.checkNode(n) })
	}
	newViews, costOfTopics := p.checkViews(), p.checkFeeds()
	if err := p.findings.Err(); err != nil {
		return err
	}
	for _, n := range p.replaced {
		if err := n.checkDeletable(); err != nil {
			return err
		}
	}
	if err := c.views.checkRoom(newViews); err != nil {
		return err
	}
	cost := p.cost + costOfTopics
	if p.freesRoomOfKeys(cost) {
		return nil
	}
	return c.space.admit(cost)
}

// freesRoomOfKeys reports whether a short text makes queues forget dedup keys that take more room
// than it does. It may then draw on the reserve, or a store that is full of keys would have no way out.
func (p *plan) freesRoomOfKeys(cost int64) bool {
	const mostCost, leastKeyBytes = 32 << 10, 16
	var keys int
	for n, def := range p.redefined {
		for _, q := range n.queues() {
			switch {
			case !q.storesBodies() || q.transient():
			case def.DedupText != n.def.DedupText:
				keys += q.backlog.DedupKeys()
			default:
				keys += q.backlog.DedupKeysBefore(p.core.now - def.DedupWindow.Milliseconds())
			}
		}
	}
	return keys > 0 && cost <= min(mostCost, int64(keys)*leastKeyBytes)
}

func (n *node) checkDeletable() error {
	for _, q := range n.queues() {
		if err := q.checkDeletable(); err != nil {
			return err
		}
	}
	return nil
}

// affectedNodes returns those to check, by name, so that errors do not depend on chance.
func (p *plan) affectedNodes() (nodes []*node) {
	all := p.core.directory.nodes
	names := p.diff.Nodes
	if p.diff.Outdated { // any node may hold a type, or have a link that names it
		names = slices.Clone(names)
		for name, n := range all {
			if p.outdates(n) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
	}
	if len(p.diff.Defaults) > 0 {
		names = slices.Clone(names)
		for name, n := range all {
			if n.inherits() && slices.ContainsFunc(p.diff.Defaults, func(text string) bool { return pattern.Match(text, name) }) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
	}
	for _, name := range names {
		if n := all[name]; n != nil && (p.drop == nil || n != p.drop.node) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// outdates reports whether the plan changes the type of a node's message, subscription or consumer.
func (p *plan) outdates(n *node) bool {
	if n.queue != nil {
		return p.outdatesQueue(n.queue)
	}
	return slices.ContainsFunc(n.subs, func(s *subscription) bool {
		return !p.next.Current(s.route.Type) || p.outdatesQueue(s.queue)
	})
}

func (p *plan) outdatesQueue(q *queue) bool {
	for id := range q.backlog.Types() {
		if p.old.Type(id) != p.next.Type(id) {
			return true
		}
	}
	for k := range q.consumers {
		if !p.next.Current(k.program.Type) {
			return true
		}
	}
	return false
}

// checkDeadLetterNames makes sure that every dead letter will find a queue.
func (p *plan) checkDeadLetterNames() {
	const reserved = "names that end in " + rules.DeadSuffix + " are for dead-letter queues"
	catalog := p.next.Catalog
	for _, text := range p.diff.Defaults {
		if d := catalog.Defaults[text]; d != nil && p.isTopic(d.DeadLetter) {
			p.findings.Refuse(d.At, "a dead_letter must be a queue, but %s is a topic", source.Quote(d.DeadLetter))
		}
	}
	for _, name := range p.diff.Nodes {
		def, isReserved := catalog.Queues[name], strings.HasSuffix(name, rules.DeadSuffix)
		if v := catalog.Views[name]; v != nil && isReserved {
			p.findings.Refuse(v.At, reserved)
		}
		if def == nil {
			continue
		}
		if def.Topic && isReserved {
			p.findings.Refuse(def.At, reserved)
		}
		// The catalog knows of defined topics, but not of those that were created on first use.
		if target := p.core.directory.nodes[def.DeadLetter]; target != nil && target.queue == nil && p.isTopic(target.name) {
			p.findings.About(p.by.Sees, name, func() {
				p.findings.Refuse(def.At, "the dead_letter of %s must be a queue, but %s is a topic", source.Quote(name), source.Quote(target.name))
			})
		}
	}
}

func (p *plan) isTopic(name string) bool {
	def := p.definitionOf(name)
	return def != nil && def.Topic
}

func (p *plan) checkNode(n *node) {
	def := p.definitionOf(n.name)
	if n.origin == record.Pattern && p.next.Catalog.Queues[n.name] != nil {
		p.findings.Refuse(def.At, "%s is a pattern with subscriptions; end them first", source.Quote(n.name))
		return
	}
	if def == nil || def.Topic != n.def.Topic {
		p.checkReplacement(n, def)
		return
	}
	if def != n.def {
		p.redefined[n] = def
	}
	defined := p.next.Catalog.Queues[n.name] != nil
	if defined && p.adopts(n) {
		p.adopting = append(p.adopting, n)
	}
	for _, q := range n.queues() {
		p.checkKeys(q, def)
		if defined || n.inherits() && def != n.def {
			p.checkBacklog(q, def)
		}
		if q.sub != nil {
			p.checkSubscription(q.sub, def)
		}
		for k := range q.consumers {
			p.checkConsumer(k, def)
		}
	}
}

// adopts reports whether an untyped node gains an ACCEPT, and so must type its messages.
func (p *plan) adopts(n *node) bool {
	def := p.next.Catalog.Queues[n.name]
	return def != nil && len(def.Accepts) > 0 && len(n.def.Accepts) == 0 && def.Topic == n.def.Topic
}

func (p *plan) checkReplacement(n *node, by *defs.Queue) {
	var at defs.Place
	if by != nil {
		at = by.At
	} else {
		at = p.next.Catalog.Views[n.name].At
	}
	for _, q := range n.queues() {
		switch {
		case q.size() > 0:
			p.findings.Refuse(at, "cannot replace %s by something of another kind while it holds %s", q, fault.Plural(q.size(), "message"))
		case q.sub != nil && q.sub.durable:
			p.findings.Refuse(at, "cannot replace %s by something of another kind while it has the durable subscription %s", n, source.Quote(q.sub.spec.Name))
		}
	}
	p.replaced = append(p.replaced, n)
}

func (p *plan) checkBacklog(q *queue, def *defs.Queue) {
	if q.size() == 0 {
		return
	}
	old, held := q.def(), fault.Plural(q.size(), "message")
	at := p.causeOf(def)
	p.warnOfDrops(q, def)
	switch {
	case def.KeyText != old.KeyText:
		p.findings.Refuse(at, "group_by, dedup_by and last_value_by change only while a queue is empty, and %s holds %s", q, held)
	case def.Durable != old.Durable:
		p.findings.Refuse(at, "durable changes only while a queue is empty, and %s holds %s", q, held)
	case len(old.Accepts) == 0 && len(def.Accepts) > 0 && q.staged > 0:
		p.findings.Refuse(def.At, "%s cannot gain an ACCEPT while an open transaction has sent to it", q)
	case len(def.Accepts) > 0 || q.node.origin != record.Generated: // which has no ACCEPT of its own to drop
		p.checkAccepts(q, def)
	}
}

// checkKeys refuses a change of type under which new messages would not match the keys of stored ones.
func (p *plan) checkKeys(q *queue, def *defs.Queue) {
	if def.KeyText != q.def().KeyText || q.size()+q.backlog.DedupKeys() == 0 {
		return
	}
	for _, was := range q.def().Accepts {
		t := p.next.Catalog.Types[was.Type.Name]
		if t == nil {
			continue
		}
		switch field := rules.RekeyedField(def.KeyText, was.Type, t.Type); {
		case field != "" && q.size() > 0:
			p.findings.Refuse(t.At, "this would change the keys that %s takes from the field %s, which is safe only while it is empty, and it holds %s",
				q, source.Quote(field), fault.Plural(q.size(), "message"))
		case rules.RekeyedField(def.DedupText, was.Type, t.Type) != "" && p.by.Sees(q.node.name):
			p.findings.Warn("this changes the dedup_by keys of %s, so a repeat of an earlier message will be stored", q)
		}
	}
}

// causeOf returns where the text changes a definition: at its name, or at DEFAULTS that match it.
func (p *plan) causeOf(def *defs.Queue) defs.Place {
	for _, text := range p.diff.Defaults {
		if d := p.next.Catalog.Defaults[text]; d != nil && !def.At.In(p.src) && pattern.Match(text, def.Name) {
			return d.At
		}
	}
	return def.At
}

// warnOfDrops warns if when_full will drop messages as soon as the definition applies.
func (p *plan) warnOfDrops(q *queue, def *defs.Queue) {
	used := q.backlog.Usage()
	tooMany, tooLarge := def.MaxMessages > 0 && used.Messages > def.MaxMessages, def.MaxBytes > 0 && used.Bytes > def.MaxBytes
	if def.WhenFull == defs.Reject || !tooMany && !tooLarge || !p.by.Sees(q.node.name) {
		return
	}
	if !def.DeadLetterSet && q.backlog.DeadLetters() == q.backlog.Len() {
		p.findings.Warn("%s holds only dead letters, which when_full drops only if the queue also has SET dead_letter", q)
		return
	}
	fate := "dead-letters"
	if def.DeadLetter == "" {
		fate = "discards"
	}
	p.findings.Warn("%s holds %s of %d bytes, so when_full %s those past its new limits at once", q, fault.Plural(q.size(), "message"), used.Bytes, fate)
}

// checkAccepts makes sure that a queue goes on accepting the types of its messages.
func (p *plan) checkAccepts(q *queue, def *defs.Queue) {
	for _, id := range slices.Sorted(slices.Values(q.heldTypes())) {
		was, t := p.old.Type(id), p.next.Type(id)
		accept := q.def().AcceptFor(was.Def)
		if accept == nil || t == nil || def.AcceptFor(t.Def) != nil {
			continue
		}
		held := fault.Plural(q.countOf(id), "message")
		if def.AcceptFor(p.next.Named(accept.Type.Name).Def) == nil {
			p.findings.Refuse(def.At, "cannot drop ACCEPT %s while %s holds %s of that type", accept.Type.Name, q, held)
		} else {
			p.findings.Refuse(p.next.Catalog.Types[t.Name].At, "%s must extend %s while %s holds %s of that type", t.Name, accept.Type.Name, q, held)
		}
	}
}

func (p *plan) checkSubscription(s *subscription, def *defs.Queue) {
	if _, err := p.next.ReceivableType(s.query.Type, def, nil); err != nil {
		if s.durable {
			p.findings.Refuse(def.At, "this would break %s: %v", s.queue, err)
		}
		return // a plain one ends with its consumers, who are evicted
	}
	if p.next.Current(s.route.Type) {
		return
	}
	if err := p.filterFor(s, def).err; err != nil {
		p.findings.RefuseType(p.next.Catalog.Types[s.query.Type], s.queue.String(), err)
	}
}

func (p *plan) checkConsumer(k *Consumer, def *defs.Queue) {
	q := k.queue
	if k.via != nil && p.endsView(k.via) {
		return
	}
	if def != q.def() {
		held := q.heldTypes()
		if q.sub != nil {
			held = nil
		}
		if _, err := p.next.ReceivableType(k.query.Type, def, held); err != nil {
			p.evicted[k] = fault.Errorf(fault.Deleted, "%s was redefined: %w", q, err)
			return
		}
	}
	if p.next.Current(k.program.Type) {
		return
	}
	if err := p.programFor(k, k.program.Type).err; err != nil {
		p.findings.About(p.by.MayInspect, k.request.Name, func() {
			p.findings.RefuseType(p.next.Catalog.Types[k.query.Type], "a link attached to "+q.String(), err)
		})
	}
}

// endsView reports whether the plan drops a defined view or changes its meaning.
func (p *plan) endsView(dv *definedView) bool {
	def := p.next.Catalog.Views[dv.def.Name]
	return def == nil || def.Canonical != dv.def.Canonical
}

// checkViews returns how many defined views are new.
func (p *plan) checkViews() (added int) {
	for _, name := range p.diff.Views {
		existing := p.core.directory.definedViews[name]
		if existing != nil && p.endsView(existing) {
			for _, k := range existing.consumers() {
				p.evicted[k] = fault.Errorf(fault.Deleted, "the view %s was redefined or dropped", source.Quote(name))
			}
		}
		bound, stays := p.views[name]
		if bound.err != nil {
			p.findings.About(p.by.Sees, name, func() { p.findings.RefuseView(p.next.Catalog.Views[name], bound.err) })
		}
		if existing != nil && !p.endsView(existing) && bound.err == nil && p.by.Sees(name) {
			if was, is := existing.query.Type, bound.result.query.Type; is != was {
				p.findings.Warn("the view %s has no TYPE, and now selects %s in place of %s", source.Quote(name), is, was)
			}
		}
		if stays && existing == nil {
			added++
		}
	}
	return added
}
