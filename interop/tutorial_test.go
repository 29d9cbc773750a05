package interop

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A terminal runs shell commands in a folder, against a broker that was started there.
type terminal struct {
	t        *testing.T
	dir, url string
	env      []string
}

// newTerminal runs a bare "jpmq serve", on ports that the system picks.
func newTerminal(t *testing.T) terminal {
	t.Helper()
	needJPMQ(t)
	serve := exec.Command(jpmq(), "serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	serve.Dir = t.TempDir()
	p, err := start(serve)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.terminate(); err != nil {
			t.Error(err)
		}
	})
	logged, err := p.await(`(?s)"url":"([^"]+)".*"http":"([^"]+)"`, 1)
	if err != nil {
		t.Fatal(err)
	}
	url, http := logged[0][1], logged[0][2]
	path := binaries + string(filepath.ListSeparator) + os.Getenv("PATH")
	return terminal{t, serve.Dir, url, []string{"PATH=" + path, "JPMQ_URL=" + url, "JPMQ_HTTP=" + http}}
}

// expect runs a command line, and compares all that it prints. In want, … stands for any part of a line.
func (term terminal) expect(line, want string) {
	term.t.Helper()
	ctx, cancel := context.WithTimeout(term.t.Context(), *patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.Env, cmd.WaitDelay = term.dir, append(os.Environ(), term.env...), *patience
	got, err := cmd.CombinedOutput() // some commands are meant to fail, and their output shows it
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want), "…", ".+") + "$"
	if !regexp.MustCompile(pattern).Match(got) {
		term.t.Fatalf("$ %s\nprinted (%v)\n%s\nwant\n%s", line, err, got, want)
	}
}

// TestTutorial follows docs/tutorial.md: it saves the files that the reader is told to, and
// runs each command of the console blocks.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	term := newTerminal(t)
	block := regexp.MustCompile("(?s)(?:as `([\\w.]+)`:\n\n)?```(\\w+)\n(.*?)```\n")
	prompt := regexp.MustCompile(`(?m)^\$ `)
	commands := 0
	for _, match := range block.FindAllStringSubmatch(string(page), -1) {
		switch file, language, text := match[1], match[2], match[3]; {
		case file != "":
			if err := os.WriteFile(filepath.Join(term.dir, file), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		case language == "console":
			for _, step := range prompt.Split(text, -1)[1:] {
				line, want, _ := strings.Cut(step, "\n")
				term.expect(line, want)
				commands++
			}
		}
	}
	if shown := len(prompt.FindAll(page, -1)); commands == 0 || commands != shown {
		t.Errorf("ran %d of the page's %d commands", commands, shown)
	}
}
