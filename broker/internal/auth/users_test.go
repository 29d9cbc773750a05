package auth

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func put(dir string, action Action, name, password string, rights Rights) error {
	r, err := NewRequest(action, name, password, rights, nil)
	if err == nil {
		_, err = Submit(dir, r)
	}
	return err
}

func remove(dir, name string) error {
	_, err := Submit(dir, Removal(name))
	return err
}

func TestAddReplaceRemoveList(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	orders := Rights{Send: []string{"orders.*"}}
	must(t, put(dir, Add, "zoë", "first secret", allRights()))
	must(t, put(dir, Add, "device", "", orders))
	must(t, put(dir, Add, "temp", "x", Rights{}))
	wantError(t, put(dir, Add, "device", "x", allRights()), ErrUserExists)
	must(t, put(dir, Replace, "zoë", "second secret", orders))
	must(t, remove(dir, "temp"))
	wantError(t, remove(dir, "temp"), ErrNoSuchUser)

	got, err := Submit(dir, Request{})
	must(t, err)
	if diff := cmp.Diff([]User{{Name: "device", Rights: orders}, {Name: "zoë", HasPassword: true, Rights: orders}}, got); diff != "" {
		t.Error(diff)
	}
	path := filepath.Join(dir, FileName)
	content, err := os.ReadFile(path)
	must(t, err)
	if strings.Contains(string(content), "secret") {
		t.Errorf("a password is in the file:\n%s", content)
	}
	info, err := os.Stat(path)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("mode is %v", info.Mode())
	}
	if left, _ := filepath.Glob(filepath.Join(dir, "*.tmp")); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestAddRefusesBadInput(t *testing.T) {
	for _, c := range []struct{ name, password, pattern, want string }{
		{"", "x", "*", "user name"},
		{"a\x1b[2J", "x", "*", `"a\x1b[2J"`},
		{"a ", "x", "*", "user name"},
		{strings.Repeat("a", 256), "x", "*", "255 bytes"},
		{"a", "x\x00y", "*", "NUL"},
		{"a", strings.Repeat("x", 1025), "*", "1024 bytes"},
		{"a", "x", "", "pattern"},
	} {
		err := put(t.TempDir(), Add, c.name, c.password, Rights{Define: []string{c.pattern}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	const writers = 16
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if err := put(dir, Add, fmt.Sprint("user", i), "", Rights{}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if users, err := Submit(dir, Request{}); err != nil || len(users) != writers {
		t.Errorf("got %d users and error %v", len(users), err)
	}
}

func TestPatternsAgreeWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ab.*]{1,6}`).Draw(t, "pattern")
		model := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*") + "$")
		g := Rights{Receive: []string{text}}.compile()
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab.]{0,6}`), 30, 30).Draw(t, "names") {
			if got := g.allow(Receive, name); got != model.MatchString(name) {
				t.Fatalf("%q on %q gives %v", text, name, got)
			}
			if g.allow(Send, name) || g.allow(Define, name) {
				t.Fatal("one right granted another")
			}
		}
	})
}
