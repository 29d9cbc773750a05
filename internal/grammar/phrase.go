package grammar

import (
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/jpmq/jpmq/typesys/source"
)

// A Phrase is everything up to a semicolon, as a part of a Grammar: an option's
// value, or an expression for package oql to parse.
type Phrase struct {
	Tokens []lexer.Token
}

// Parse implements participle.Parseable.
func (p *Phrase) Parse(lex *lexer.PeekingLexer) error {
	start := lex.RawCursor()
	for !lex.Peek().EOF() && lex.Peek().Value != ";" {
		lex.Next()
	}
	if p.Tokens = lex.Range(start, lex.RawCursor()); len(p.Tokens) == 0 {
		return participle.NextMatch
	}
	return nil
}

// In returns the phrase as a stretch of the text that it was parsed from.
func (p *Phrase) In(src source.Span) source.Span {
	return src.Sub(p.Tokens[0].Pos.Offset, endOf(p.Tokens[len(p.Tokens)-1]))
}

// String returns the phrase on one line, with one space for any space and comments.
func (p *Phrase) String() string {
	var b strings.Builder
	for i, token := range p.Tokens {
		if i > 0 && token.Pos.Offset > endOf(p.Tokens[i-1]) {
			b.WriteByte(' ')
		}
		b.WriteString(token.Value)
	}
	return b.String()
}

func endOf(token lexer.Token) int { return token.Pos.Offset + len(token.Value) }

// A Text is a text in single quotes, as a part of a Grammar.
type Text struct {
	Pos     lexer.Position
	Written string `parser:"@String"`
}

// String returns the text without its quotes.
func (t Text) String() string {
	return strings.Clone(strings.ReplaceAll(t.Written[1:len(t.Written)-1], "''", "'"))
}

// SpellText returns a text as a definition writes it.
func SpellText(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
