package queue

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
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
	Sort            Sort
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

// A drop is the part of a redefinition that removes one object.
type drop struct {
	by   *Client
	name string
	DropOptions

	// Found by checkDrop.
	Dropped
	node *node
}

// Drop removes a queue, topic, view or subscription, and returns when that is on disk.
func (c *Core) Drop(by *Client, name string, o DropOptions) (Dropped, error) {
	return c.carryOutDrop(&drop{by: by, name: name, DropOptions: o})
}

// DropType is Drop for a message type.
func (c *Core) DropType(by *Client, name string, dryRun bool) (Dropped, error) {
	return c.carryOutDrop(&drop{by: by, name: name, DropOptions: DropOptions{DryRun: dryRun}, Dropped: Dropped{Sort: TypeSort}})
}

func (c *Core) carryOutDrop(d *drop) (_ Dropped, err error) {
	if err := d.by.check(auth.Define, d.name); err != nil {
		return Dropped{}, err
	}
	if d.Subscription != 0 {
		err = c.dropSubscription(d)
		return d.Dropped, err
	}
	c.defining.Lock()
	defer c.defining.Unlock()
	r := &redefinition{core: c, by: d.by, drop: d}
	if d.Sort == TypeSort {
		r.catalog = c.catalog.WithoutType(d.name)
	} else {
		r.catalog = c.catalog.Without(d.name)
	}
	if r.schema, err = c.schema.Load().with(r.catalog); err != nil {
		return Dropped{}, err
	}
	if d.DryRun {
		err = r.rehearse()
	} else {
		err = r.carryOut(func() {})
	}
	return d.Dropped, err
}

func (c *Core) dropSubscription(d *drop) error {
	c.mu.Lock()
	q, err := c.queueAt(d.by, d.name, d.Subscription)
	if err == nil {
		// Nothing is paused, so the count takes in the sends on their way, which would go with it.
		d.Dropped = Dropped{SubscriptionSort, int(q.count), len(q.consumers), q.id, q.sub.meter.totals[Enqueued]}
		err = d.checkLosses(q)
	}
	if err == nil && !d.DryRun {
		c.deleteSubscription(q.sub, errorf(Deleted, "%s was dropped", q))
	}
	c.unlock()
	if err != nil {
		return err
	}
	return c.Sync()
}

// checkLosses refuses to lose what the caller has not agreed to.
func (d *drop) checkLosses(of any) error {
	switch {
	case d.Confirmed != nil && !d.within(*d.Confirmed):
		return errorf(Precondition, "%s %w", of, ErrChanged)
	case d.Links > 0 && !d.Detach:
		return errorf(Locked, "%s has %s attached; stop its clients first, or ask to detach them", of, plural(d.Links, "link"))
	case d.Messages > 0 && !d.Discard:
		return errorf(Locked, "%s holds %s; empty it first with a move or a purge, or ask to discard its messages", of, plural(d.Messages, "message"))
	case d.Messages > 0:
		return d.by.check(auth.Receive, d.name)
	}
	return nil
}

func (r *redefinition) checkDrop() (err error) {
	c, d := r.core, r.drop
	switch {
	case d == nil:
		return nil
	case d.Sort == TypeSort:
		return c.checkUnused(d.by, d.name)
	case c.definedViews[d.name] != nil:
		d.Dropped = Dropped{Sort: ViewSort, Links: c.definedViews[d.name].consumers()}
		return d.checkLosses("view " + quote(d.name))
	}
	if d.node, err = c.existing(d.by, d.name); err != nil {
		return err
	}
	n := d.node
	switch {
	case c.nodes[d.name] == nil:
		return errorf(NotFound, "%s has not been made, since nothing has died yet", n)
	case n.origin == record.Temporary:
		return errorf(Locked, "temporary %s ends with its link", n)
	}
	for name, v := range sorted(c.catalog.Views) {
		if v.From == n.name {
			return errorf(Locked, "%s is from %s; drop it first", d.by.access().Describe(name, "the view "+quote(name)), n)
		}
	}
	d.Dropped = Dropped{Sort: sortOf(n.def), Links: len(n.producers), id: n.id, arrivals: n.meter.totals[Enqueued]}
	for _, q := range n.queues() {
		// A rehearsal does not pause, so it cannot tell these from sends on their way to the disk.
		if q.count > int64(q.entries.live) && !d.DryRun {
			return errorf(Locked, "an open transaction has sent to %s; try again when it has ended", n)
		}
		d.Messages += q.entries.live
		d.Links += len(q.consumers)
	}
	return d.checkLosses(n)
}

// checkUnused returns an error that names a user of a type, if it has any.
func (c *Core) checkUnused(by *Client, name string) error {
	t, err := c.schema.Load().find(name)
	if err != nil {
		return c.conceal(by, err)
	}
	usedBy := func(user, format string, args ...any) error {
		if !by.sees(user) {
			return errorf(Locked, "the type %s is in use by %s", quote(name), defs.Hidden)
		}
		return errorf(Locked, "the type %s is in use: %s", quote(name), fmt.Sprintf(format, args...))
	}
	for view, v := range sorted(c.definedViews) {
		if v.def.Type == name {
			return usedBy(view, "the view %s names it", quote(view))
		}
	}
	for _, n := range sorted(c.nodes) {
		if n.origin == record.Defined && accepts(n.def, name) != nil {
			return usedBy(n.name, "%s accepts it", n)
		}
		for p := range n.producers {
			if p.typ == name {
				return usedBy(n.name, "a link to %s names it", n)
			}
		}
		for _, q := range n.queues() {
			if count := q.byType[t.id]; count > 0 {
				return usedBy(n.name, "%s holds %s of it", q, plural(count, "message"))
			}
			if q.sub != nil && q.sub.typ == t {
				return usedBy(n.name, "%s names it", q)
			}
			for k := range q.consumers {
				if k.query.typ == name {
					return usedBy(n.name, "a link from %s names it", q)
				}
			}
		}
	}
	return nil
}

// applyDrop removes what the new catalog's lack of it does not. Views need nothing.
func (r *redefinition) applyDrop() {
	switch c, d := r.core, r.drop; {
	case d == nil:
	case d.Sort == TypeSort:
		c.erase(c.typeRecords[d.name])
		delete(c.typeRecords, d.name)
	case d.node != nil:
		c.deleteNode(d.node, errorf(Deleted, "%s was dropped", d.node))
	}
}
