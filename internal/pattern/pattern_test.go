package pattern

import (
	"slices"
	"strings"
	"testing"
)

func split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(text, ".")
}

// byDefinition tries every way to share the words out.
func byDefinition(pattern, name []string) bool {
	switch {
	case len(pattern) == 0:
		return len(name) == 0
	case pattern[0] == "#":
		return byDefinition(pattern[1:], name) || len(name) > 0 && byDefinition(pattern, name[1:])
	}
	return len(name) > 0 && (pattern[0] == "*" || pattern[0] == name[0]) && byDefinition(pattern[1:], name[1:])
}

// texts returns every text of up to n of the words.
func texts(n int, words ...string) []string {
	all, longest := append([]string{""}, words...), words
	for range n - 1 {
		var longer []string
		for _, text := range longest {
			for _, word := range words {
				longer = append(longer, text+"."+word)
			}
		}
		all, longest = append(all, longer...), longer
	}
	return all
}

func TestMatchFollowsTheDefinition(t *testing.T) {
	names := texts(5, "a", "ab", "")
	for _, p := range texts(4, "a", "ab", "", "*", "#") {
		for _, name := range names {
			want := byDefinition(split(p), split(name))
			if Match(p, name) != want || Match([]byte(p), []byte(name)) != want {
				t.Fatalf("Match(%q, %q) is not %v", p, name, want)
			}
		}
	}
}

func TestManyWildcardsDoNotMultiply(t *testing.T) {
	if Match(strings.Repeat("#.a.", 200)+"b", strings.Repeat("a.", 2000)+"c") {
		t.Error("it matched")
	}
}

func TestIsPattern(t *testing.T) {
	for text, want := range map[string]bool{"": false, "a.b": false, "a*.c#": false, "#": true, "a.*.b": true} {
		if IsPattern(text) != want {
			t.Errorf("IsPattern(%q) is not %v", text, want)
		}
	}
}

func TestCompare(t *testing.T) {
	want := []string{"a.b.*", "a.b", "a.b.#", "a.#.b", "a.*", "*.b", "a.#", "#.b", "#.b.#", "*", "#"}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, Compare)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestNarrowerIsMoreSpecific(t *testing.T) {
	names, patterns := texts(6, "a", "b", "c"), texts(3, "a", "b", "*", "#")
	covers := func(p, q string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return Match(q, name) && !Match(p, name) })
	}
	for _, p := range patterns {
		for _, q := range patterns {
			if Compare(p, q) < 0 && covers(p, q) && !covers(q, p) {
				t.Errorf("%q comes before the narrower %q", p, q)
			}
		}
	}
}

func TestIndexFindsWhatMatchDoes(t *testing.T) {
	patterns := texts(4, "a", "", "*", "#")
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	var index Index[string]
	for _, p := range patterns {
		index.Set(p, p)
	}
	for len(patterns) > 0 {
		for _, name := range texts(4, "a", "b", "", "#") {
			want := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !Match(p, name) })
			if got := slices.Sorted(index.Matching(name)); !slices.Equal(got, want) {
				t.Fatalf("%q matches %q, want %q", name, got, want)
			}
		}
		var kept []string
		for i, p := range patterns {
			if i%2 == 0 {
				index.Delete(p)
			} else {
				kept = append(kept, p)
			}
			if _, ok := index.Get(p); ok != (i%2 == 1) {
				t.Fatalf("Get(%q) gives %v", p, ok)
			}
		}
		patterns = kept
	}
	if len(index.root.next) > 0 {
		t.Error("an empty index has nodes")
	}
}
