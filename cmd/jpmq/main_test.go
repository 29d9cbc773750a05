package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	exampleDefinitions = "../../examples/orders.jpmq"
	exampleOrders      = "../../examples/orders.jsonl"
)

// TestMain lets the test binary stand in for jpmq, so that the tests run real
// processes, with real signals and pipes, under the race detector.
func TestMain(m *testing.M) {
	// The cluster demo passes no JPMQ_ variable on to its nodes.
	if os.Getenv("JPMQ_TEST_AS_COMMAND") != "" || len(os.Args) > 1 && os.Args[1] == "serve" {
		main()
	}
	os.Exit(m.Run())
}

// A shell runs commands against one broker.
type shell struct {
	*testing.T
	url, password string
}

// A process is a running command.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdin          io.WriteCloser
	stdoutPipe     io.Closer
	stdout, stderr *bufio.Reader
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s shell) start(args ...string) *process {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 3*time.Minute) // a broker lasts for a whole test
	cmd := exec.CommandContext(ctx, must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), "JPMQ_TEST_AS_COMMAND=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		"JPMQ_URL="+cmp.Or(s.url, "no-broker://"), "JPMQ_PASSWORD="+s.password)
	stdout := must(cmd.StdoutPipe())
	p := &process{cmd, s.T, must(cmd.StdinPipe()), stdout, bufio.NewReader(stdout), bufio.NewReader(must(cmd.StderrPipe()))}
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { cancel(); _ = cmd.Wait() })
	return p
}

// run runs a command to its end, with this standard input.
func (s shell) run(stdin string, args ...string) result {
	s.Helper()
	p := s.start(args...)
	go func() { p.write(stdin); p.stdin.Close() }()
	return p.finish()
}

// write ignores errors: a command that has stopped reading shows that in its result.
func (p *process) write(text string) { _, _ = io.WriteString(p.stdin, text) }

func (p *process) line(from *bufio.Reader) string {
	p.t.Helper()
	line, err := from.ReadString('\n')
	if err != nil {
		p.t.Fatalf("no line came: %+v", p.finish())
	}
	return line
}

func (p *process) signal(sig os.Signal) *process {
	p.t.Helper()
	if err := p.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *process) finish() result {
	stderr := make(chan []byte)
	go func() { text, _ := io.ReadAll(p.stderr); stderr <- text }()
	stdout, _ := io.ReadAll(p.stdout)
	r := result{t: p.t, args: p.Args[1:], stdout: string(stdout), stderr: string(<-stderr)}
	_ = p.Wait()
	r.code = p.ProcessState.ExitCode()
	return r
}

type result struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

// exits checks the exit code, and that standard error holds each of the notes.
func (r result) exits(code int, notes ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%q exited with %d, want %d:\n%s", r.args, r.code, code, r.stderr)
	}
	for _, note := range notes {
		if !strings.Contains(r.stderr, note) {
			r.t.Errorf("%q did not say %q:\n%s", r.args, note, r.stderr)
		}
	}
	return r
}

func (r result) prints(want string) {
	r.t.Helper()
	if r.exits(0); r.stdout != want {
		r.t.Errorf("%q printed\n%.2000s\nwant\n%.2000s", r.args, r.stdout, want)
	}
}

func (r result) printsIDs(want string) {
	r.t.Helper()
	var ids []string
	for line := range strings.Lines(r.exits(0).stdout) {
		var body struct{ ID json.Number }
		if err := json.Unmarshal([]byte(line), &body); err != nil {
			r.t.Fatalf("%q printed %q: %v", r.args, line, err)
		}
		ids = append(ids, body.ID.String())
	}
	if got := strings.Join(ids, " "); got != want {
		r.t.Errorf("%q printed %s, want %s", r.args, got, want)
	}
}

// startBroker runs jpmq serve with the example's definitions, on a free port.
func startBroker(t *testing.T, data string, flags ...string) (shell, *process) {
	t.Helper()
	if !strings.Contains(strings.Join(flags, " "), "--listen") {
		flags = append(flags, "--listen", "127.0.0.1:0")
	}
	p := shell{T: t}.start(append([]string{"serve", exampleDefinitions, "--data", data, "--http", "off"}, flags...)...)
	return shell{T: t, url: p.nextURL()}, p
}

func (p *process) nextURL() string {
	p.t.Helper()
	for {
		var entry struct{ Msg, URL string }
		if line := p.line(p.stderr); json.Unmarshal([]byte(line), &entry) != nil {
			p.t.Fatalf("the log is not JSON: %s", line)
		}
		if entry.Msg == "listening" {
			return entry.URL
		}
	}
}

func (s shell) file(name, content string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.Fatal(err)
	}
	return path
}

// numbered returns n JSON lines of about size bytes each.
func numbered(n, size int) string {
	var b strings.Builder
	for id := range n {
		fmt.Fprintf(&b, `{"id":%d,"pad":"%s"}`+"\n", id, strings.Repeat("x", size))
	}
	return b.String()
}

func TestUsage(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	if out := s.run("").exits(0).stdout; !strings.Contains(out, "browse") {
		t.Errorf("with no arguments:\n%s", out)
	}
	if out := s.run("", "version").exits(0).stdout; !strings.HasPrefix(out, "jpmq ") {
		t.Errorf("version: %s", out)
	}
	s.run("", "--version").prints(s.run("", "version").stdout)
	s.run("", "help", "user", "add").prints(s.run("", "user", "add", "--help").stdout)
	s.run("", "brows").exits(2, `did you mean "browse"`)
	s.run("", "receive", "q", "--count", "0").exits(2, "--count", "jpmq receive --help")
	s.run("", "receive", "q", "--sp", " ").exits(2, "--sp: must not be empty")
	s.run("", "receive", "q", "--wait", "-1s").exits(2, "--wait")
	s.run("", "send", "q", "--priority", "NaN").exits(2, "finite")
	s.run("", "send", "q", exampleOrders, "missing\x1b.json").exits(1, `missing\u001b.json`)
}

// These only parse, so that nothing can reach a broker at a default address.
func TestAnEmptyAddressIsAnErrorOnlyInAFlag(t *testing.T) {
	t.Setenv("JPMQ_URL", "")
	t.Setenv("JPMQ_HTTP", "")
	for command, flag := range map[string]string{"receive q": "--url", "bench": "--url", "purge q": "--http", "gen go T": "--http"} {
		args := strings.Fields(command)
		for _, blank := range [][]string{{flag, ""}, {flag, " "}, {flag + "="}} {
			if _, err := parse(slices.Concat(args, blank)); err == nil || !strings.Contains(err.Error(), flag+": must not be empty") {
				t.Errorf("%s %q: got %v", command, blank, err)
			}
		}
		for _, fine := range [][]string{nil, {flag, "somewhere"}} {
			if _, err := parse(slices.Concat(args, fine)); err != nil {
				t.Errorf("%s %q: %v", command, fine, err)
			}
		}
	}
}

func TestUsageErrorsHidePasswords(t *testing.T) {
	t.Parallel()
	r := shell{T: t}.run("", "version", "amqp://app:p@ss w0rd@host/orders").exits(exitUsage, "amqp://app:***@host/orders")
	if strings.Contains(r.stderr, "w0rd") {
		t.Error(r.stderr)
	}
}
