package eval

import (
	"bytes"

	"github.com/jpmq/jpmq/internal/pattern"
)

// matches pays beforehand for the worst case. Only a # makes the match go back, and
// then each word of the name may meet each word of the pattern.
func (m *Machine) matches(name, wanted []byte) (matched, ok bool) {
	nameWords, wantedWords := countWords(name), countWords(wanted)
	cost := nameWords + wantedWords + (len(name)+len(wanted))/bytesPerStep
	if bytes.IndexByte(wanted, '#') >= 0 {
		cost += nameWords*(wantedWords+len(wanted)/bytesPerStep) + wantedWords*(len(name)/bytesPerStep)
	}
	if !m.spend(cost) {
		return false, false
	}
	return pattern.Match(wanted, name), true
}

func countWords(text []byte) int { return 1 + bytes.Count(text, []byte{'.'}) }
