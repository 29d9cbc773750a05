package topology

import (
	"errors"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// maxWork bounds the routes that are followed, plus the bytes of their clauses. Their number can
// double with each step.
const maxWork = 32 << 20

// ErrTooManyRoutes is the refusal of a topology whose definitions would be huge.
var ErrTooManyRoutes = errors.New("written as FROM clauses, the routes would take more than 32 MiB; import a part of the topology, with fewer paths between its exchanges or addresses")

// A Route takes messages from one place of the other broker, of type P, to a queue or another place.
type Route[P comparable] struct {
	When  []string // SPs that must all be TRUE
	Queue *Node    // nil if the route leads to Next
	Next  P
}

// A Source is a topic or a pattern, with the SPs that everything from it must pass.
type Source struct {
	Name    string
	Pattern bool
	When    []string
}

// Connect gives a queue one FROM clause for each path that reaches it from start. A topic cannot feed
// another, so a chain of exchanges or diverts becomes one clause with all their conditions.
func Connect[P comparable](p *Plan, from Source, start P, routes func(P) []Route[P]) error {
	onPath := map[P]bool{}
	var follow func(at P, when []string) error
	follow = func(at P, when []string) error {
		onPath[at] = true
		defer delete(onPath, at)
		for _, route := range routes(at) {
			const stepCost = 16
			when := slices.Concat(when, route.When)
			p.work += stepCost * (1 + len(when))
			switch {
			case p.work > maxWork:
				return ErrTooManyRoutes
			case route.Queue != nil:
				p.work += route.Queue.feed(from, when)
			case !onPath[route.Next]:
				if err := follow(route.Next, when); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return follow(start, from.When)
}

// feed adds a FROM clause, and returns the bytes that it had to read.
func (n *Node) feed(from Source, when []string) int {
	clause := "FROM " + grammar.Spell(from.Name)
	if from.Pattern {
		clause = "FROM " + grammar.SpellText(from.Name)
	}
	if len(when) == 0 {
		n.feeds.add(clause)
		return len(clause)
	}
	text := All(when)
	where, err := Canonical(text)
	if err != nil {
		n.Notef("a route from %s is left out: %v", source.Quote(from.Name), err)
	} else {
		n.feeds.add(clause + " WHERE " + where)
	}
	return len(clause) + len(text)
}

// Canonical checks an SP that reads only the envelope, and returns it without needless parentheses.
func Canonical(sp string) (string, error) {
	if strings.ContainsFunc(sp, printable.Unsafe) {
		return "", errors.New("its condition holds a control character")
	}
	e, err := oql.Parse(source.New("", sp), oql.Limits{})
	if err != nil {
		return "", Plain(err)
	}
	// The broker reads the canonical text, which may be longer.
	if e, err = oql.Parse(source.New("", e.String()), oql.Limits{}); err != nil {
		return "", Plain(err)
	}
	if _, err := oql.CompileFilter([]*oql.Expr{e}, nil); err != nil {
		return "", Plain(err)
	}
	return e.String(), nil
}

// Plain returns an error without its position and caret, to go in a note.
func Plain(err error) error {
	if located, ok := errors.AsType[*source.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}

// All returns the SP that is TRUE if each of some is.
func All(sps []string) string { return "(" + strings.Join(sps, ") AND (") + ")" }

// Any returns the SP that is TRUE if one of some is.
func Any(sps []string) string { return "(" + strings.Join(sps, ") OR (") + ")" }

// None returns the SP that is TRUE unless one of some is, and so also where they are NULL.
func None(sps []string) string { return "NOT COALESCE(" + Any(sps) + ", FALSE)" }

// Property returns the expression for an application property.
func Property(name string) string { return `@props."` + strings.ReplaceAll(name, `"`, `""`) + `"` }
