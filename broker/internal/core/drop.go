package core

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// DropOptions say what a drop may take with it.
type DropOptions struct {
	Subscription uint64 // drop only this one of a topic's
	Discard      bool   // messages
	Detach       bool   // links
	DryRun       bool
	// Confirmed is the result of a dry run. The drop fails with ErrChanged if it would take more.
	Confirmed *Dropped
}

// ErrChanged is the refusal of a confirmed drop that would take what its dry run did not count.
var ErrChanged = errors.New("has gained messages or links since the dry run")

// Dropped says what a drop removed.
type Dropped struct {
	Sort            rules.Sort
	Messages, Links int

	id       uint64 // tells a queue from a later one of the same name
	arrivals uint64 // so far; while this stands still, any messages are among those of before
}

// within reports whether d takes only what a dry run counted.
func (d Dropped) within(counted Dropped) bool {
	if d.Sort != counted.Sort || d.id != counted.id || d.Links > counted.Links || d.Messages > counted.Messages {
		return false
	}
	return d.Messages == 0 || d.arrivals == counted.arrivals
}

// A drop is the part of a plan that removes one object.
type drop struct {
	by     *access.Client
	name   string
	isType bool
	DropOptions

	// Found by check.
	Dropped
	node   *node
	queues []*queue
}

// Drop removes a queue, topic, view or subscription, and returns when that is on disk.
func (c *Core) Drop(ctx context.Context, by *access.Client, name string, o DropOptions) (Dropped, error) {
	return (&drop{by: by, name: name, DropOptions: o}).run(ctx, c)
}

// DropType is Drop for a message type.
func (c *Core) DropType(ctx context.Context, by *access.Client, name string, dryRun bool) (Dropped, error) {
	return (&drop{by: by, name: name, isType: true, DropOptions: DropOptions{DryRun: dryRun}}).run(ctx, c)
}

// DropDefaults is Drop for the DEFAULTS of a pattern.
func (c *Core) DropDefaults(ctx context.Context, by *access.Client, pattern string, dryRun bool) error {
	if err := c.defining.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.defining.Release(1)
	old := c.Rules().Catalog
	catalog, err := old.WithoutDefaults(by.AsAuthor(), pattern)
	if err != nil {
		return err
	}
	if old.Defaults[pattern] == nil {
		return fault.Errorf(fault.NotFound, "there are no DEFAULTS for the pattern %s", source.Quote(pattern))
	}
	p, err := c.newPlan(by, catalog)
	switch {
	case err != nil:
		return err
	case dryRun:
		return p.rehearse(ctx)
	}
	return p.carryOut(ctx)
}

// run takes the lock.
func (d *drop) run(ctx context.Context, c *Core) (_ Dropped, err error) {
	if err := d.by.Check(auth.Define, d.name); err != nil {
		return Dropped{}, err
	}
	if d.Subscription != 0 {
		err = c.space.withRoom(func() error { return d.dropSubscription(c) })
	} else {
		err = d.dropDefinition(ctx, c)
	}
	if err != nil || d.DryRun {
		return d.Dropped, c.Disclose(d.by, err)
	}
	for _, q := range d.queues {
		q.discardAll() // so that their room is free when the drop returns
	}
	return d.Dropped, c.Sync()
}

// dropDefinition takes the lock.
func (d *drop) dropDefinition(ctx context.Context, c *Core) error {
	if err := c.defining.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.defining.Release(1)
	catalog := c.Rules().Catalog
	if d.isType {
		if err := catalog.CanDropType(d.by.AsAuthor(), d.name); err != nil {
			return fault.Wrap(fault.Locked, err)
		}
		catalog = catalog.WithoutType(d.name)
	} else {
		if err := catalog.CanDrop(d.by.AsAuthor(), d.name); err != nil {
			return fault.Wrap(fault.Locked, err)
		}
		catalog = catalog.Without(d.name)
	}
	p, err := c.newPlan(d.by, catalog)
	if err != nil {
		return err
	}
	p.drop = d
	if d.DryRun {
		return p.rehearse(ctx)
	}
	return p.carryOut(ctx)
}

func (d *drop) dropSubscription(c *Core) error {
	q, err := c.directory.findQueue(d.name, d.Subscription)
	if err != nil {
		return err
	}
	// The count takes in the sends on their way, which would go with it.
	arrivals := q.sub.meter.Totals()[meter.Enqueued] + uint64(q.backlog.Reserved())
	d.Dropped = Dropped{rules.SubscriptionSort, q.size(), len(q.consumers), q.id, arrivals}
	if err := d.checkLosses(q); err != nil || d.DryRun {
		return err
	}
	if err := q.checkDeletable(); err != nil {
		return err
	}
	d.queues = []*queue{q}
	q.sub.delete(fault.Errorf(fault.Deleted, "%s was dropped", q))
	return nil
}

