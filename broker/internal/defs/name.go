package defs

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jpmq/jpmq/typesys/source"
)

const maxNameBytes = 255

// addressPrefixes are stripped from an address, so no link could reach a node
// whose name starts with one.
var addressPrefixes = []string{"/queues/", "/topics/", "queue://", "topic://"}

// CheckName returns an error if name cannot be that of a queue, topic or view.
func CheckName(name string) error {
	switch {
	case name == "":
		return errors.New("a name cannot be empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name %s has %d bytes; a name may have at most %d", source.Quote(name), len(name), maxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %s is not valid UTF-8", source.Quote(name))
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %s holds a control character", source.Quote(name))
	case name[0] == '$':
		return fmt.Errorf("the name %s starts with $, which is kept for the broker's own addresses", source.Quote(name))
	case name == "/": // an HTTP router takes it for the end of a path, however it is encoded
		return errors.New("a name cannot be just a slash")
	case strings.Contains(name, "?"):
		return fmt.Errorf("the name %s holds a ?, which starts the options of an address", source.Quote(name))
	}
	for _, prefix := range addressPrefixes {
		if strings.HasPrefix(name, prefix) {
			return fmt.Errorf("the name %s starts with %s, which belongs to an address and not to a name", source.Quote(name), prefix)
		}
	}
	return nil
}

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
