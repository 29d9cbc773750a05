package defs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Feed is a FROM clause of a queue.
type Feed struct {
	Topic   string    // a name, or else a pattern
	Pattern bool      // whether Topic has wildcards
	Where   *oql.Expr // nil lets everything in
	At      Place

	text     string
	untyped  *oql.Filter            // what can be decided of Where before a message has a type
	envelope *oql.Filter            // Where, if it does not read the body
	types    []string               // otherwise, the types that it was tried on
	filters  map[string]*oql.Filter // and those of them that it fits
}

// String returns the clause in canonical form, without its semicolon.
func (f *Feed) String() string { return f.text }

// FilterFor returns the WHERE for messages of a type, which is nil for untyped ones. A nil filter
// lets them all in. If the WHERE reads what they do not have, ok is false and none of them passes.
func (f *Feed) FilterFor(t *typesys.Type) (filter *oql.Filter, ok bool) {
	if f.Where == nil || f.envelope != nil {
		return f.envelope, true
	}
	for ; t != nil; t = t.Parent {
		if filter := f.filters[t.Name]; filter != nil {
			return filter, true
		}
	}
	return nil, false
}

// Precheck returns the part of the WHERE that needs no type, or nil if there is no WHERE.
func (f *Feed) Precheck() *oql.Filter { return f.untyped }

// Takes reports whether the feed names or matches a topic.
func (f *Feed) Takes(topic string) bool {
	return f.Topic == topic || f.Pattern && pattern.Match(f.Topic, topic)
}

// IsFedBy reports whether some FROM clause of the queue names or matches a topic.
func (q *Queue) IsFedBy(topic string) bool {
	return slices.ContainsFunc(q.Feeds, func(f Feed) bool { return f.Takes(topic) })
}

func (ch *change) addFeed(q *Queue, syntax *fromSyntax, given map[string]bool) {
	f := Feed{At: ch.at(syntax.Pos.Offset)}
	var err error
	if syntax.Topic != nil {
		f.Topic = syntax.Topic.String()
		err = CheckName(f.Topic)
	} else {
		f.Topic = syntax.Pattern.String()
		f.Pattern = pattern.IsPattern(f.Topic)
		err = checkPattern(f.Topic)
		ch.warnOfWildcard(f.Topic)
	}
	f.text = "FROM " + grammar.Spell(f.Topic)
	if f.Pattern {
		f.text = "FROM " + grammar.SpellText(f.Topic)
	}
	if syntax.Where != nil {
		f.Where = ch.expression(syntax.Where)
		if f.Where == nil {
			return
		}
		f.text += " WHERE " + f.Where.String()
	}
	switch {
	case q.Topic:
		ch.errorf(f.At, "a topic cannot have FROM; give the clause to the queues that should get the messages")
	case err != nil:
		ch.errorf(f.At, "%v", err)
	case given[f.text]:
		ch.errorf(f.At, "%s already has this FROM", q.title())
	default:
		given[f.text], q.Feeds = true, append(q.Feeds, f)
	}
}

// feedsSince returns the feeds that an older version of the queue, which may be nil, did not have.
func (q *Queue) feedsSince(old *Queue) []Feed {
	if old == nil {
		return q.Feeds
	}
	had := map[string]bool{}
	for _, f := range old.Feeds {
		had[f.text] = true
	}
	return slices.DeleteFunc(slices.Clone(q.Feeds), func(f Feed) bool { return had[f.text] })
}

// namedTopics returns the topics that feed q by name, and not by a pattern.
func (q *Queue) namedTopics() (names []string) {
	for _, f := range q.Feeds {
		if !f.Pattern {
			names = append(names, f.Topic)
		}
	}
	return names
}

// topicOf returns the definition of the one topic that a feed names, or nil.
func (ch *change) topicOf(f *Feed) *Queue {
	if topic := ch.next.Queues[f.Topic]; topic != nil && topic.Topic && !f.Pattern {
		return topic
	}
	return nil
}

// typesOf returns the types that a WHERE might be written for: its queue's, and then its topic's.
// It returns none unless the WHERE reads the body.
func (ch *change) typesOf(q *Queue, f *Feed) (names []string) {
	if f.Where == nil || !f.Where.ReadsBody() {
		return nil
	}
	clauses := q.accepts
	if topic := ch.topicOf(f); topic != nil {
		clauses = slices.Concat(clauses, topic.accepts)
	}
	seen := map[string]bool{}
	for _, a := range clauses {
		if !seen[a.typeName] {
			seen[a.typeName], names = true, append(names, a.typeName)
		}
	}
	return names
}

func (ch *change) staleFeed(q *Queue, f *Feed) bool {
	return slices.ContainsFunc(f.types, ch.typeChanged) || !slices.Equal(f.types, ch.typesOf(q, f))
}

