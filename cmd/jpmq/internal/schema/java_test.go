package schema

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestJavaMatchesLongBase64(t *testing.T) {
	if _, err := exec.LookPath("javac"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs a JDK")
	}
	const size = 4 << 20
	long := strings.Repeat("Az9+", size/4)
	mime := strings.Repeat(long[:76]+"\r\n", size/76)
	texts := []string{long, long + "AA==", long + "AAA\n", mime + "AAA=\r\n", long + "A", long + "*", mime + "*"}
	want := []string{"true", "true", "true", "true", "false", "false", "false"}

	args := []string{"testdata/Matches.java"}
	for i, text := range append([]string{base64}, texts...) {
		path := filepath.Join(t.TempDir(), fmt.Sprint(i))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, path)
	}
	var stderr strings.Builder
	java := exec.Command("java", args...)
	java.Stderr = &stderr
	out, err := java.Output()
	if got := strings.Fields(string(out)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v: %v\n%.300s", got, want, err, &stderr)
	}
}
