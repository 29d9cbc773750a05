package core

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A recovery rebuilds a core from its records without reading a single body.
//
// A definition is rewritten when it changes, so it may come after the entries that need
// it. The replay therefore only fills the backlogs, and the rest is connected afterwards.
type recovery struct {
	*journal.Contents
	core   *Core
	recent *queue
}

// What was stored passed the limits of its day, which may have been higher.
var noLimits = oql.Limits{Size: math.MaxInt32, Depth: typesys.MaxDepth}

// recoverFromLog takes the lock.
func recoverFromLog(c *Core, open openJournal) (err error) {
	r := &recovery{core: c}
	c.journal, r.Contents, err = open(r)
	if err != nil {
		return err
	}
	c.lock()
	defer c.unlock()
	if err := r.connect(); err != nil {
		c.tasks.Stop()
		c.journal.Discard() // a store that we do not understand stays as it is
		return err
	}
	c.published.Store(c.rules)
	_ = c.writeRun(false) // with no room there is no record, which says the same
	r.resumeAdoptions()
	return nil
}

// RestoreEntry implements journal.Queues.
func (r *recovery) RestoreEntry(id uint64, e *record.Entry) {
	if r.recent == nil || r.recent.id != e.Queue {
		r.recent = r.core.directory.ensureQueue(e.Queue)
	}
	r.recent.restore(id, e)
}

// restore loads a stored entry. A queue of only plain ones can serve without a look at each,
// so that a takeover does not grow with it.
func (q *queue) restore(id uint64, e *record.Entry) (slot uint32) {
	timed := e.Expires != 0 || e.Due != 0
	keyed := len(e.Group)+len(e.LastValue) > 0
	if timed || keyed || e.Body == 0 || e.Flags&record.Unfiltered != 0 {
		q.mustScan = true
	}
	return q.backlog.Load(e, id, nil)
}

// RestoreDedup implements journal.Queues.
func (r *recovery) RestoreDedup(id uint64, d record.Dedup) {
	r.core.directory.ensureQueue(d.Queue).backlog.Remember(d.Key, d.At, id)
}