// compileFeed compiles a WHERE for each type that it fits. It need not fit them all, since a
// queue may take orders from one topic and refunds from another.
func (ch *change) compileFeed(q *Queue, f *Feed, report func(*Type, error)) {
	if f.Where == nil || ch.full() {
		return
	}
	where := []*oql.Expr{f.Where}
	f.types, f.filters = ch.typesOf(q, f), map[string]*oql.Filter{}
	if !f.Where.ReadsBody() {
		var err error
		if f.envelope, err = oql.CompileFilter(where, nil); err != nil {
			report(nil, err)
			return
		}
		f.untyped = f.envelope.Untyped()
		return
	}
	if len(f.types) == 0 {
		report(nil, f.At.Errorf("this WHERE reads the body, which takes a type; give %s an ACCEPT, or name a topic that has one", q.title()))
		return
	}
	var unfit []*Type
	var firstErr error
	for _, name := range f.types {
		t := ch.next.Types[name]
		if t == nil {
			return // its ACCEPT reports that
		}
		filter, err := oql.CompileFilter(where, t.Type)
		if err != nil {
			unfit, firstErr = append(unfit, t), cmp.Or(firstErr, err)
			continue
		}
		if len(f.filters) == 0 {
			f.untyped = filter.Untyped()
		}
		f.filters[name] = filter
	}
	if len(f.filters) == 0 {
		report(unfit[0], firstErr)
		return
	}
	ch.warnOfUnfitTypes(q, f, unfit)
}

// warnOfUnfitTypes warns if messages that the queue takes could come by a feed, and never pass its WHERE.
func (ch *change) warnOfUnfitTypes(q *Queue, f *Feed, unfit []*Type) {
	takes := func(node *Queue, t *Type) bool {
		return node == nil || len(node.accepts) == 0 || slices.ContainsFunc(node.accepts, func(a acceptClause) bool { return t.Is(a.typeName) })
	}
	i := slices.IndexFunc(unfit, func(t *Type) bool { return takes(q, t) && takes(ch.topicOf(f), t) })
	if i >= 0 && ch.author.Sees(q.Name) {
		ch.warnf("in %s, the WHERE after FROM %s does not fit the type %s, so it lets no message of that type in",
			q.title(), source.Quote(f.Topic), source.Quote(unfit[i].Name))
	}
}

// checkFeedSources checks every queue of the new catalog, since a text can spoil an older one by redefining its topic.
func (ch *change) checkFeedSources() {
	for _, name := range ch.queuesInOrder(func(q *Queue) bool { return len(q.Feeds) > 0 }) {
		q := ch.next.Queues[name]
		for _, f := range q.Feeds {
			node := ch.next.Queues[f.Topic]
			if f.Pattern || ch.next.Views[f.Topic] == nil && (node == nil || node.Topic) {
				continue
			}
			at := ch.culprit(f.Topic)
			if f.At.In(ch.src) {
				at = f.At
			}
			ch.errorf(at, "%s is FROM %s, which must be a topic", ch.author.Describe(name, q.title()), source.Quote(f.Topic))
		}
	}
}

// A Fed is a queue with those of its feeds that name or match one topic.
type Fed struct {
	Queue *Queue
	Feeds []*Feed
}

// FedBy returns the queues that a topic feeds, in the order of their names. Its cost does not grow
// with the feeds of other topics. It is still worth keeping the result for as long as the catalog.
func (c *Catalog) FedBy(topic string) (fed []Fed) {
	refs := slices.Clone(c.feeds.named[topic])
	for matching := range c.feeds.patterns.Matching(topic) {
		refs = append(refs, matching...)
	}
	slices.SortFunc(refs, func(a, b feedRef) int {
		return cmp.Or(cmp.Compare(a.queue.Name, b.queue.Name), cmp.Compare(a.index, b.index))
	})
	for _, ref := range refs {
		if len(fed) == 0 || fed[len(fed)-1].Queue != ref.queue {
			fed = append(fed, Fed{Queue: ref.queue})
		}
		last := &fed[len(fed)-1]
		last.Feeds = append(last.Feeds, &ref.queue.Feeds[ref.index])
	}
	return fed
}

// NamesTopic reports whether some FROM has this very name, which therefore can only be a topic's.
func (c *Catalog) NamesTopic(name string) bool { return len(c.feeds.named[name]) > 0 }

// CanDrop returns an error if a FROM names the topic. Views and links are for the caller to rule out.
func (c *Catalog) CanDrop(by Access, name string) error {
	refs := c.feeds.named[name]
	if len(refs) == 0 {
		return nil
	}
	q := slices.MinFunc(refs, func(a, b feedRef) int { return cmp.Compare(a.queue.Name, b.queue.Name) }).queue
	return fmt.Errorf("topic %s feeds %s; remove that FROM first", source.Quote(name), by.Describe(q.Name, q.title()))
}

// A feedIndex finds feeds by their topic.
type feedIndex struct {
	named    map[string][]feedRef
	patterns pattern.Index[[]feedRef]
}

type feedRef struct {
	queue *Queue
	index int // in its Feeds
}

func (x *feedIndex) add(q *Queue) {
	for i, f := range q.Feeds {
		if f.Pattern {
			refs, _ := x.patterns.Get(f.Topic)
			x.patterns.Set(f.Topic, append(refs, feedRef{q, i}))
		} else {
			x.named[f.Topic] = append(x.named[f.Topic], feedRef{q, i})
		}
	}
}
