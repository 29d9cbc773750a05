// Package defs owns definition texts: their grammar, their canonical form, and
// every check on them that needs no running broker.
//
// A Catalog never changes. Applying a text gives a new one or an error, and
// every catalog is consistent: its queues are compiled against its own types,
// and their dead letters have somewhere sound to go.
//
// A queue has the options that it inherits from DEFAULTS as well as its own.
//
// An object's Text is what the broker stores and shows, so each Text that was ever
// printed must stay parseable. It is the definition as it was written if that has
// comments, and otherwise its Canonical text, which changes only with its meaning.
package defs

import (
	"fmt"
	"time"

	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	defaultTextLimit   = 4 << 20
	defaultDedupWindow = 10 * time.Minute
	deadLetterSuffix   = nodename.DeadSuffix
)

// Limits bounds a definition text. A zero field means its default.
type Limits struct {
	Text int // bytes
	Expr oql.Limits
}

// A Catalog is a set of definitions. The zero value is empty. Queues, topics
// and views share one namespace.
type Catalog struct {
	Types    map[string]*Type
	Queues   map[string]*Queue // topics too
	Views    map[string]*View
	Defaults map[string]*Defaults // by pattern
	// Latest names the objects that the text last applied defines, changed or not.
	Latest []string
	// LatestDefaults is the same for the patterns of its DEFAULTS.
	LatestDefaults []string
	// Warnings are for the author of that text.
	Warnings []string

	defaults         pattern.Index[*Defaults]
	feeds            feedIndex
	deadLetterQueues map[string]bool // the names that some dead_letter gives
}

// Without returns the catalog less a queue, topic or view. The caller makes sure
// that no view is from it, and no queue; see CanDrop.
func (c *Catalog) Without(name string) *Catalog {
	next := c.clone()
	delete(next.Queues, name)
	delete(next.Views, name)
	next.indexQueues()
	return next
}

// WithoutType returns the catalog less a type. The caller makes sure that nothing uses it;
// see CanDropType.
func (c *Catalog) WithoutType(name string) *Catalog {
	next := c.clone()
	delete(next.Types, name)
	return next
}

func (c *Catalog) clone() *Catalog {
	next := *c // an index is replaced and never changed, so they can be shared
	next.Types, next.Queues, next.Views, next.Defaults = clone(c.Types), clone(c.Queues), clone(c.Views), clone(c.Defaults)
	next.Latest, next.LatestDefaults, next.Warnings = nil, nil, nil
	return &next
}

// indexQueues follows a change to the queues or the defaults.
func (c *Catalog) indexQueues() {
	c.feeds, c.deadLetterQueues = feedIndex{named: map[string][]feedRef{}}, map[string]bool{}
	for _, q := range c.Queues {
		c.feeds.add(q)
		if q.DeadLetterSet {
			c.deadLetterQueues[q.DeadLetter] = true
		}
	}
	for _, d := range c.Defaults {
		if d.DeadLetter != "" {
			c.deadLetterQueues[d.DeadLetter] = true
		}
	}
}

// A Place is where a definition gave an object's name.
type Place struct {
	src    source.Span
	offset int
}

// Errorf returns an error with a caret at the place. For an object that no
// text defined, it is a plain error.
func (p Place) Errorf(format string, args ...any) error {
	if p.src.Text == "" {
		return fmt.Errorf(format, args...)
	}
	return p.src.Errorf(p.offset, format, args...)
}

// In reports whether the place is in src, and not in a text applied before it.
func (p Place) In(src source.Span) bool { return p.src == src }

// A Type is a defined message type.
type Type struct {
	*typesys.Type
	Checks          *oql.Checks // compiled, with the inherited ones; nil if there are none
	Text, Canonical string
	At              Place // for a subtype that changed with its parent, the parent's
}

// A Queue is a defined queue or topic.
type Queue struct {
	Name            string
	Topic           bool
	Text, Canonical string
	At              Place

	Feeds       []Feed        // its FROM clauses; a topic has none
	Accepts     []Accept      // none: the queue is untyped
	DefaultType *typesys.Type // nil if it is not set
	Untyped     Keys          // the key options of an untyped queue, over the envelope only
	KeyText     string        // the key options in canonical form, to see whether they changed
	// DedupText is the part of KeyText that is dedup_by.
	DedupText string
	// FairText is fair_by, which is no part of KeyText since it is not stored with messages.
	FairText string

	Durable, HeaderPriority       bool
	SingleConsumer, GroupAffinity bool
	WhenFull                      WhenFull

	// For each of these, 0 means none.
	MaxUnsettled, MaxDeliveries    int
	MaxMessages, MaxBytes          int64
	TTL, RetryDelay, RetryDelayMax time.Duration
	AckTimeout                     time.Duration

	DedupWindow   time.Duration // has its default even without dedup_by
	DeadLetter    string        // "" discards
	DeadLetterSet bool          // false if DeadLetter is the default, or inherited

	settings []Setting

	// What it takes to compile the queue again when a type, a topic or the defaults change.
	own         assignments
	accepts     []acceptClause
	keys        keyExprs
	defaultType string
}

// WhenFull is what a queue at max_messages or max_bytes does with a send.
type WhenFull uint8

// The values of when_full.
const (
	Reject WhenFull = iota
	DropOldest
	DropLowest
)

// An Accept is a type that a queue takes, with what the queue computes from it.
type Accept struct {
	Type     *typesys.Type
	Priority *oql.Priority // nil: no PCF
	Keys     Keys
}

// Keys holds the options group_by, dedup_by, last_value_by and fair_by. Unset ones are nil.
type Keys struct {
	Group, Dedup, LastValue, Fair *oql.Key
}

// Plain returns an untyped queue or topic with the built-in options. See also Catalog.Undefined.
func Plain(name string, topic bool) *Queue {
	q := unset(name, topic)
	q.Canonical = q.format()
	q.Text = q.Canonical
	return q
}

func unset(name string, topic bool) *Queue {
	return &Queue{
		Name: name, Topic: topic,
		Durable: true, HeaderPriority: true,
		DedupWindow: defaultDedupWindow, DeadLetter: name + deadLetterSuffix,
	}
}

// A View is a defined view. Its queue may not exist yet, so it is the broker
// that binds the view and checks the types in SP and OF.
type View struct {
	Name, From      string
	Type            string // "" or a type of the catalog
	Text, Canonical string
	At              Place
	SP              *oql.Expr  // may be nil
	OF              *oql.Order // may be nil
}
