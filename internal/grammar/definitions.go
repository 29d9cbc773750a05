package grammar

import (
	"iter"
	"regexp"
	"strings"

	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/typesys/source"
)

// Definitions cuts src before each DEFINE that starts a statement, so that a
// mistake in one definition does not hide those in the others. It yields
// nothing if src holds only space and comments.
//
// A comment goes with the definition that ends on its line, or else with the next.
func Definitions(src source.Span) iter.Seq[source.Span] {
	return func(yield func(source.Span) bool) {
		s := newScanner(src)
		previous := s.next()
		if previous.EOF() {
			return
		}
		start := src.Start
		for token := s.next(); !token.EOF(); {
			next := s.next()
			if previous.Value == ";" && strings.EqualFold(token.Value, "DEFINE") && next.Value != ":" {
				end := endOf(previous) + lineLength(src.Text[endOf(previous):token.Pos.Offset])
				if !yield(src.Sub(start, end)) {
					return
				}
				start = end
			}
			previous, token = token, next
		}
		yield(src.Sub(start, src.End))
	}
}

// Commented returns a sound definition as it was written, or false if it has no comment.
// The result is safe to show, its lines end in line feeds, and it keeps all its
// comments when it is joined with other definitions and cut again.
func Commented(definition source.Span) (string, bool) {
	// Spaces and tokens take turns here, with a space first and last.
	var parts []string
	s, commented := newScanner(definition), false
	for at := definition.Start; ; {
		token := s.next()
		space := definition.Text[at:token.Pos.Offset]
		commented = commented || strings.Contains(space, "--")
		parts = append(parts, tidy(space))
		if token.EOF() {
			break
		}
		parts, at = append(parts, token.Value), endOf(token)
	}
	if !commented {
		return "", false
	}
	// Comments below the last END would go with the next definition, so they move above it.
	last := len(parts) - 1
	beside, below, _ := strings.Cut(parts[last], "\n")
	parts[last] = beside
	if below = strings.TrimSpace(below); below != "" {
		beforeEnd := last - 4
		parts[beforeEnd] = strings.TrimRight(parts[beforeEnd], " \t\n") + "\n" + below + "\n"
	}
	return strings.TrimSpace(strings.Join(parts, "")) + "\n", true
}

var (
	plainSpace    = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\f", " ", "\v", " ", byteOrderMark, " ")
	trailingSpace = regexp.MustCompile(`[ \t]+\n`)
)

// tidy cleans the space and comments between two tokens.
func tidy(space string) string {
	if len(space) == 0 || space == " " {
		return space
	}
	return trailingSpace.ReplaceAllLiteralString(printable.Text(plainSpace.Replace(space)), "\n")
}
