// Package grammar owns what all definitions have in common: their tokens, the spelling of
// names, and a parser whose errors say what was expected. The rules of a type and of a
// queue belong to the packages that give them meaning.
package grammar

import (
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/jpmq/jpmq/typesys/source"
)

// maxProbeTokens bounds the work of explaining an error: finding what was
// expected parses everything before it once for each word of the grammar.
const maxProbeTokens = 4000

// A Grammar parses one definition into a T, whose participle tags may use the
// tokens Word, Number, Quoted, String and Punct. Keywords match in any case.
//
// The grammar must not need to backtrack. The parser then stops at exactly the
// first wrong token, and the error can list what would have been right there.
type Grammar[T any] struct {
	parser   *participle.Parser[T]
	literals []string // its keywords and punctuation
}

// New builds the grammar of T. It panics if T's tags are malformed.
func New[T any]() *Grammar[T] {
	g := &Grammar[T]{parser: participle.MustBuild[T](
		participle.Lexer(definitionLexer{}), participle.CaseInsensitive("Word"), participle.UseLookahead(0))}
	for _, match := range regexp.MustCompile(`"([^"]+)"`).FindAllStringSubmatch(g.parser.String(), -1) {
		if !slices.Contains(g.literals, match[1]) {
			g.literals = append(g.literals, match[1])
		}
	}
	return g
}

// Parse parses all of src. Positions in the result hold offsets into src.Text.
func (g *Grammar[T]) Parse(src source.Span) (*T, error) {
	var tokens []lexer.Token
	s, checkpoint := newScanner(src), maxProbeTokens
	for token := s.next(); !token.EOF(); token = s.next() {
		if token.Type == tokenBroken {
			return nil, src.Errorf(token.Pos.Offset, "%s", whyBroken(token.Value))
		}
		// Tokens are far larger than their text, so do not gather megabytes of
		// them behind a mistake that is already plain.
		if tokens = append(tokens, token); len(tokens) == checkpoint {
			if _, stop := g.run(tokens); stop < checkpoint/2 {
				break
			}
			checkpoint *= 8
		}
	}
	tree, stop := g.run(tokens)
	if tree == nil {
		return nil, g.explain(src, tokens, stop)
	}
	return tree, nil
}

// run returns the tree, or nil, and the number of tokens that were accepted.
func (g *Grammar[T]) run(tokens []lexer.Token) (*T, int) {
	stream := tokenList(tokens)
	peeker, err := lexer.Upgrade(&stream)
	if err != nil {
		return nil, 0
	}
	tree, err := g.parser.ParseFromLexer(peeker)
	if err != nil {
		tree = nil
	}
	return tree, peeker.Cursor()
}

// explain words the error of a parse that stopped at tokens[stop].
func (g *Grammar[T]) explain(src source.Span, tokens []lexer.Token, stop int) *source.Error {
	offset, after := src.Start, ""
	if stop > 0 {
		last := tokens[stop-1]
		offset = endOf(last)
		if last.Value != ";" {
			after = " after " + describe(last)
		}
	}
	var wanted, keywords []string
	if stop <= maxProbeTokens {
		wanted, keywords = g.expected(tokens[:stop])
	}

	got, hint := "the end of the text", ""
	switch {
	case stop < len(tokens):
		token := tokens[stop]
		got, hint = describe(token), hintFor(token, wanted, keywords)
		if stop > 0 && isBareWildcard(tokens[stop-1], token) {
			hint = "; a pattern takes single quotes, as in 'orders.#'"
		}
		// A forgotten semicolon belongs to the line before.
		if !slices.Equal(wanted, []string{`";"`}) || !strings.ContainsAny(src.Text[offset:token.Pos.Offset], "\r\n") {
			offset = token.Pos.Offset
		}
	case stop > 2 && tokens[stop-1].Value == ";" && strings.EqualFold(tokens[stop-2].Value, "END") && tokens[stop-3].Value != ";":
		// An expression ran on and took the definition's END with it.
		last := tokens[stop-3]
		return src.Errorf(endOf(last), `the definition has no END of its own; is a ";" missing after %s?`, describe(last))
	case src.End < len(src.Text):
		got = "the next definition"
	}
	if len(wanted) == 0 {
		return src.Errorf(offset, "did not expect %s here%s", got, hint)
	}
	return src.Errorf(offset, "expected %s%s, got %s%s", oneOf(wanted), after, got, hint)
}

// expected finds what could follow the accepted tokens by trying each thing.
// It returns them all, in words, and the keywords among them.
func (g *Grammar[T]) expected(accepted []lexer.Token) (wanted, keywords []string) {
	reach := func(texts ...string) int {
		tokens := slices.Clip(accepted)
		for _, text := range texts {
			kind, _ := scanToken(text)
			tokens = append(tokens, lexer.Token{Type: kind, Value: text})
		}
		_, stop := g.run(tokens)
		return stop - len(accepted)
	}
	switch {
	case reach("(") > 0 && reach(";") > 0:
		return []string{`";"`}, nil
	case reach("(") > 0:
		return []string{"a value"}, nil
	}
	asName := reach("x", ";")
	if asName > 0 {
		wanted = append(wanted, "a name")
	} else if reach("1") > 0 {
		wanted = append(wanted, "a number")
	} else if reach("''") > 0 {
		wanted = append(wanted, "a text in single quotes")
	}
	for _, literal := range g.literals {
		switch kind, _ := scanToken(literal); {
		case kind == tokenWord && reach(literal, ";") > max(asName, 0): // not merely as a name
			wanted, keywords = append(wanted, literal), append(keywords, literal)
		case literal == ":" && reach(";") > 0: // END could be a field, but hardly is
		case kind != tokenWord && reach(literal) > 0:
			wanted = append(wanted, source.Quote(literal))
		}
	}
	return wanted, keywords
}

func isBareWildcard(previous, token lexer.Token) bool {
	if token.Value != "*" && token.Value != "#" {
		return false
	}
	return strings.HasSuffix(previous.Value, ".") || strings.EqualFold(previous.Value, "FROM")
}

func hintFor(token lexer.Token, wanted, keywords []string) string {
	switch {
	case token.Value == "#" || token.Value == "//" || token.Value == "/*":
		return "; a comment starts with --"
	case strings.HasPrefix(token.Value, "--"):
		return "; put a space before a comment"
	case token.Type == tokenString && slices.Contains(wanted, "a name"):
		return "; a name takes double quotes"
	}
	if near, ok := source.Nearest(token.Value, keywords); ok {
		return "; did you mean " + near + "?"
	}
	return ""
}

func describe(token lexer.Token) string {
	const most, ellipsis = 64, "..."
	switch {
	case token.Type != tokenQuoted && token.Type != tokenString:
		return source.Quote(token.Value)
	case len(token.Value) > most:
		return strings.ToValidUTF8(token.Value[:most-len(ellipsis)], "") + ellipsis
	}
	return token.Value
}

func oneOf(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

type tokenList []lexer.Token

func (l *tokenList) Next() (lexer.Token, error) {
	if len(*l) == 0 {
		return lexer.EOFToken(lexer.Position{}), nil
	}
	token := (*l)[0]
	*l = (*l)[1:]
	return token, nil
}
