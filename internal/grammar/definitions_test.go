package grammar

import (
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/typesys/source"
)

func TestDefinitions(t *testing.T) {
	want := []string{" -- DEFINE\nDEFINE a; define: x; FROM DEFINE; ';DEFINE' -- ; DEFINE\n;", "define b;--; DEFINE", "\n-- above\nDEFINE"}
	var got []string
	for span := range Definitions(source.New("", strings.Join(want, ""))) {
		got = append(got, span.String())
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommented(t *testing.T) {
	for written, want := range map[string]string{
		"DEFINE a--b; SP '--'; END;":                           "",
		"\uFEFF-- above \r\n\r\nDEFINE a;\rEND; -- beside\r\n": "-- above\n\nDEFINE a;\nEND; -- beside\n",
		"DEFINE a; END;\n\n-- below":                           "DEFINE a;\n-- below\nEND;\n",
		"DEFINE a; -- gr\xF6\x1b[2J\nEND;":                     "DEFINE a; -- gr\\xf6\\u001b[2J\nEND;\n",
	} {
		got, ok := Commented(source.New("", written))
		if got != want || ok != (want != "") {
			t.Errorf("%q: got %q, want %q", written, got, want)
		}
		if again, _ := Commented(source.New("", got)); again != got {
			t.Errorf("%q becomes %q", got, again)
		}
	}
}
