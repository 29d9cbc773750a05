//go:build linux

package durability

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 2 * time.Minute

var jpmqPath string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "jpmq-durability")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	jpmqPath = filepath.Join(dir, "jpmq")
	if out, err := exec.Command("go", "build", "-o", jpmqPath, "github.com/jpmq/jpmq/cmd/jpmq").CombinedOutput(); err != nil {
		return fmt.Errorf("building jpmq: %w\n%s", err, out)
	}
	m.Run()
	return nil
}

// scale picks the size of a test.
func scale(quick, long int) int {
	if os.Getenv("JPMQ_LONG") == "1" {
		return long
	}
	return quick
}

func seeded(t *testing.T) *rand.Rand {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("JPMQ_SEED"), "1"), 10, 64)
	check(t, err)
	t.Logf("JPMQ_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// lacks skips a test that cannot run here. In CI every test must run.
func lacks(t *testing.T, what string, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

// await polls for a state that nothing announces.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
