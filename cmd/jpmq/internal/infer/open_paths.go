package infer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

// A selection is a tree of the paths that were asked for. The nil selection is everything.
type selection struct {
	children map[string]*selection
	whole    bool            // a path ends here, and takes all that lies below
	found    bool            // in some sample
	passed   map[string]bool // other keys met here, among which a misspelt one may be
}

func newSelection() *selection {
	return &selection{children: map[string]*selection{}, passed: map[string]bool{}}
}

// pathStep matches a bare or quoted name, and what follows it.
var pathStep = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")*)"|([^".,\[\]]*?))\s*([.,]|$)`)

// Only limits the type to some paths, as in `total,customer."ship.to"`. A path goes through
// lists as it does in an expression. Calls add up, and must come before the samples.
func (l *OpenLearner) Only(paths string) error {
	if l.wanted == nil {
		l.wanted = newSelection()
	}
	at := l.wanted
	for rest := paths; ; {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil {
			return fmt.Errorf(`cannot read %s; write paths such as total,lines.price with no index, and an unusual name in double quotes`, source.Quote(rest))
		}
		name, separator := strings.ReplaceAll(step[1], `""`, `"`)+step[2], step[3]
		if err := typetext.CheckName(name); err != nil {
			return fmt.Errorf("in %s: %w", source.Quote(paths), err)
		}
		at, rest = at.child(name), rest[len(step[0]):]
		if separator != "." {
			at.whole = true
			at = l.wanted
		}
		if separator == "" {
			return nil
		}
	}
}

func (s *selection) child(name string) *selection {
	if s.children[name] == nil {
		s.children[name] = newSelection()
	}
	return s.children[name]
}

// enter notes that a sample has a key here, and returns what is wanted of its value.
func (s *selection) enter(name string) (within *selection, isWanted bool) {
	if s == nil {
		return nil, true
	}
	child := s.children[name]
	if child == nil {
		if len(s.passed) < maxObjectMembers && typetext.CheckName(name) == nil {
			s.passed[name] = true
		}
		return nil, false
	}
	child.found = true
	if child.whole {
		return nil, true
	}
	return child, true
}

// missing returns an error with a line for each path that no sample has.
func (s *selection) missing(prefix string) error {
	if s == nil || s.whole {
		return nil
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.children)) {
		path := prefix + grammar.SpellField(name)
		if child := s.children[name]; child.found {
			errs = append(errs, child.missing(path+"."))
		} else {
			errs = append(errs, fmt.Errorf("no sample has the field %s%s", path, source.Suggest(name, slices.Collect(maps.Keys(s.passed)))))
		}
	}
	return errors.Join(errs...)
}
