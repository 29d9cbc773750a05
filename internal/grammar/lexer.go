package grammar

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/jpmq/jpmq/typesys/source"
)

// The tokens of definitions. An expression inside one is only skipped over,
// for which it is enough to agree with its parser on quotes and comments.
const (
	tokenWord   lexer.TokenType = -(iota + 2) // a keyword or a bare name
	tokenNumber                               // a word of digits only
	tokenQuoted                               // "a name"
	tokenString                               // 'a text'
	tokenPunct                                // "..", the start of another language's comment, or any other one character
	tokenBroken                               // text that belongs nowhere; see whyBroken
)

const (
	typographicQuotes = "‘’‚‛“”„‟«»´"
	byteOrderMark     = "\uFEFF"
)

// definitionLexer tells participle the names of the tokens.
type definitionLexer struct{}

func (definitionLexer) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{
		"EOF": lexer.EOF, "Word": tokenWord, "Number": tokenNumber,
		"Quoted": tokenQuoted, "String": tokenString, "Punct": tokenPunct,
	}
}

func (definitionLexer) Lex(_ string, r io.Reader) (lexer.Lexer, error) {
	text, err := io.ReadAll(r)
	return &scanner{text: string(text)}, err
}

// A scanner yields tokens whose values are their exact text, and whose
// positions are offsets only: lines are counted when there is an error.
type scanner struct {
	text string
	at   int
}

func newScanner(src source.Span) *scanner { return &scanner{text: src.Text[:src.End], at: src.Start} }

func (s *scanner) Next() (lexer.Token, error) { return s.next(), nil }

func (s *scanner) next() lexer.Token {
	s.skipSpace()
	kind, size := scanToken(s.text[s.at:])
	token := lexer.Token{Type: kind, Value: s.text[s.at : s.at+size], Pos: lexer.Position{Offset: s.at}}
	s.at += size
	return token
}

func (s *scanner) skipSpace() {
	commentOK := s.at == 0 || strings.IndexByte("; \t\r\n", s.text[s.at-1]) >= 0
	for ; s.at < len(s.text); commentOK = true {
		switch rest := s.text[s.at:]; {
		case strings.IndexByte(" \t\r\n\f\v", rest[0]) >= 0:
			s.at++
		case strings.HasPrefix(rest, byteOrderMark): // also mid-text, where files were joined
			s.at += len(byteOrderMark)
		case commentOK && strings.HasPrefix(rest, "--"):
			s.at += lineLength(rest)
		default:
			return
		}
	}
}

func scanToken(text string) (kind lexer.TokenType, size int) {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case text == "":
		return lexer.EOF, 0
	case r == '"':
		return scanQuoted(text, tokenQuoted)
	case r == '\'':
		return scanQuoted(text, tokenString)
	case strings.HasPrefix(text, ".."), strings.HasPrefix(text, "//"), strings.HasPrefix(text, "/*"):
		return tokenPunct, 2
	case isWordRune(r):
		return scanWord(text)
	case r == utf8.RuneError || !unicode.IsPrint(r) || strings.ContainsRune(typographicQuotes, r):
		return tokenBroken, size
	}
	return tokenPunct, size
}

func scanWord(text string) (kind lexer.TokenType, size int) {
	kind = tokenNumber
	for i, r := range text {
		if !isWordRune(r) || strings.HasPrefix(text[i:], "..") {
			return kind, i
		}
		if r < '0' || r > '9' {
			kind = tokenWord
		}
	}
	return kind, len(text)
}

// scanQuoted reads up to the closing quote. A doubled quote stands for itself.
func scanQuoted(text string, kind lexer.TokenType) (lexer.TokenType, int) {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\r' || text[i] == '\n':
			return tokenBroken, i
		case text[i] != text[0]:
		case i+1 < len(text) && text[i+1] == text[0]:
			i++
		case !utf8.ValidString(text[:i]):
			return tokenBroken, i + 1
		default:
			return kind, i + 1
		}
	}
	return tokenBroken, len(text)
}

func isWordRune(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) || strings.ContainsRune("_.-/$", r)
}

func lineLength(text string) int {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return end
	}
	return len(text)
}

// whyBroken names the cause of a broken token, which is often invisible.
func whyBroken(token string) string {
	switch r, _ := utf8.DecodeRuneInString(token); {
	case r == 0 || token == "\xFF" || token == "\xFE":
		return "the text seems to be UTF-16 or binary; it must be UTF-8"
	case !utf8.ValidString(token):
		return "the text is not valid UTF-8; if it is Latin-1 or Windows-1252, save it as UTF-8"
	case r == '"' || r == '\'':
		return fmt.Sprintf("this %c is not closed on its line", r)
	case strings.ContainsRune(typographicQuotes, r):
		return fmt.Sprintf("%c is a smart quote (%U); write a plain ' around a text and a plain \" around a name", r, r)
	case r == '\u00A0' || r == '\u2007' || r == '\u202F':
		return fmt.Sprintf("this is a non-breaking space (%U); write an ordinary space", r)
	case unicode.IsSpace(r):
		return fmt.Sprintf("this is a special space (%U); write an ordinary one", r)
	default:
		return fmt.Sprintf("unexpected character %U; remove it", r)
	}
}
