package fromartemis

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// wildcardSyntax is how a broker writes patterns.
type wildcardSyntax struct {
	routes bool
	swaps  []string // pairs of their characters and ours, both ways round
}

func readSyntax(core *element) wildcardSyntax {
	s := wildcardSyntax{routes: core.fields()["wild-card-routing-enabled"] != "false"}
	for _, e := range core.all("wildcard-addresses") {
		f := e.fields()
		s.routes = s.routes && f["routing-enabled"] != "false" && f["enabled"] != "false"
		for _, part := range [][2]string{{"delimiter", "."}, {"any-words", "#"}, {"single-word", "*"}} {
			if theirs, ours := f[part[0]], part[1]; theirs != "" && theirs != ours {
				s.swaps = append(s.swaps, theirs, ours, ours, theirs)
			}
		}
	}
	return s
}

func (s wildcardSyntax) isOurs() bool { return len(s.swaps) == 0 }

// normalize returns a name or a pattern as it would be in the usual syntax.
func (s wildcardSyntax) normalize(text string) string {
	if s.isOurs() {
		return text
	}
	return strings.NewReplacer(s.swaps...).Replace(text)
}

// matcher compiles the match of an address setting. Unlike in routing, a wildcard there can be a
// part of a word, and a # takes only words that follow others.
func matcher(match string) (*regexp.Regexp, error) {
	if match == "#" {
		return regexp.Compile(``)
	}
	wildcards := strings.NewReplacer(`\.#`, `(?:\..+)?`, `#`, `(?:\..+)?`, `\*`, `[^.]+`)
	return regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(match)) + "$")
}

// compareMatches is negative if Artemis lets a overrule b. One without a # wins, then one without
// a *. Of two with a #, the longer wins, and of two with a *, the one where that comes later.
func compareMatches(a, b string) int {
	breadth := func(match string) int {
		switch {
		case strings.Contains(match, "#"):
			return 2
		case strings.Contains(match, "*"):
			return 1
		}
		return 0
	}
	stars := func(match string) (words []int) {
		for word := range strings.SplitSeq(match, ".") {
			words = append(words, breadth(word))
		}
		return words
	}
	if breadth(a) == 2 && breadth(b) == 2 {
		return cmp.Compare(len(b), len(a))
	}
	return cmp.Or(cmp.Compare(breadth(a), breadth(b)), slices.Compare(stars(a), stars(b)), cmp.Compare(len(a), len(b)))
}