func (r *recovery) connect() error {
	c := r.core
	c.seqAtCrash = c.journal.LastID()
	for _, run := range r.Runs {
		c.runRecord = run.ID
		if run.Record.Stopped {
			c.seqAtCrash = run.Record.Suspect
		}
	}
	for _, f := range r.Files {
		c.files[f.Record.Path] = appliedFile{f.ID, f.Record.SHA256}
	}
	for _, restore := range []func() error{r.restoreRules, r.restoreNodes, r.restoreViews} {
		if err := restore(); err != nil {
			return fmt.Errorf("the stored definitions do not load (run jpmq check on the data folder): %w", err)
		}
	}
	for _, q := range c.directory.queues {
		if q.node == nil { // it was deleted, and not yet emptied
			q.delete(nil)
		} else if err := r.activate(q); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) restoreRules() (err error) {
	c := r.core
	var texts []string
	ids := map[string]uint16{}
	for _, t := range r.Types {
		texts = append(texts, t.Record.Text)
		ids[t.Record.Name], c.typeRecords[t.Record.Name] = t.Record.ID, t.ID
	}
	for _, n := range r.Nodes {
		texts = append(texts, n.Record.Text)
	}
	for _, v := range r.Views {
		texts = append(texts, v.Record.Text)
	}
	for _, d := range r.Defaults {
		texts = append(texts, d.Record.Text)
		c.defaultsRecords[d.Record.Pattern] = d.ID
	}
	catalog := &defs.Catalog{}
	if text := strings.Join(texts, "\n"); strings.TrimSpace(text) != "" {
		if catalog, err = catalog.Apply(source.New(defs.Stored, text), defs.Limits{Text: math.MaxInt32, Expr: noLimits}); err != nil {
			return err
		}
	}
	c.rules, err = rules.Restore(catalog, ids)
	return err
}

func (r *recovery) restoreNodes() error {
	c := r.core
	for _, stored := range r.Nodes {
		spec := stored.Record
		def := c.rules.Catalog.Queues[spec.Name]
		if spec.Origin == record.Generated {
			def = c.rules.Generated(spec.Name)
		} else if def == nil {
			def = c.rules.Catalog.Undefined(spec.Name, spec.Topic)
		}
		n := c.directory.addNode(spec.ID, spec.Origin, def)
		n.record, n.adoptThrough = stored.ID, spec.AdoptThrough
	}
	for _, s := range r.Subscriptions {
		if err := r.restoreSubscription(s.ID, s.Record); err != nil {
			return fmt.Errorf("subscription %s: %w", source.Quote(s.Record.Name), err)
		}
	}
	for _, n := range c.directory.nodes {
		if len(n.subs) > 0 {
			n.publishRoutes()
		}
	}
	return nil
}

func (r *recovery) restoreSubscription(id uint64, spec record.Subscription) (err error) {
	c := r.core
	topic := c.directory.nodes[spec.Topic]
	if topic == nil && spec.Pattern {
		topic = c.directory.newPattern(spec.Topic)
	}
	if topic == nil || !topic.def.Topic {
		return fmt.Errorf("no topic %s", source.Quote(spec.Topic))
	}
	s := &subscription{spec: spec, durable: true}
	if s.query, err = rules.ParseQuery(spec.Type, spec.SP, spec.Selector, "", noLimits); err != nil {
		return err
	}
	if s.route.Type, s.route.Filter, err = c.rules.CompileFilter(s.query, topic.def); err != nil {
		return err
	}
	topic.addSubscription(id, s)
	return nil
}

func (r *recovery) restoreViews() error {
	c := r.core
	unchanged := &plan{core: c, by: &access.Client{}, old: c.rules, next: c.rules}
	for _, stored := range r.Views {
		def := c.rules.Catalog.Views[stored.Record.Name]
		if def == nil {
			return fmt.Errorf("record %d does not define the view %s", stored.ID, source.Quote(stored.Record.Name))
		}
		bound, err := unchanged.bind(def, unchanged.definitionOf(def.From))
		if err != nil {
			return fmt.Errorf("view %s: %w", source.Quote(def.Name), err)
		}
		dv := &definedView{boundView: bound, record: stored.ID}
		c.directory.definedViews[def.Name] = dv
		dv.pin(c.directory.deadLetterQueue(def.From).queue) // only a dead-letter queue can be missing
	}
	return nil
}

// activate starts the timers and keys of a queue's entries.
func (r *recovery) activate(q *queue) error {
	for _, id := range q.heldTypes() {
		if r.core.rules.Type(id) == nil {
			return fmt.Errorf("%s holds messages of a type that is not stored; run jpmq check on the data folder", q)
		}
	}
	if !q.mustScan && len(r.Superseded) == 0 {
		return nil
	}
	var keyed []backlog.Ref // which must be activated in order of arrival
	var bodiless uint64
	firstUnfiltered := uint64(math.MaxUint64)
	for cursor := q.backlog.NewCursor(0, math.MaxUint64); !cursor.Done() && bodiless == 0; {
		q.backlog.Scan(&cursor, func(slot uint32, e backlog.Entry) bool {
			if e.Flags&record.Unfiltered != 0 {
				firstUnfiltered = min(firstUnfiltered, e.Seq)
			}
			switch {
			case e.Body == 0:
				bodiless = e.Seq
			case r.Superseded[e.Seq]:
				q.remove(slot)
			case q.def().KeyText != "":
				keyed = append(keyed, backlog.Ref{Seq: e.Seq, Slot: slot})
			default:
				q.activate(slot)
			}
			return bodiless == 0
		})
	}
	if bodiless != 0 {
		return fmt.Errorf("message %d of %s has no body; run jpmq check on the data folder", bodiless, q)
	}
	slices.SortFunc(keyed, backlog.Ref.Compare)
	for _, ref := range keyed {
		q.activate(ref.Slot)
	}
	if firstUnfiltered != math.MaxUint64 && q.sub != nil { // a salvage may have moved it to a queue
		q.resumeFilter(firstUnfiltered)
	}
	return nil
}

func (r *recovery) resumeAdoptions() {
	c := r.core
	var adoptions []*adoption
	for _, n := range c.directory.nodes {
		if n.adoptThrough != 0 {
			adoptions = append(adoptions, beginAdoption(n, n.queues()))
		}
	}
	if len(adoptions) == 0 {
		return
	}
	c.defining.TryAcquire(1) // nobody else has the core yet
	c.tasks.Start(func() {
		defer c.defining.Release(1)
		for _, a := range adoptions {
			if a.run() != nil {
				return
			}
		}
	})
}
