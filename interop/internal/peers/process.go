//go:build linux

// Package peers installs and runs the brokers that JPMQ is compared with, and other servers.
//
// They are installed under .tools and listen only on loopback. Every process that the
// package starts is in a group of its own, and ends when its starter does. Callers run
// from the root of the repository.
package peers

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// Loopback is the address that every server listens on.
	Loopback = "127.0.0.1"
	// Patience is how long a broker may take to start, recovery included.
	Patience = 3 * time.Minute
)

// A Process is a program that runs until it ends or is killed.
type Process struct {
	PID   int
	ended chan struct{}
	code  int
}

// Command returns a command in a process group of its own, which the kernel
// ends even if we are killed.
func Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Spawn starts a server, whose output is added to logFile.
func Spawn(logFile string, env []string, program string, args ...string) (*Process, error) {
	cmd := Command(context.Background(), program, args...)
	cmd.Env = append(os.Environ(), env...)
	return start(logFile, cmd)
}

func start(logFile string, cmd *exec.Cmd) (*Process, error) {
	out, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{PID: cmd.Process.Pid, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its exit code and its log say what happened
		p.code = cmd.ProcessState.ExitCode()
		close(p.ended)
	}()
	return p, nil
}

// Ended is closed when the process has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// ExitCode waits for the process to end. It returns -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.ended
	return p.code
}

// Kill ends the process and its group with SIGKILL.
func (p *Process) Kill() {
	select {
	case <-p.ended: // its number may be another's by now
	default:
		_ = syscall.Kill(-p.PID, syscall.SIGKILL) // it can only fail for having ended
		<-p.ended
	}
}

// Pause freezes the process, as a machine that hangs would, until Resume.
func (p *Process) Pause() error { return syscall.Kill(p.PID, syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() error { return syscall.Kill(p.PID, syscall.SIGCONT) }

// AwaitListener waits until the process takes connections at an address.
func (p *Process) AwaitListener(ctx context.Context, address string) error {
	timeUp := time.After(Patience)
	for {
		if c, err := net.Dial("tcp", address); err == nil {
			return c.Close()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.ended:
			return fmt.Errorf("the server ended before it listened on %s", address)
		case <-timeUp:
			return fmt.Errorf("the server did not listen on %s within %v", address, Patience)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Output runs a program to its end, and returns what it printed.
func Output(ctx context.Context, program string, args ...string) (string, error) {
	out, err := Finish(Command(ctx, program, args...))
	return string(out), err
}

// Finish is [Output] for a command. An error holds its standard error.
func Finish(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return bytes.TrimSpace(out), nil
}
