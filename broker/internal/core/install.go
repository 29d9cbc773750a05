package core

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// install carries out a plan that has just passed its check. All its records are
// written in one hold of the lock, and so reach the disk as one batch.
func (p *plan) install() {
	c := p.core
	c.published.Store(nil)
	c.rules = p.next
	if len(p.diff.Narrowed) > 0 {
		c.narrowings++
	}
	p.installTypes()
	for k, reason := range p.evicted {
		k.evict(reason)
	}
	p.installDefaults()
	p.installNodes()
	p.installNewTopics()
	p.installPrograms()
	p.installViews()
	if p.file != nil {
		c.rememberFile(*p.file)
	}
	c.published.Store(p.next)
}

func (p *plan) installTypes() {
	c := p.core
	for _, name := range p.diff.Types {
		if p.next.Named(name) == nil {
			c.journal.Erase(c.typeRecords[name])
			delete(c.typeRecords, name)
		} else {
			c.typeRecords[name] = c.journal.Replace(c.typeRecords[name], record.KindType, p.typeRecord(name))
		}
	}
}

func (p *plan) installDefaults() {
	c := p.core
	for _, pattern := range p.diff.Defaults {
		c.journal.Erase(c.defaultsRecords[pattern])
		delete(c.defaultsRecords, pattern)
		if d := p.next.Catalog.Defaults[pattern]; d != nil {
			c.defaultsRecords[pattern] = c.journal.Put(record.KindDefaults, defaultsRecord(d))
		}
	}
}

func (p *plan) installNodes() {
	c := p.core
	if p.drop != nil && p.drop.node != nil {
		p.drop.node.delete(fault.Errorf(fault.Deleted, "%s was dropped", p.drop.node))
	}
	for _, n := range p.replaced {
		n.delete(fault.Errorf(fault.Deleted, "%s was replaced by a definition of another kind", n))
	}
	for _, n := range p.adopting {
		queues := slices.DeleteFunc(n.queues(), func(q *queue) bool { return !p.adoptees[q] })
		if len(queues) > 0 {
			n.adoptThrough = c.journal.LastID()
			p.adoptions = append(p.adoptions, beginAdoption(n, queues))
		}
	}
	for _, name := range p.diff.Nodes {
		n := c.directory.nodes[name]
		if def := p.redefined[n]; def != nil {
			n.redefine(def)
		} else if n == nil {
			p.installNewNode(name)
		}
	}
	for n, def := range p.redefined {
		if n.def != def { // only what it inherits has changed
			n.redefine(def)
		}
	}
}

// A newNode is one that a plan will add, and its record.
type newNode struct {
	*node
	data []byte
}

// buildNodes makes the plan's new nodes ahead, so that a text with thousands of them is
// quick to install. It takes the lock.
func (p *plan) buildNodes() {
	const weight = 8
	c := p.core
	p.newNodes = map[string]newNode{}
	inSlices(c, p.diff.Nodes, func(string) int { return weight }, func(names []string) {
		for _, name := range names {
			if def := p.next.Catalog.Queues[name]; def != nil && c.directory.nodes[name] == nil {
				p.newNodes[name] = p.buildNode(def)
			}
		}
	})
}

func (p *plan) buildNode(def *defs.Queue) newNode {
	n := p.core.directory.newNode(p.core.journal.NextID(), record.Defined, def)
	return newNode{n, n.encode()}
}

// installNewNode adds the node with a name, if the plan defines one.
func (p *plan) installNewNode(name string) {
	n, built := p.newNodes[name]
	if !built {
		def := p.next.Catalog.Queues[name]
		if def == nil {
			return
		}
		n = p.buildNode(def) // the name was in use until now
	}
	p.core.directory.enter(n.node)
	n.record = p.core.journal.Put(record.KindNode, n.data)
}

func (n *node) empty() bool {
	return !slices.ContainsFunc(n.queues(), func(q *queue) bool { return q.size() > 0 })
}

func (n *node) redefine(def *defs.Queue) {
	c, old := n.core, n.def
	n.def = def
	if defined := c.rules.Catalog.Queues[n.name] != nil; defined && (n.origin != record.Defined || def.Text != old.Text) {
		n.origin = record.Defined
		n.write()
	}
	n.publishRoutes()
	for p := range n.producers {
		if _, err := c.rules.TypeFor(p.typ, def); err != nil {
			p.evict(fault.Errorf(fault.Deleted, "%s was redefined: %w", n, err))
		}
	}
	for _, q := range n.queues() {
		if def.DedupText != old.DedupText {
			q.backlog.ForgetAllKeys(c.journal.Erase)
		}
		q.applyPolicy()
		for k := range q.consumers {
			k.updateDemand()
		}
	}
}

// installPrograms replaces all that was compiled for an older type. Even a widening can
// change what an expression selects, so the views are built again.
func (p *plan) installPrograms() {
	c := p.core
	if len(p.diff.Types) == 0 {
		return
	}
	topics := map[*node]bool{}
	for s, filter := range p.filters {
		if filter.err == nil && !s.queue.deleted {
			s.route.Type, s.route.Filter = filter.result.Type, filter.result.Filter
			topics[s.queue.node] = true
		}
	}
	for n := range topics {
		n.publishRoutes()
	}
	for v := range c.views.all {
		if !p.next.Current(v.spec.Type) {
			v.drop()
		}
	}
	for k, program := range p.programs {
		if k.err == nil {
			k.program = program.result
			k.rejoin()
		}
	}
}

func (p *plan) installViews() {
	c := p.core
	for _, name := range p.diff.Views {
		dv := c.directory.definedViews[name]
		bound, stays := p.views[name]
		if !stays {
			dv.unpin(dv.view)
			c.journal.Erase(dv.record)
			delete(c.directory.definedViews, name)
			continue
		}
		def := bound.result.def
		if dv == nil {
			dv = &definedView{}
			c.directory.definedViews[name] = dv
		}
		if dv.def == nil || dv.def.Text != def.Text {
			dv.record = c.journal.Replace(dv.record, record.KindView, viewRecord(def))
		}
		dv.boundView = bound.result
		dv.pin(c.directory.deadLetterQueue(def.From).queue) // only a dead-letter queue can be missing
	}
	c.views.trim(0)
}
