package fromschema

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/jpmq/jpmq/internal/grammar"
)

// foreignPattern finds what both ECMA-262 and Go can read, but with different meanings.
var foreignPattern = regexp.MustCompile(`\\[sSAzQ]|\[\^?\]|\[:`)

// compilePattern returns nil for a pattern that Go cannot read as its author meant it.
func compilePattern(pattern string) *regexp.Regexp {
	if foreignPattern.MatchString(pattern) {
		return nil
	}
	compiled, _ := regexp.Compile(pattern)
	return compiled
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// like returns a LIKE that every match of the pattern passes, and whether nothing else does.
// It keeps the pattern's literal parts, so the result is always if there are none.
func like(pattern string) (c *condition, exact bool) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || foreignPattern.MatchString(pattern) {
		return always, false
	}
	parts := []*syntax.Regexp{tree}
	if tree.Op == syntax.OpConcat {
		parts = tree.Sub
	}
	head, tail := "%", "%"
	if parts[0].Op == syntax.OpBeginText {
		head, parts = "", parts[1:]
	}
	if len(parts) > 0 && parts[len(parts)-1].Op == syntax.OpEndText {
		tail, parts = "", parts[:len(parts)-1]
	}
	pieces, exact := []string{head}, true
	for _, part := range parts {
		literal := string(part.Rune)
		if part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && isSpellable(literal) {
			pieces = append(pieces, likeEscaper.Replace(literal))
			continue
		}
		exact = exact && part.Op == syntax.OpEmptyMatch
		pieces = appendWildcard(pieces)
	}
	if tail != "" {
		pieces = appendWildcard(pieces)
	}
	text := strings.Join(pieces, "")
	if text == "%" {
		return always, exact
	}
	operand := grammar.SpellText(text)
	if strings.Contains(text, `\`) {
		operand += ` ESCAPE '\'`
	}
	return test(itself, "LIKE", operand), exact
}

func appendWildcard(pieces []string) []string {
	if pieces[len(pieces)-1] == "%" {
		return pieces
	}
	return append(pieces, "%")
}

// isSpellable reports whether a definition can hold the text, and shows it for what it is.
func isSpellable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar })
}
