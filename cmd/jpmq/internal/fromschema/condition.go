package fromschema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
)

// A condition is an expression about one value, its subject, whose path is given only when it
// is written out. So one condition serves every path that leads to a node.
//
// Conditions are immutable, and have no NOT: each test knows its opposite. A condition on a value
// that may be null is put under [unlessNull], and so is always TRUE or FALSE.
type condition struct {
	op    operator
	parts []*condition

	// A test is its function of the subject, a relation and an operand.
	function          function
	relation, operand string
	step              string // of descend: .name or [0]

	size, depth int // in tests, and in levels
}

type operator int

const (
	opAnd operator = iota
	opOr
	opTest
	opDescend // its part is about a property or an item of the subject
	opForAll
	opExists
)

// A function is an expression in which $ stands for the subject.
type function string

const itself function = "$"

var (
	always    = &condition{op: opAnd}
	never     = &condition{op: opOr}
	isNull    = test(itself, "IS", "NULL")
	isNotNull = test(itself, "IS NOT", "NULL")
)

var opposites = map[string]string{
	"=": "<>", "<>": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">",
	"IS": "IS NOT", "IS NOT": "IS", "IN": "NOT IN", "NOT IN": "IN", "LIKE": "NOT LIKE", "NOT LIKE": "LIKE",
}

func test(f function, relation, operand string) *condition {
	const bytesPerTest = 40
	return &condition{op: opTest, function: f, relation: relation, operand: operand, size: 1 + len(operand)/bytesPerTest}
}

func truth(holds bool) *condition {
	if holds {
		return always
	}
	return never
}

func combine(op operator, parts ...*condition) *condition {
	c := &condition{op: op, parts: parts}
	for _, part := range parts {
		c.size, c.depth = c.size+part.size, max(c.depth, part.depth+1)
	}
	return c
}

func and(parts ...*condition) *condition { return connect(opAnd, always, never, parts) }
func or(parts ...*condition) *condition  { return connect(opOr, never, always, parts) }

func connect(op operator, neutral, decisive *condition, parts []*condition) *condition {
	var flat []*condition
	for _, part := range parts {
		switch {
		case part == decisive:
			return decisive
		case part.op == op:
			flat = append(flat, part.parts...)
		default:
			flat = append(flat, part)
		}
	}
	switch len(flat) {
	case 0:
		return neutral
	case 1:
		return flat[0]
	}
	return combine(op, flat...)
}

// clauses returns the conditions that must all hold.
func (c *condition) clauses() []*condition {
	if c.op == opAnd {
		return c.parts
	}
	return []*condition{c}
}

// eachClause wraps the clauses one by one, so that each can become a CHECK of its own.
func (c *condition) eachClause(wrap func(*condition) *condition) *condition {
	var wrapped []*condition
	for _, clause := range c.clauses() {
		wrapped = append(wrapped, wrap(clause))
	}
	return and(wrapped...)
}

func unlessNull(c *condition) *condition {
	return c.eachClause(func(clause *condition) *condition { return or(isNull, clause) })
}

func descend(step string, c *condition) *condition {
	if c == never {
		return never
	}
	return c.eachClause(func(clause *condition) *condition {
		d := combine(opDescend, clause)
		d.step = step
		return d
	})
}

func forAll(c *condition) *condition {
	if c == never {
		return test(countAll, "=", "0")
	}
	return c.eachClause(func(clause *condition) *condition { return combine(opForAll, clause) })
}

func exists(c *condition) *condition {
	switch c {
	case never:
		return never
	case always:
		return test(countAll, ">", "0")
	}
	return combine(opExists, c)
}

func not(c *condition) *condition {
	switch {
	case c == isNull:
		return isNotNull
	case c == isNotNull:
		return isNull
	case c.op == opTest:
		return test(c.function, opposites[c.relation], c.operand)
	}
	var parts []*condition
	for _, part := range c.parts {
		parts = append(parts, not(part))
	}
	switch c.op {
	case opAnd:
		return or(parts...)
	case opOr:
		return and(parts...)
	case opDescend:
		return descend(c.step, parts[0])
	case opForAll:
		return exists(parts[0])
	}
	return forAll(parts[0])
}

