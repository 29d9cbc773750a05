package syntax

import "github.com/jpmq/jpmq/typesys/source"

// Limits bound a text: its size in bytes, and how deeply its parts nest.
type Limits struct {
	Size, Depth int
}

// Text is what a tree was parsed from, and what was found on the way.
type Text struct {
	Source  source.Span // that its positions refer to
	Dialect Dialect
	Limits  Limits
	Values  Values

	HasPaths   bool
	ReadsClock bool     // it has a NOW() that Values does not replace
	Params     []*Param // those that Values does not replace
	TypeNames  []string // the texts that it tests @type against, with =, <> or IN
}

// Expression is a parsed expression or selector.
type Expression struct {
	Text
	Root Node
}

// Order is a parsed list of keys.
type Order struct {
	Text
	Keys []Key
}

// Parse parses one expression.
func Parse(src source.Span, d Dialect, l Limits, v Values) (*Expression, error) {
	p, err := newParser(src, d, l, v)
	if err != nil {
		return nil, err
	}
	root := p.expression()
	if err := p.finish(); err != nil {
		return nil, err
	}
	return &Expression{p.text, root}, nil
}

// ParseOrder parses keys separated by commas.
func ParseOrder(src source.Span, l Limits, v Values) (*Order, error) {
	p, err := newParser(src, OQL, l, v)
	if err != nil {
		return nil, err
	}
	keys := separated(p, ",", p.key)
	if err := p.finish(); err != nil {
		return nil, err
	}
	return &Order{p.text, keys}, nil
}

// parser descends through the grammar, where one token always decides what comes
// next. It keeps its first error and from then on sees only the end of the text,
// so its methods need not pass errors up.
type parser struct {
	src     source.Span
	dialect Dialect
	tokens  []token
	next    int // in tokens
	err     error

	// Depth counts all that later stages recurse on: besides brackets, each NOT,
	// sign, step of a path and range of a subquery.
	depth, maxDepth int
	deepest         int // so far, within the innermost subquery

	logics []*Logic // inner ones first
	text   Text
}

func newParser(src source.Span, d Dialect, l Limits, v Values) (*parser, error) {
	if size := src.End - src.Start; size > l.Size {
		return nil, src.Errorf(src.Start,
			"the expression is %d bytes long, over the limit of %d (--max-expression-size)", size, l.Size)
	}
	tokens, err := scan(src, d)
	if err != nil {
		return nil, err
	}
	text := Text{Source: src, Dialect: d, Limits: l, Values: v}
	return &parser{src: src, dialect: d, tokens: tokens, maxDepth: l.Depth, text: text}, nil
}

func (p *parser) finish() error {
	switch {
	case p.peek().kind == endToken:
	case p.behind(1).is("ASC", "DESC"):
		p.unexpected(`"," or the end`)
	default:
		p.unexpected("an operator or the end")
	}
	flatten(p.logics)
	return p.err
}

func (p *parser) peek() token { return p.tokens[p.next] }

// behind returns the token n places before the next, or the zero token.
func (p *parser) behind(n int) token {
	if n > p.next {
		return token{}
	}
	return p.tokens[p.next-n]
}

// take returns the next token and moves past it, unless it is the end.
func (p *parser) take() token {
	t := p.peek()
	if t.kind != endToken {
		p.next++
	}
	return t
}

// accept takes the next token if it is the given keyword or symbol.
func (p *parser) accept(spelling string) bool {
	if !p.peek().is(spelling) {
		return false
	}
	p.next++
	return true
}

// expect is accept for a token that must come. The error says that it wanted what.
func (p *parser) expect(spelling, what string) {
	if !p.accept(spelling) {
		p.unexpected(what)
	}
}

func (p *parser) fail(at At, format string, args ...any) {
	if p.err == nil {
		p.err = p.src.Errorf(at.Pos(), format, args...)
	}
	p.next = len(p.tokens) - 1
}

// descend goes one level deeper, at the given place.
func (p *parser) descend(at At) {
	p.depth++
	p.reach(at, p.depth)
}

func (p *parser) reach(at At, depth int) {
	p.deepest = max(p.deepest, depth)
	if depth > p.maxDepth {
		p.fail(at, "the expression nests more than %d levels deep, which is the limit (--max-depth)", p.maxDepth)
	}
}

// returnTo undoes the descents since the parser was at depth.
func (p *parser) returnTo(depth int) { p.depth = depth }

// separated parses one or more items with a separator between them.
func separated[T any](p *parser, separator string, item func() T) []T {
	items := []T{item()}
	for p.accept(separator) {
		items = append(items, item())
	}
	return items
}
