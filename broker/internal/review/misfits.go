package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/typesys/source"
)

// mostShown is how many messages a refusal names for each of its causes.
const mostShown = 5

// A Cause is the part of a text that a stored message does not fit. One of its fields is set.
type Cause struct {
	Narrowed *rules.Type // the new version of a type
	Adopter  *defs.Queue // that gains an ACCEPT
}

// A Misfit is a stored message that a text would make invalid.
type Misfit struct {
	Node      string       // the name of its queue or topic
	Queue     fmt.Stringer // names its queue or subscription in errors
	Seq       uint64
	MessageID string // from DescribeID, if it could be read
	Reason    error
}

// DescribeID returns a Misfit's MessageID.
func DescribeID(m *message.Message) string {
	if id := m.Property(message.MessageID); !id.IsNull() {
		return " (message-id " + fault.Describe(id) + ")"
	}
	return ""
}

// Misfits count the messages that stand against a text, and keep the oldest few for each cause.
type Misfits map[Cause]*group

type group struct {
	seqs  []uint64 // of all of them, perhaps with repeats
	first []Misfit // by arrival
}

// Add notes a message. One that is added twice counts once.
func (all Misfits) Add(why Cause, m Misfit) {
	if all[why] == nil {
		all[why] = &group{}
	}
	g := all[why]
	g.seqs = append(g.seqs, m.Seq)
	i, known := slices.BinarySearchFunc(g.first, m.Seq, func(m Misfit, seq uint64) int { return cmp.Compare(m.Seq, seq) })
	if !known && i < mostShown {
		g.first = slices.Insert(g.first, i, m)
		g.first = g.first[:min(len(g.first), mostShown)]
	}
}

// Err returns the refusal of the text that leads from old to next, if there are misfits.
func (all Misfits) Err(author *access.Client, text source.Span, old, next *rules.Rules) error {
	f := New(author, text)
	oldestFirst := func(a, b Cause) int { return cmp.Compare(all[a].first[0].Seq, all[b].first[0].Seq) }
	for _, why := range slices.SortedFunc(maps.Keys(all), oldestFirst) {
		reason := all[why].describe(author, old)
		if def := why.Adopter; def != nil {
			f.Refuse(def.At, "%s %s cannot adopt its backlog: %s", rules.SortOf(def), source.Quote(def.Name), reason)
		} else {
			f.Refuse(next.Catalog.Types[why.Narrowed.Name].At, "cannot change the type %s: %s", why.Narrowed.Name, reason)
		}
	}
	return f.Err()
}

// describe counts the group, and lists those of its first messages that author may look at.
func (g *group) describe(author *access.Client, rs *rules.Rules) string {
	count := len(slices.Compact(slices.Sorted(slices.Values(g.seqs))))
	summary := fault.Plural(count, "stored message") + " would not fit"
	if slices.ContainsFunc(g.first, func(m Misfit) bool { return !author.Sees(m.Node) }) {
		summary = defs.Hidden + " holds messages that would not fit"
	}
	var shown []string
	for _, m := range g.first {
		if author.MayInspect(m.Node) {
			shown = append(shown, fmt.Sprintf("message %d%s of %s: %v", m.Seq, m.MessageID, m.Queue, rs.Conceal(author, m.Reason)))
		}
	}
	switch {
	case len(shown) == 0:
		return summary + "; seeing why takes the receive right"
	case len(shown) < count:
		return summary + ". The first: " + strings.Join(shown, "; ")
	}
	return summary + ": " + strings.Join(shown, "; ")
}
