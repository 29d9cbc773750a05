package interop

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var pageLock sync.Mutex

// checkPage compares a generated part of a page with want, or rewrites it under -update.
func checkPage(t *testing.T, page, part, want string) {
	t.Helper()
	pageLock.Lock()
	defer pageLock.Unlock()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	begin, end := "<!-- begin "+part+" -->\n", "<!-- end -->\n"
	before, rest, _ := strings.Cut(string(text), begin)
	got, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Errorf("%s has no part %q", page, part)
	case *update:
		if err := os.WriteFile(page, []byte(before+begin+want+end+after), 0o644); err != nil {
			t.Error(err)
		}
	case got != want:
		t.Errorf("%s is out of date; run \"make interop ARGS=-update\" (-page +actual):\n%s", page, cmp.Diff(got, want))
	}
}

func table(rows [][]string) string {
	var b strings.Builder
	for _, row := range rows {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	return b.String()
}
