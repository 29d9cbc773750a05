//go:build unix

package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestAnArchiveIsReproducibleAndRunsTheDemo(t *testing.T) {
	t.Chdir("../..")
	if _, err := describe(""); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this needs git and a clone: %v", err)
	}
	const version = "v0.0.0-test"
	folder := fmt.Sprintf("jpmq_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	out, again := t.TempDir(), t.TempDir()
	for _, dir := range []string{out, again} {
		if err := run(dir, version, []string{runtime.GOOS + "/" + runtime.GOARCH}); err != nil {
			t.Fatal(err)
		}
	}
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(must(os.ReadFile(filepath.Join(again, folder+".tar.gz")))), folder)
	if got := string(must(os.ReadFile(filepath.Join(out, "jpmq_"+version+"_SHA256SUMS")))); got != want {
		t.Errorf("one build has the checksum %q, and the next %q", got, want)
	}

	t.Chdir(out)
	must(output(nil, "tar", "xzf", folder+".tar.gz"))
	t.Chdir(folder)
	for _, name := range []string{"README.md", "THIRD-PARTY-LICENSES", "docs/cli.md", "examples/orders.jpmq", "packaging/jpmq.service"} {
		if _, err := os.Stat(name); err != nil {
			t.Error(err)
		}
	}
	checkLinks(t)
	if got := must(output(nil, "./jpmq", "version")); !strings.HasPrefix(got, "jpmq "+version+" ") {
		t.Errorf("the version is %q", got)
	}
	if must(output(nil, "./jpmq", "completion", "zsh")) != string(must(os.ReadFile("completions/_jpmq"))) {
		t.Error("the shipped completion is not the binary's")
	}
	if got, err := exec.CommandContext(t.Context(), "./jpmq", "demo").CombinedOutput(); err != nil || !bytes.Contains(got, []byte("DEFINE QUEUE")) {
		t.Errorf("the demo: %v\n%s", err, got)
	}
}

// anchors returns the names that links can give to the headings of a page.
func anchors(page []byte) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(string(heading[1])), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

// checkLinks follows the relative links of the manual in the current folder.
func checkLinks(t *testing.T) {
	t.Helper()
	link := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	for _, page := range append(must(filepath.Glob("docs/*.md")), "README.md") {
		for _, match := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to what the archive lacks: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(must(os.ReadFile(target))), anchor) {
				t.Errorf("%s links to %s#%s, and there is no such heading", page, target, anchor)
			}
		}
	}
}

func TestZip(t *testing.T) {
	archive := must(packZip("top", []file{{"docs/a.md", 0o644, []byte("text")}}, time.Unix(1e9, 0).UTC()))
	r := must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))
	if got := must(fs.ReadFile(r, "top/docs/a.md")); string(got) != "text" || r.File[0].Modified.Unix() != 1e9 {
		t.Errorf("got %q of %v", got, r.File[0].Modified)
	}
}
