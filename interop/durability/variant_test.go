//go:build linux

package durability

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A patch replaces a text that occurs once in a file of the project.
type patch struct{ file, old, new string }

// skewVariable holds the error of the core's clock, in a jpmq that has the patch skewedClock.
const skewVariable = "JPMQ_TEST_SKEW"

// Raft and the timeouts of connections use the monotonic clock, which setting the time does not move.
var skewedClock = []patch{
	{"broker/service.go", `"net/http"`, `"net/http"; "os"; "time"`},
	{"broker/service.go", "alarm.SystemClock{},", "skewedClock{},"},
	{"broker/service.go", "// coreConfig has", `
		type skewedClock struct{ alarm.SystemClock }
		var skew, _ = time.ParseDuration(os.Getenv("` + skewVariable + `"))
		func (skewedClock) Now() time.Time { return time.Now().Add(skew) }
		// coreConfig has`},
}

// patchedFiles returns the text of each patched file, by its path.
func patchedFiles(t *testing.T, patches ...patch) map[string]string {
	texts := map[string]string{}
	for _, p := range patches {
		path, err := filepath.Abs(filepath.Join("..", "..", p.file))
		check(t, err)
		if texts[path] == "" {
			text, err := os.ReadFile(path)
			check(t, err)
			texts[path] = string(text)
		}
		if n := strings.Count(texts[path], p.old); n != 1 {
			t.Fatalf("%s has %q %d times, so the patch needs mending", p.file, p.old, n)
		}
		texts[path] = strings.Replace(texts[path], p.old, p.new, 1)
	}
	return texts
}

// buildVariant builds jpmq from patched copies of some files, so that the real one needs no hooks.
func buildVariant(t *testing.T, patches ...patch) (binary string) {
	dir := t.TempDir()
	copies := map[string]string{}
	for path, text := range patchedFiles(t, patches...) {
		copies[path] = filepath.Join(dir, fmt.Sprint(len(copies), ".go"))
		check(t, os.WriteFile(copies[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": copies})
	check(t, err)
	overlayPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "jpmq")
	check(t, os.WriteFile(overlayPath, overlay, 0o600))
	if out, err := exec.Command("go", "build", "-overlay", overlayPath, "-o", binary, "github.com/jpmq/jpmq/cmd/jpmq").CombinedOutput(); err != nil {
		t.Fatalf("building a variant of jpmq: %v\n%s", err, out)
	}
	return binary
}
