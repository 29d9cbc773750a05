package syntax

import "github.com/jpmq/jpmq/typesys/source"

// missingOperand fails where a value should have started.
func (p *parser) missingOperand() {
	last, found := p.behind(1), p.peek()
	switch {
	case p.next == 0 && found.kind == endToken:
		p.fail(found.at, "the expression is empty")
	case p.next == 0:
		p.unexpected("a value")
	case last.is("=") && found.is("="):
		p.fail(found.at, `equality is written with a single "="`)
	case found.is("*") && last.is("(") && p.behind(2).text == "COUNT":
		p.fail(found.at, "COUNT needs the path of what to count, as in COUNT(lines)")
	case found.is("NOT", "EXISTS", "FOR"):
		p.fail(found.at, "expected a value after %s, found %s; put the condition in parentheses", last, found)
	default:
		p.unexpected("a value after " + last.String())
	}
}

// unexpected fails at the next token, saying what was wanted there.
func (p *parser) unexpected(what string) {
	switch found := p.peek(); {
	case p.err != nil:
	case found.is("(") && p.dialect == JMS && p.behind(1).kind == nameToken:
		p.fail(found.at, "a selector has no functions; an SP has")
	case found.is("SELECT"):
		p.fail(found.at, "a subquery goes directly inside an aggregate or IN (...), as in SUM(SELECT l.price FROM l IN lines)")
	default:
		p.fail(found.at, "expected %s, found %s%s", what, found, p.hint())
	}
}

// hint guesses what was meant by the next token, which does not fit.
func (p *parser) hint() string {
	last, found := p.behind(1), p.peek()
	switch {
	case found.is("ASC", "DESC"):
		return "; ASC and DESC follow a whole key of an OF"
	case found.is("[") && !last.endsOperand():
		return "; a list goes in parentheses, after IN"
	case found.is("["):
		return "; only a path takes a subscript"
	case found.kind == keywordToken && !found.is("NOT", "EXISTS", "FOR") && (p.next == 0 || last.is(tests...)):
		return "; a name that is also a keyword needs double quotes"
	case found.isWord() && last.endsOperand():
		operators := []string{"AND", "OR", "NOT", "LIKE", "MATCHES", "BETWEEN", "ESCAPE", "THEN", "WHEN", "ELSE", "FROM", "WHERE", "ASC", "DESC"}
		if word, ok := source.Nearest(upperASCII(found.text), operators); ok && len(found.text) > 2 {
			return "; did you mean " + word + "?"
		}
	}
	return ""
}

// strayHint says what may have been meant by a character that starts no token.
func strayHint(r rune, d Dialect) string {
	switch r {
	case '&':
		return "; write AND"
	case '|':
		return "; write OR"
	case '!':
		return "; write NOT"
	case '`', '‘', '’', '“', '”':
		return `; a string goes in plain single quotes ('), and a name in plain double quotes (")`
	case '[':
		return "; a selector reads properties, never the body, and a list goes in parentheses"
	case '.', ':':
		if d == JMS {
			return "; a selector reads properties, never the body, and a property with this in its name needs double quotes"
		}
	}
	return ""
}
