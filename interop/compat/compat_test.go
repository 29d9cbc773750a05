package compat

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

const baseline = "testdata/release.txt"

var record = flag.Bool("record", false, "rewrite "+baseline+" from the working tree")

// A surface is the set of things that scripts can depend on, each named by one line.
type surface map[string]bool

func (s surface) add(words ...string) { s[strings.Join(words, " ")] = true }

func TestNothingReleasedIsRemoved(t *testing.T) {
	p := newProbe(t)
	p.readHelp("")
	p.startBroker()
	p.readOpenAPI()
	p.fillQueues()
	p.callRoutes()
	p.readMetrics()
	p.runCommands()

	if *record {
		p.requireEveryFieldSeen()
		lines := slices.Sorted(maps.Keys(p.found))
		check(t, os.WriteFile(baseline, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		return
	}
	released, err := os.ReadFile(baseline)
	check(t, err)
	for line := range strings.Lines(string(released)) {
		if item := strings.TrimSpace(line); !p.found[item] {
			t.Errorf("the last release had this, and it is gone: %s", item)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
