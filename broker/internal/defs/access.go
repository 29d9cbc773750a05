package defs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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

// maxGaps bounds the work of CheckPattern, which doubles with each #. A pattern with
// more takes the right to all names.
const maxGaps = 4

// CheckPattern is Check for every name that a pattern matches, now or later.
//
// A right has no literal *, so only its own wildcards can cover a * in a name, and they
// would cover any words in its place too.
func (a Access) CheckPattern(right auth.Right, pattern string) error {
	if a.Check(right, "") == nil { // the right to all names
		return nil
	}
	if countGaps(pattern) > maxGaps {
		return a.Check(right, "*")
	}
	for _, name := range witnesses(pattern) {
		if err := a.Check(right, name); err != nil {
			return fmt.Errorf("%w, which the pattern %s matches", err, source.Quote(pattern))
		}
	}
	return nil
}

// SeesPattern reports whether the user may know of the DEFAULTS of a pattern.
func (a Access) SeesPattern(pattern string) bool {
	return a.CheckPattern(auth.Define, pattern) == nil || a.CheckPattern(auth.Receive, pattern) == nil || a.CheckPattern(auth.Send, pattern) == nil
}

func countGaps(pattern string) (n int) {
	for word := range strings.SplitSeq(pattern, ".") {
		if word == "#" {
			n++
		}
	}
	return n
}

// witnesses returns the pattern with each # as * or left out, in every way that gives a name.
func witnesses(pattern string) (names []string) {
	ways := [][]string{nil}
	for word := range strings.SplitSeq(pattern, ".") {
		var without [][]string
		if word == "#" {
			word, without = "*", slices.Clone(ways)
		}
		for i, way := range ways {
			ways[i] = append(slices.Clip(way), word)
		}
		ways = append(ways, without...)
	}
	for _, way := range ways {
		if name := strings.Join(way, "."); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// Describe returns label if the user may know of the named object, or else Hidden.
func (a Access) Describe(name, label string) string {
	if a.Sees(name) {
		return label
	}
	return Hidden
}

// Stored names the text of all the definitions that a broker found in its store.
const Stored = "store"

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
	case located.Name == "" || located.Name == Stored:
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
			for _, f := range q.Feeds {
				for _, typeName := range f.types {
					reached[typeName] = true
				}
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
	note := func(err error) {
		if err != nil && len(errs) < maxErrors {
			errs = append(errs, err)
		}
	}
	require := func(right auth.Right, name string) { note(ch.author.Check(right, name)) }
	for _, name := range ch.names() {
		require(auth.Define, name)
	}
	for _, pattern := range inOrder(ch.defaults) {
		note(ch.author.CheckPattern(auth.Define, pattern))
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
		for _, f := range q.feedsSince(old) {
			if f.Pattern {
				note(ch.author.CheckPattern(auth.Receive, f.Topic))
			} else {
				require(auth.Receive, f.Topic)
			}
		}
	}
	for _, pattern := range inOrder(ch.defaults) {
		old, d := ch.old.Defaults[pattern], ch.next.Defaults[pattern]
		if d != nil && d.DeadLetter != "" && (old == nil || old.DeadLetter != d.DeadLetter) {
			require(auth.Send, d.DeadLetter)
			note(ch.author.CheckPattern(auth.Receive, pattern))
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