// maxDepth keeps a condition well within the nesting that an expression may have.
const maxDepth = 40

// loosen returns c, or if that is too large, a smaller condition that follows from it.
func (c *condition) loosen(size int) *condition {
	if c.size <= size && c.depth <= maxDepth {
		return c
	}
	var kept []*condition
	if c.op == opOr && len(c.parts) <= size && c.depth <= maxDepth {
		for _, part := range c.parts {
			kept = append(kept, part.loosen(size/len(c.parts)))
		}
		return or(kept...)
	}
	shortestFirst := slices.SortedStableFunc(slices.Values(c.clauses()), func(a, b *condition) int {
		return cmp.Or(cmp.Compare(a.size, b.size), cmp.Compare(a.depth, b.depth))
	})
	for _, clause := range shortestFirst {
		if clause.size <= size && clause.depth < maxDepth {
			kept, size = append(kept, clause), size-clause.size
		}
	}
	return and(kept...)
}

// passesNull reports whether c is NULL or TRUE, and never FALSE, when its subject is null.
func (c *condition) passesNull() bool {
	switch c.op {
	case opAnd, opDescend:
		return !slices.ContainsFunc(c.parts, func(part *condition) bool { return !part.passesNull() })
	case opOr:
		return slices.ContainsFunc(c.parts, (*condition).passesNull)
	case opTest:
		return c.relation != "IS NOT" && c.function != countAll && c.function != countPresent
	}
	return c.op == opForAll
}

// A scope is where a condition is written.
type scope struct {
	subject   string // empty for the body
	variables int    // Outside every quantifier NULL passes, which saves most tests for it.
}

// reserved holds the words that need quotes at the start of a path.
var reserved = wordSet("AND OR NOT NULL TRUE FALSE CASE WHEN THEN ELSE END EXISTS FOR SELECT FROM WHERE IN IS LIKE BETWEEN")

func fieldStep(name string) string { return "." + grammar.SpellField(name) }

func (s scope) enter(step string) scope {
	if s.subject == "" {
		step = step[1:]
		if reserved[strings.ToUpper(step)] {
			step = `"` + step + `"`
		}
	}
	s.subject += step
	return s
}

// write returns the expression, and its outermost operator.
func (c *condition) write(s scope) (string, operator) {
	switch c.op {
	case opTest:
		return strings.ReplaceAll(string(c.function), "$", s.subject) + " " + c.relation + " " + c.operand, opTest
	case opDescend:
		return c.parts[0].write(s.enter(c.step))
	case opForAll, opExists:
		inner := scope{subject: "item", variables: s.variables + 1}
		if inner.variables > 1 {
			inner.subject += strconv.Itoa(inner.variables)
		}
		body, _ := c.parts[0].write(inner)
		quantifier := map[operator]string{opForAll: "FOR ALL ", opExists: "EXISTS "}[c.op]
		return quantifier + inner.subject + " IN " + s.subject + ": " + body, c.op
	}
	if len(c.parts) == 0 {
		return map[operator]string{opAnd: "TRUE", opOr: "FALSE"}[c.op], opTest
	}
	if c.op == opOr && c.parts[0] == isNull && s.variables == 0 {
		if rest := or(c.parts[1:]...); rest.passesNull() {
			return rest.write(s)
		}
	}
	var texts []string
	for _, part := range c.parts {
		text, op := part.write(s)
		if op != opTest && op != c.op {
			text = "(" + text + ")"
		}
		texts = append(texts, text)
	}
	return strings.Join(withoutRepeats(texts), map[operator]string{opAnd: " AND ", opOr: " OR "}[c.op]), c.op
}
