// Package topologytest has the checks that the tests of the importers share.
package topologytest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/typesys/source"
)

// Sound fails the test unless a result is safe to show, has its notes as comments, and applies to an empty broker.
func Sound(t testing.TB, r topology.Result) {
	t.Helper()
	if printable.Text(r.Definitions) != r.Definitions {
		t.Fatalf("not safe to show: %q", r.Definitions)
	}
	if comments := len(comment.FindAllString(r.Definitions, -1)); comments != len(r.Notes) {
		t.Fatalf("%d notes, and %d comments in:\n%s", len(r.Notes), comments, r.Definitions)
	}
	if strings.TrimSpace(comment.ReplaceAllString(r.Definitions, "")) == "" {
		return
	}
	if _, err := broker.ParseDefinitions(broker.Limits{}, source.New("", r.Definitions)); err != nil {
		t.Fatalf("%v\nin:\n%s", err, r.Definitions)
	}
}

var comment = regexp.MustCompile(`(?m)^ *-- NOTE: .*$`)

// Expect checks that a result is sound, that it has each line of definitions, whatever the layout,
// and that it has one note for each of notes, which is a part of it, and no others.
func Expect(t testing.TB, r topology.Result, definitions string, notes ...string) {
	t.Helper()
	Sound(t, r)
	flat := strings.Join(strings.Fields(comment.ReplaceAllString(r.Definitions, "")), " ")
	for line := range strings.Lines(definitions) {
		if line = strings.TrimSpace(line); !strings.Contains(flat, line) {
			t.Errorf("no %s\nin:\n%s", line, r.Definitions)
		}
	}
	all := strings.Join(r.Notes, "\n")
	for _, note := range notes {
		if !strings.Contains(all, note) {
			t.Errorf("no note %s\namong:\n%s", note, all)
		}
	}
	if len(r.Notes) != len(notes) {
		t.Errorf("got %d notes, want %d:\n%s", len(r.Notes), len(notes), all)
	}
}
