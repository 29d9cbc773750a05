//go:build linux

package durability

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A process is one run of jpmq.
type process struct {
	t       *testing.T
	cmd     *exec.Cmd
	killed  atomic.Bool   // by the test
	exited  chan struct{} // and its calls are all answered
	clients []*client

	mu  sync.Mutex
	out bytes.Buffer
}

// A supervisor answers the writes and syncs of a process.
type supervisor func(*process, call) answer

// launch starts jpmq. With a nil supervisor its calls are left alone.
func launch(t *testing.T, s supervisor, args ...string) *process {
	t.Helper()
	return launchCommand(t, s, exec.Command(jpmqPath, args...))
}

func launchCommand(t *testing.T, s supervisor, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go p.run(s, started)
	err := <-started
	if errors.Is(err, errNoSeccomp) {
		lacks(t, "seccomp user notifications (Linux 5.19)", err)
	}
	check(t, err)
	t.Cleanup(func() {
		p.kill()
		<-p.exited
		if out := p.output(); strings.Contains(out, "goroutine ") || strings.Contains(out, "panic") {
			t.Errorf("jpmq %s printed a stack trace:\n%s", cmd.Args[1], out)
		}
	})
	return p
}

var errNoSeccomp = errors.New("cannot install the filter")

func (p *process) run(s supervisor, started chan<- error) {
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer close(p.exited)
	var listener int
	var err error
	if s != nil {
		if listener, err = trapThread(); err != nil {
			started <- fmt.Errorf("%w: %w", errNoSeccomp, err)
			return
		}
	}
	err = p.cmd.Start()
	if started <- err; err != nil {
		return
	}
	var supervising sync.WaitGroup
	dead := make(chan struct{})
	if s != nil {
		supervising.Go(func() {
			if err := supervise(listener, dead, func(c call) answer { return s(p, c) }); err != nil && !p.killed.Load() {
				p.t.Errorf("supervising jpmq: %v", err)
				p.kill()
			}
		})
	}
	_ = p.cmd.Wait() // wait reports the code
	close(dead)
	supervising.Wait()
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out.String()
}

func (p *process) kill() {
	p.killed.Store(true)
	_ = p.cmd.Process.Kill() // it may have exited
}

func (p *process) gone() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait returns the exit code, which is -1 after a kill.
func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("jpmq does not exit:\n%s", p.output())
	}
	return p.cmd.ProcessState.ExitCode()
}

// stop ends a broker cleanly.
func (p *process) stop() {
	p.t.Helper()
	for _, c := range p.clients {
		c.close() // or the broker would wait for it to answer
	}
	check(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	if code := p.wait(); code != 0 {
		p.t.Fatalf("the broker stopped with code %d:\n%s", code, p.output())
	}
}

var (
	listeningForAMQP = regexp.MustCompile(`"listening".*"amqp://([^"]+)"`)
	listeningForHTTP = regexp.MustCompile(`"(http://[^"]+)"`)
)

// address waits until a broker listens. It returns "" if it exits first.
func (p *process) address() string {
	p.t.Helper()
	return p.awaitListener(listeningForAMQP)
}

// api returns the URL of a broker's HTTP API.
func (p *process) api() string {
	p.t.Helper()
	return p.awaitListener(listeningForHTTP) + "/api/v1"
}

func (p *process) awaitListener(listening *regexp.Regexp) string {
	p.t.Helper()
	await(p.t, "the broker to listen", func() bool { return p.gone() || listening.MatchString(p.output()) })
	if match := listening.FindStringSubmatch(p.output()); match != nil {
		return match[1]
	}
	return ""
}

func serveArgs(dir string, more ...string) []string {
	return append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}, more...)
}

// serve starts a broker and connects to it.
func serve(t *testing.T, s supervisor, dir string, more ...string) (*process, *client) {
	t.Helper()
	p := launch(t, s, serveArgs(dir, more...)...)
	return p, p.connect()
}

func (p *process) connect() *client {
	p.t.Helper()
	address := p.address()
	if address == "" {
		p.t.Fatalf("the broker did not start:\n%s", p.output())
	}
	c, err := dial(address)
	check(p.t, err)
	c.api = p.api()
	p.t.Cleanup(c.close)
	p.clients = append(p.clients, c)
	return c
}

// jpmq runs a command to its end, and returns what it printed.
func jpmq(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	p := launch(t, nil, args...)
	if code := p.wait(); code != wantCode {
		t.Fatalf("jpmq %s: got exit code %d, want %d:\n%s", strings.Join(args, " "), code, wantCode, p.output())
	}
	return p.output()
}

// fingerprint sums up the names and contents of a folder's files.
func fingerprint(t *testing.T, dir string) (sum string) {
	entries, err := os.ReadDir(dir)
	check(t, err)
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(dir, e.Name()))
		check(t, err)
		sum += fmt.Sprintf("%s %x\n", e.Name(), sha256.Sum256(content))
	}
	return sum
}
