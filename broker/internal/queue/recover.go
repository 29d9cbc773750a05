package queue

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// recovery rebuilds the core from its records without reading a single body.
//
// A definition is rewritten when it changes, so it may come after the entries
// that need it. replay therefore only sorts records into place, and finish
// connects them.
type recovery struct {
	core *Core

	types         []stored[record.Type]
	nodes         []stored[record.Node]
	views         []stored[record.View]
	subscriptions []stored[record.Subscription]
	files         []stored[record.File]
	runs          []stored[record.Run]

	bodies     []uint64 // ascending
	claimed    []bool   // by an entry, for each of bodies
	superseded map[uint64]bool
	garbage    []uint64
	recent     *queue
}

type stored[R record.Rare] struct {
	id    uint64
	value R
}

func collect[R record.Rare](list *[]stored[R], id uint64, data []byte) error {
	value, err := record.Decode[R](data)
	*list = append(*list, stored[R]{id, value})
	return err
}

// What was stored passed the limits of its day, which may have been higher.
var noLimits = oql.Limits{Size: math.MaxInt32, Depth: typesys.MaxDepth}

func newRecovery(c *Core) *recovery {
	return &recovery{core: c, superseded: map[uint64]bool{}}
}

func (r *recovery) replay(id uint64, kind byte, data []byte) (err error) {
	switch kind {
	case record.KindBody:
		r.bodies, r.claimed = append(r.bodies, id), append(r.claimed, false)
	case record.KindEntry:
		err = r.replayEntry(id, data)
	case record.KindDedup:
		err = r.replayDedup(id, data)
	case record.KindSuperseded:
		var seq uint64
		seq, err = record.DecodeSuperseded(data)
		r.superseded[seq] = true
		r.garbage = append(r.garbage, id)
	case record.KindType:
		err = collect(&r.types, id, data)
	case record.KindNode:
		err = collect(&r.nodes, id, data)
	case record.KindView:
		err = collect(&r.views, id, data)
	case record.KindSubscription:
		err = collect(&r.subscriptions, id, data)
	case record.KindFile:
		err = collect(&r.files, id, data)
	case record.KindRun:
		err = collect(&r.runs, id, data)
	default:
		return fmt.Errorf("record %d is of the unknown kind %d: a newer jpmq wrote this store, so upgrade", id, kind)
	}
	if err != nil {
		return fmt.Errorf("record %d: %w; run jpmq check on the data folder", id, err)
	}
	return nil
}

func (r *recovery) replayEntry(id uint64, data []byte) error {
	e, err := record.DecodeEntry(id, data)
	if err != nil {
		return err
	}
	if e.Flags&record.Transient != 0 {
		r.garbage = append(r.garbage, id)
		return nil
	}
	if !r.claim(e.Body) {
		// Harmless if its queue is gone too, as when a commit crossed an
		// unsubscribe. Otherwise restoreQueue reports it.
		e.Body = 0
	}
	if r.recent == nil || r.recent.id != e.Queue {
		r.recent = r.core.queueByID(e.Queue)
	}
	r.recent.account(1, e.Type, e.Size)
	r.recent.entries.load(&e, id, nil)
	return nil
}

// claim counts an entry on a body, and reports whether that body exists.
func (r *recovery) claim(body uint64) bool {
	i := len(r.bodies) - 1 // nearly always
	if i < 0 || r.bodies[i] != body {
		var found bool
		if i, found = slices.BinarySearch(r.bodies, body); !found {
			return false
		}
	}
	if r.claimed[i] {
		r.core.shareBody(body)
	}
	r.claimed[i] = true
	return true
}

func (r *recovery) replayDedup(id uint64, data []byte) error {
	d, err := record.DecodeDedup(data)
	if err != nil {
		return err
	}
	w := &r.core.queueByID(d.Queue).dedup
	s := &sighting{key: string(d.Key), at: d.At, rec: id, synced: true}
	w.add(s)
	w.byAge = append(w.byAge, s)
	return nil
}