// checkLosses refuses to lose what the caller has not agreed to.
func (d *drop) checkLosses(of any) error {
	switch {
	case d.Confirmed != nil && !d.within(*d.Confirmed):
		return fault.Errorf(fault.Precondition, "%s %w", of, ErrChanged)
	case d.Links > 0 && !d.Detach:
		return fault.Errorf(fault.Locked, "%s has %s attached; stop its clients first, or ask to detach them", of, fault.Plural(d.Links, "link"))
	case d.Messages > 0 && !d.Discard:
		return fault.Errorf(fault.Locked, "%s holds %s; empty it first with a move or a purge, or ask to discard its messages", of, fault.Plural(d.Messages, "message"))
	case d.Messages > 0:
		return d.by.Check(auth.Receive, d.name)
	}
	return nil
}

func (d *drop) check(c *Core) (err error) {
	if d.isType {
		d.Sort = rules.TypeSort
		return d.checkTypeUnused(c)
	}
	if dv := c.directory.definedViews[d.name]; dv != nil {
		d.Dropped = Dropped{Sort: rules.ViewSort, Links: len(dv.consumers())}
		return d.checkLosses("view " + source.Quote(d.name))
	}
	if d.node, err = c.directory.find(d.name); err != nil {
		return err
	}
	return d.checkNode(c)
}

func (d *drop) checkNode(c *Core) error {
	n := d.node
	switch {
	case c.directory.nodes[d.name] == nil:
		return fault.Errorf(fault.NotFound, "%s has not been made, since nothing has died yet", n)
	case n.origin == record.Temporary:
		return fault.Errorf(fault.Locked, "temporary %s ends with its link", n)
	}
	if name := firstView(c, func(v *defs.View) bool { return v.From == n.name }); name != "" {
		return fault.Errorf(fault.Locked, "%s is from %s; drop it first", d.by.AsAuthor().Describe(name, "the view "+source.Quote(name)), n)
	}
	d.Dropped = Dropped{Sort: rules.SortOf(n.def), Links: len(n.producers), id: n.id, arrivals: n.meter.Totals()[meter.Enqueued]}
	d.queues = n.queues()
	for _, q := range d.queues {
		if q.staged > 0 && !d.DryRun {
			return fault.Errorf(fault.Locked, "an open transaction has sent to %s; try again when it has ended", n)
		}
		onTheirWay := q.backlog.Reserved() - q.staged
		d.Messages += q.backlog.Len() + onTheirWay
		d.arrivals += uint64(onTheirWay)
		d.Links += len(q.consumers)
	}
	if err := d.checkLosses(n); err != nil {
		return err
	}
	return n.checkDeletable()
}

// firstView returns the first name among some of the defined views, or "".
func firstView(c *Core, which func(*defs.View) bool) (first string) {
	for name, v := range c.rules.Catalog.Views {
		if which(v) && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// checkTypeUnused returns an error that names a user of the type, if it has any.
func (d *drop) checkTypeUnused(c *Core) error {
	t, err := c.rules.Find(d.name)
	if err != nil {
		return err
	}
	user, use := firstView(c, func(v *defs.View) bool { return v.Type == t.Name }), ""
	if user != "" {
		use = "the view " + source.Quote(user) + " names it"
	}
	for name, n := range c.directory.nodes {
		if other := n.useOf(t); other != "" && (use == "" || name < user) {
			user, use = name, other
		}
	}
	switch {
	case use == "":
		return nil
	case !d.by.Sees(user):
		return fault.Errorf(fault.Locked, "the type %s is in use by %s", source.Quote(t.Name), defs.Hidden)
	}
	return fault.Errorf(fault.Locked, "the type %s is in use: %s", source.Quote(t.Name), use)
}

// useOf says how a node uses a type, if it does.
func (n *node) useOf(t *rules.Type) string {
	if n.origin == record.Defined && slices.Contains(rules.Accepted(n.def), t.Name) {
		return fmt.Sprintf("%s accepts it", n)
	}
	for p := range n.producers {
		if p.typ == t.Name {
			return fmt.Sprintf("a link to %s names it", n)
		}
	}
	for _, q := range n.queues() {
		if count := q.countOf(t.ID); count > 0 {
			return fmt.Sprintf("%s holds %s of it", q, fault.Plural(count, "message"))
		}
		if q.sub != nil && q.sub.route.Type == t {
			return fmt.Sprintf("%s names it", q)
		}
		for k := range q.consumers {
			if k.query.Type == t.Name {
				return fmt.Sprintf("a link from %s names it", q)
			}
		}
	}
	return ""
}
