package defs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/typesys/source"
)

// CheckName returns an error if name cannot be that of a queue, topic or view.
func CheckName(name string) error { return nodename.Check(name) }

// checkPattern returns an error if a pattern could match no name.
func checkPattern(text string) error {
	if text == "" {
		return errors.New("a pattern cannot be empty; '#' matches every name")
	}
	if err := CheckName(text); err != nil {
		return fmt.Errorf("this pattern can match nothing: %w", err)
	}
	return nil
}

// warnOfWildcard warns of a wildcard that stands for itself, as in 'orders*'.
func (ch *change) warnOfWildcard(text string) {
	for word := range strings.SplitSeq(text, ".") {
		if len(word) > 1 && strings.ContainsAny(word, "*#") {
			ch.warnf("in the pattern %s, the word %s matches only itself; * and # are wildcards only as whole words between dots",
				source.Quote(text), source.Quote(word))
			return
		}
	}
}