func (r *recovery) finish() error {
	c := r.core
	c.suspect = c.lastID
	for _, run := range r.runs {
		if c.run = run.id; run.value.Stopped {
			c.suspect = run.value.Suspect
		}
	}
	for _, f := range r.files {
		c.files[f.value.Path] = appliedFile{f.id, f.value.SHA256}
	}
	if err := r.restoreDefinitions(); err != nil {
		return fmt.Errorf("the stored definitions do not load (run jpmq check on the data folder): %w", err)
	}
	for i, id := range r.bodies {
		if !r.claimed[i] {
			c.erase(id)
		}
	}
	for _, id := range r.garbage {
		c.erase(id)
	}
	for _, q := range c.queues {
		if err := r.restoreQueue(q); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) restoreDefinitions() (err error) {
	c := r.core
	var texts []string
	for _, t := range r.types {
		texts = append(texts, t.value.Text)
	}
	for _, n := range r.nodes {
		texts = append(texts, n.value.Text)
	}
	for _, v := range r.views {
		texts = append(texts, v.value.Text)
	}
	if text := strings.Join(texts, "\n"); strings.TrimSpace(text) != "" {
		if c.catalog, err = c.catalog.Apply(source.New("store", text), defs.Limits{Text: math.MaxInt32, Expr: noLimits}); err != nil {
			return err
		}
	}

	schema := emptySchema(c.catalog)
	c.schema.Store(schema)
	for _, t := range r.types {
		def := c.catalog.Types[t.value.Name]
		if def == nil {
			return fmt.Errorf("record %d does not define the type %s", t.id, quote(t.value.Name))
		}
		schema.add(t.value.ID, def.Type)
		c.typeRecords[def.Name] = t.id
	}
	for _, n := range r.nodes {
		def := c.catalog.Queues[n.value.Name]
		if n.value.Origin == record.Generated {
			def = deadLetterRules(c.catalog, n.value.Name)
		} else if def == nil {
			def = defs.Plain(n.value.Name, n.value.Topic)
		}
		c.addNode(n.value.ID, n.value.Origin, def).rec = n.id
	}
	for _, s := range r.subscriptions {
		if err := r.restoreSubscription(s.id, s.value); err != nil {
			return fmt.Errorf("subscription %s: %w", quote(s.value.Name), err)
		}
	}
	unchanged := &redefinition{core: c, by: &Client{}, catalog: c.catalog, schema: schema}
	for _, v := range r.views {
		def := c.catalog.Views[v.value.Name]
		if def == nil {
			return fmt.Errorf("record %d does not define the view %s", v.id, quote(v.value.Name))
		}
		bound, err := unchanged.bind(def)
		if err != nil {
			return fmt.Errorf("view %s: %w", quote(def.Name), err)
		}
		c.definedViews[def.Name] = &definedView{rec: v.id}
		c.pin(c.definedViews[def.Name], def, bound)
	}
	return nil
}

func (r *recovery) restoreSubscription(id uint64, spec record.Subscription) (err error) {
	c := r.core
	topic := c.nodes[spec.Topic]
	if topic == nil || !topic.def.Topic {
		return fmt.Errorf("no topic %s", quote(spec.Topic))
	}
	s := &subscription{spec: spec, durable: true}
	if s.query, err = parseQuery(spec.Type, spec.SP, spec.Selector, "", noLimits); err != nil {
		return err
	}
	if s.typ, err = c.schema.Load().typeFor(spec.Type, topic.def); err != nil {
		return err
	}
	if s.filter, err = s.query.compileFilter(s.typ); err != nil {
		return err
	}
	c.addSubscription(id, topic, s)
	return nil
}

func (r *recovery) restoreQueue(q *queue) error {
	c := r.core
	if q.node == nil { // deleted while a batch for it was on its way
		c.deleteQueue(q, nil)
		return nil
	}
	refs := q.entries.refs()
	if q.def().KeyText != "" {
		slices.SortFunc(refs, ref.compare)
	}
	types := c.schema.Load().byID
	for typ, n := range q.byType {
		if n > 0 && types[typ] == nil {
			return fmt.Errorf("%s holds messages of a type that is not stored; run jpmq check on the data folder", q)
		}
	}
	for _, next := range refs {
		e := q.entries.at(next.slot)
		switch {
		case e.body == 0:
			return fmt.Errorf("message %d of %s has no body; run jpmq check on the data folder", e.seq, q)
		case r.superseded[e.seq]:
			*q.entries.edit(e) = aside{} // its keys were never entered
			c.remove(q, next.slot)
		default:
			c.activate(q, next.slot)
		}
	}
	c.scheduleForgetting(q)
	c.build(q.byPriority, "")
	return nil
}
