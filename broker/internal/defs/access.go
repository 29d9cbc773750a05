package defs

import (
	"errors"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/typesys/source"
)

// Access is one user's rights. It decides what a text may define, and what an error may tell.
type Access struct {
	// Check returns the refusal of a right that the user lacks.
	Check func(right auth.Right, name string) error
	// Sees reports whether the user may know of a queue, topic or view.
	Sees func(name string) bool
}

var fullAccess = Access{
	Check: func(auth.Right, string) error { return nil },
	Sees:  func(string) bool { return true },
}

// Hidden stands in an error for the name of something that its reader has no right to.
const Hidden = "something that you have no right to see"

// mayDefine reports whether the user has the define right. Only a pattern of nothing
// but stars covers the empty name.
func (a Access) mayDefine(name string) bool { return a.Check(auth.Define, name) == nil }

// Describe returns label if the user may know of the named object, or else Hidden.
func (a Access) Describe(name, label string) string {
	if a.Sees(name) {
		return label
	}
	return Hidden
}

// Earlier names the text of an error that points into a text applied before.
// Without a name, a client would look for the line in the text that it just sent.
//
// That line may hold other definitions too, so it is shown only to a user who has them all.
func (a Access) Earlier(err error) error {
	located, ok := errors.AsType[*source.Error](err)
	switch {
	case !ok:
	case !a.mayDefine(""):
		return errors.New(located.Message)
	case located.Name == "":
		located.Name = "earlier definition"
	}
	return err
}

// VisibleTypes returns the types that a user may know of: those that the user may
// define, and those whose messages reach a queue, topic or view that the user sees.
// A subtype makes no sense without its ancestors, so they come with it. The names are sorted.
func (c *Catalog) VisibleTypes(a Access) []string {
	reached := map[string]bool{}
	viewed := map[string]bool{}
	for name, v := range c.Views {
		switch {
		case !a.Sees(name):
		case v.Type != "":
			reached[v.Type] = true
		default:
			viewed[v.From] = true
		}
	}
	visible := func(name string) bool { return viewed[name] || a.Sees(name) }
	for name, q := range c.Queues {
		// A dead-letter queue without a definition has the types of its sources.
		lendsTypes := q.DeadLetter != "" && c.Queues[q.DeadLetter] == nil
		if visible(name) || lendsTypes && visible(q.DeadLetter) {
			for _, clause := range q.accepts {
				reached[clause.typeName] = true
			}
		}
	}
	known := map[string]bool{}
	for name, t := range c.Types {
		var lineage []string
		for ancestor := t.Type; ancestor != nil; ancestor = ancestor.Parent {
			lineage = append(lineage, ancestor.Name)
		}
		if a.mayDefine(name) || slices.ContainsFunc(lineage, func(name string) bool { return reached[name] }) {
			for _, name := range lineage {
				known[name] = true
			}
		}
	}
	return inOrder(known)
}

// SeesType reports whether a user may know of a type, or of there being none by that name.
func (c *Catalog) SeesType(a Access, name string) bool {
	return a.mayDefine(name) || slices.Contains(c.VisibleTypes(a), name)
}

// checkRights checks the right to define each object of the text, and then the rights
// that defining could otherwise be used to get around.
func (ch *change) checkRights() error {
	var errs []error
	require := func(right auth.Right, name string) {
		if err := ch.author.Check(right, name); err != nil && len(errs) < maxErrors {
			errs = append(errs, err)
		}
	}
	for _, name := range ch.names() {
		require(auth.Define, name)
	}
	if len(errs) > 0 {
		return errors.Join(errs...) // the checks below would tell how the old definitions differ
	}
	for _, q := range ch.queues {
		old := ch.old.Queues[q.Name]
		if q.DeadLetterSet && q.DeadLetter != "" && (old == nil || old.DeadLetter != q.DeadLetter) {
			require(auth.Send, q.DeadLetter)
			require(auth.Receive, q.Name)
		}
	}
	for _, v := range ch.views {
		old := ch.old.Views[v.Name]
		if v.From != "" && (old == nil || old.Canonical != v.Canonical) {
			require(auth.Receive, v.From)
		}
	}
	return errors.Join(errs...)
}

// visibleTypes returns the types that the author may know of, with those of the text.
func (ch *change) visibleTypes() []string {
	names := ch.old.VisibleTypes(ch.author)
	for name, sound := range ch.types {
		if sound {
			names = append(names, name)
		}
	}
	return names
}
