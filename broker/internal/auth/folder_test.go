package auth

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestImportSurvivesAKillAtEitherStep(t *testing.T) {
	dir := t.TempDir()
	must(t, put(dir, Add, "ann", "secret", allRights()))
	path := filepath.Join(dir, FileName)
	content, err := os.ReadFile(path)
	must(t, err)

	store := newFixture(t, "earlier").store
	store.err = errors.New("killed before the sync")
	wantError(t, openFixture(t, store).Import(dir), store.err)
	store.err = nil
	must(t, openFixture(t, store).Import(dir))
	wantOnly(t, openFixture(t, store), "ann")

	must(t, os.WriteFile(path, content, 0o600)) // killed before the removal
	must(t, openFixture(t, store).Import(dir))
	wantOnly(t, openFixture(t, store), "ann")
	if exists(dir, FileName) {
		t.Error("the file is still there")
	}
}

// nextPoll passes virtual time, inside a synctest bubble.
func nextPoll() {
	time.Sleep(pollInterval)
	synctest.Wait()
}

func follow(t *testing.T, f fixture) (dir string) {
	dir = t.TempDir()
	stop, err := f.Follow(dir)
	must(t, err)
	t.Cleanup(stop)
	return dir
}

func TestTheRequestOfAKilledCommandIsIgnored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "ann")
		dir := follow(t, f)
		turn, err := lockFile(filepath.Join(dir, turnName), true)
		must(t, err)
		box, err := openMailbox(dir, true)
		must(t, err)
		must(t, errors.Join(box.write(letter{Request: new(Removal("ann"))}), box.Close(), turn.Close()))
		nextPoll()
		wantOnly(t, f, "ann")
	})
}

func TestDamagedFile(t *testing.T) {
	swap := func(from, to string) func(string) string {
		return func(s string) string { return strings.Replace(s, from, to, 1) }
	}
	for name, damage := range map[string]func(string) string{
		"empty":      func(string) string { return "" },
		"null":       func(string) string { return "null" },
		"cut short":  func(s string) string { return s[:len(s)/2] },
		"no list":    swap(`"users"`, `"usurs"`),
		"newer":      swap(`"version": 1`, `"version": 2`),
		"weak hash":  swap(`"iterations": 4096`, `"iterations": 0`),
		"twice":      swap(`"bob"`, `"ann"`),
		"no decoy":   swap(`"decoy_key"`, `"x"`),
		"wrong type": swap(`"send": [`, `"send": [1,`),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testDamagedFile(t, damage) })
		})
	}
}

func testDamagedFile(t *testing.T, damage func(string) string) {
	other := t.TempDir()
	for _, name := range []string{"ann", "bob"} {
		must(t, put(other, Add, name, "secret", allRights()))
	}
	good, err := os.ReadFile(filepath.Join(other, FileName))
	must(t, err)
	f := newFixture(t, "cy")
	dir := follow(t, f)
	path := filepath.Join(dir, FileName)
	must(t, os.WriteFile(path, []byte(damage(string(good))), 0o600))
	nextPoll()
	nextPoll()
	wantOnly(t, f, "cy")
	if n := f.logs.FilterMessageSnippet("cannot reload").Len(); n != 1 {
		t.Errorf("the fault was logged %d times", n)
	}
	if _, err := newFixture(t).Follow(dir); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("a start gives %v, want an error that names the file", err)
	}
	if put(dir, Add, "di", "", Rights{}) == nil || f.put(Add, "di", "", Rights{}) == nil {
		t.Error("a change was confirmed beside a damaged file")
	}

	must(t, os.WriteFile(path, good, 0o600))
	must(t, remove(dir, "ann"))
	nextPoll()
	wantOnly(t, f, "bob")
}
