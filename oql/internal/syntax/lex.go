package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jpmq/jpmq/typesys/source"
)

const byteOrderMark = '\uFEFF'

// reserved holds the words that need quotes to be a leading name.
var reserved = [...]map[string]bool{
	OQL: wordSet("AND OR NOT NULL TRUE FALSE CASE WHEN THEN ELSE END EXISTS FOR SELECT FROM WHERE IN IS LIKE BETWEEN"),
	JMS: wordSet("AND OR NOT NULL TRUE FALSE IN IS LIKE BETWEEN ESCAPE"),
}

// symbols lists each dialect's punctuation, longest first.
var symbols = [...][]string{
	OQL: strings.Fields("<> != <= >= || = < > + - * / % ( ) [ ] , . : @"),
	JMS: strings.Fields("<> != <= >= = < > + - * / % ( ) ,"),
}

func wordSet(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// scanner splits a span into tokens.
type scanner struct {
	src     source.Span
	dialect Dialect
	text    string // the source up to the span's end
	at      int
	tokens  []token
}

// scan returns the tokens of src, of which the last is the end.
func scan(src source.Span, d Dialect) ([]token, error) {
	s := scanner{src: src, dialect: d, text: src.Text[:src.End], at: src.Start}
	s.tokens = make([]token, 0, (src.End-src.Start)/2+1)
	end := src.Start
	for s.skipBlanks(); s.at < len(s.text); s.skipBlanks() {
		start := s.at
		kind, err := s.token()
		if err != nil {
			return nil, err
		}
		end = s.at
		s.add(token{kind, s.text[start:end], At(start)})
	}
	return append(s.tokens, token{at: At(end)}), nil
}

func (s *scanner) skipBlanks() {
	mayComment := s.at == s.src.Start
	for s.at < len(s.text) {
		rest := s.text[s.at:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r), r == byteOrderMark:
			s.at += size
			mayComment = true
		case mayComment && s.dialect == OQL && strings.HasPrefix(rest, "--"):
			if size = strings.IndexAny(rest, "\r\n"); size < 0 {
				size = len(rest)
			}
			s.at += size
		default:
			return
		}
	}
}

// token moves past one token and returns its kind.
func (s *scanner) token() (tokenKind, error) {
	rest := s.text[s.at:]
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case r == '\'':
		return stringToken, s.quoted("string")
	case r == '"':
		return nameToken, s.quoted("name")
	case r == '$' && s.dialect == OQL:
		return paramToken, s.param()
	case s.dialect.startsName(r), unicode.IsDigit(r) && s.followsDot(len(s.tokens)):
		s.at += s.dialect.wordLength(rest)
		return nameToken, nil
	case isDigit(rest[0]), r == '.' && len(rest) > 1 && isDigit(rest[1]) && !s.last().endsOperand():
		s.at += numberLength(rest)
		return numberToken, nil
	}
	for _, symbol := range symbols[s.dialect] {
		if strings.HasPrefix(rest, symbol) {
			s.at += len(symbol)
			return symbolToken, nil
		}
	}
	if r == utf8.RuneError && size == 1 {
		return 0, s.src.Errorf(s.at, "the text is not valid UTF-8")
	}
	return 0, s.src.Errorf(s.at, "unexpected character %q%s", r, strayHint(r, s.dialect))
}

// param moves past $name.
func (s *scanner) param() error {
	name := s.text[s.at+1:]
	if first, _ := utf8.DecodeRuneInString(name); !OQL.startsName(first) {
		return s.src.Errorf(s.at, `a parameter is "$" and a name, as in $limit`)
	}
	s.at += 1 + OQL.wordLength(name)
	return nil
}

// quoted moves past text in quotes, where a doubled quote stands for itself.
func (s *scanner) quoted(what string) error {
	start, quote := s.at, s.text[s.at]
	for s.at < len(s.text) && s.text[s.at] == quote {
		n := strings.IndexByte(s.text[s.at+1:], quote)
		if n < 0 {
			return s.src.Errorf(start, "this %s has no closing %c", what, quote)
		}
		s.at += n + 2
	}
	switch text := s.text[start:s.at]; {
	case text == `""`:
		return s.src.Errorf(start, "a name cannot be empty; the empty string is ''")
	case !utf8.ValidString(text):
		return s.src.Errorf(start, "this %s is not valid UTF-8", what)
	}
	return nil
}

// add appends t, and settles whether it or the word before it is a keyword.
func (s *scanner) add(t token) {
	n := len(s.tokens)
	if t.isWord() && !s.followsDot(n) {
		word := upperASCII(t.text)
		switch {
		case reserved[s.dialect][word],
			word == "ALL" && s.last().is("FOR"),
			word == "MATCHES" && s.dialect == OQL && s.expectsTest(),
			(word == "ESCAPE" || word == "ASC" || word == "DESC") && s.last().endsOperand():
			t.kind, t.text = keywordToken, word
		}
	}
	if s.last().isWord() && !s.followsDot(n-1) && s.dialect == OQL {
		switch last := &s.tokens[n-1]; {
		case t.is("("):
			last.kind, last.text = functionToken, upperASCII(last.text)
		case t.kind == stringToken && upperASCII(last.text) == "DATE":
			last.kind, last.text = keywordToken, "DATE"
		case (t.kind == stringToken || t.kind == paramToken) && upperASCII(last.text) == "INTERVAL":
			last.kind, last.text = keywordToken, "INTERVAL"
		}
	}
	s.tokens = append(s.tokens, t)
}

// expectsTest reports whether the tokens end in an operand, or in one and NOT.
func (s *scanner) expectsTest() bool {
	n := len(s.tokens)
	return s.last().endsOperand() || n > 1 && s.last().is("NOT") && s.tokens[n-2].endsOperand()
}

// followsDot reports whether token i is where any word is a name.
func (s *scanner) followsDot(i int) bool { return i > 0 && s.tokens[i-1].is(".", "@") }

func (s *scanner) last() token {
	if len(s.tokens) == 0 {
		return token{}
	}
	return s.tokens[len(s.tokens)-1]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// numberLength takes in all that touches a number, so that "12abc" is one bad
// number and not a number and a name.
func numberLength(text string) int {
	for i := range len(text) {
		c := text[i]
		lower := c | 0x20
		exponentSign := (c == '+' || c == '-') && text[i-1]|0x20 == 'e' && !isHex(text)
		if !isDigit(c) && (lower < 'a' || lower > 'z') && c != '.' && c != '_' && !exponentSign {
			return i
		}
	}
	return len(text)
}

func (d Dialect) startsName(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || d == JMS && unicode.In(r, unicode.Sc, unicode.Pc, unicode.Nl)
}

// wordLength returns how much of text an unquoted name could hold.
func (d Dialect) wordLength(text string) int {
	for i, r := range text {
		if !d.startsName(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) {
			return i
		}
	}
	return len(text)
}

// upperASCII leaves other letters alone, or "ın" would be the keyword IN.
func upperASCII(word string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - 'a' + 'A'
		}
		return r
	}, word)
}
