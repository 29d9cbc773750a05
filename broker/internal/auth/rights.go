package auth

import (
	"fmt"
	"slices"
	"strings"
)

// A Right is something that a user may do to a name.
type Right string

// The rights.
const (
	Send    Right = "send"
	Receive Right = "receive"
	Define  Right = "define"
)

// Rights lists, for each right, the names that it covers. In a pattern, *
// stands for any run of characters, and all else for itself. The zero value
// allows nothing.
type Rights struct {
	Send    []string `json:"send,omitempty"`
	Receive []string `json:"receive,omitempty"`
	Define  []string `json:"define,omitempty"`
}

func (r Rights) validate() error {
	for _, p := range slices.Concat(r.Send, r.Receive, r.Define) {
		if err := validatePattern(p); err != nil {
			return err
		}
	}
	return nil
}

func validatePattern(p string) error {
	if p == "" || !printable(p) {
		return fmt.Errorf("name pattern %s must be printable text, such as orders.* or *", quote(p))
	}
	return nil
}

// grants is Rights with the patterns parsed.
type grants struct{ send, receive, define []pattern }

func (r Rights) compile() grants {
	return grants{compilePatterns(r.Send), compilePatterns(r.Receive), compilePatterns(r.Define)}
}

func (g *grants) patterns(right Right) []pattern {
	switch right {
	case Send:
		return g.send
	case Receive:
		return g.receive
	case Define:
		return g.define
	}
	return nil
}

func (g *grants) allow(right Right, name string) bool {
	return slices.ContainsFunc(g.patterns(right), func(p pattern) bool { return p.matches(name) })
}

// A pattern is the literal pieces around the stars.
type pattern []string

func compilePatterns(texts []string) []pattern {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		patterns[i] = strings.Split(text, "*")
	}
	return patterns
}

// matches never backtracks: the earliest place for a piece leaves the most room
// for those after it.
func (p pattern) matches(name string) bool {
	if len(p) == 1 {
		return name == p[0]
	}
	rest, ok := strings.CutPrefix(name, p[0])
	for i := 1; ok && i < len(p)-1; i++ {
		_, rest, ok = strings.Cut(rest, p[i])
	}
	return ok && strings.HasSuffix(rest, p[len(p)-1])
}
