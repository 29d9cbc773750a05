//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
)

func TestShovelReportsRejections(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	s.run("", "send", "old", "--create", exampleOrders).exits(0)
	s.run(`{"id": "\u001b"}`, "send", "old").exits(0)
	move := []string{"shovel", "--from", s.url + "/old", "--to", s.url + "/orders", "--wait", "1ms"}
	s.run("", move...).exits(1, "stays at the source: OrderMessage", "; 1 rejected, still at the source")
	s.run("", append(move, "--reject", s.url+"/bad")...).exits(1, "reject address: cannot use")
	s.run("", append(move, "--reject", "bad", "--create")...).exits(1, "moved 0 messages; 1 rejected, now at the reject address")
	s.run("", move...).exits(0, "moved 0 messages")
	s.run("", "receive", "bad").prints(`{"id":"\u001b"}` + "\n")

	s.run("", append(move, "--reject", "amqp://127.0.0.1:1/bad")...).exits(1, "must be that of --from or --to")
	s.run("", append(move, "--follow")...).exits(2, "--follow")
	s.run("", "shovel", "--from", s.url, "--to", s.url+"/q").exits(2, "--from: must be SCHEME://")
	s.run("", "shovel", "--from", s.url+"/q").exits(2, "--to")
}

func TestShovelHoldsBackRepeats(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir())
	s.run("", "define", s.file("once.jpmq", onceQueue)).exits(0)
	s.run(`{"n": 1} {"n": 2}`, "send", "once").exits(0)
	s.run("", "receive", "once", "-n", "1").exits(0)
	s.run(`{"n": 1} {"n": 2} {"n": 3}`, "send", "old", "--create").exits(0)
	move := []string{"shovel", "--from", s.url + "/old", "--to", s.url + "/once", "--wait", "1ms"}
	s.run("", move...).exits(1, "--allow-drops", "moved 1 message; 1 already at the target; 1 held back, still at the source")
	s.run("", append(move, "--allow-drops")...).exits(0, "moved 0 messages; 1 dropped")
	s.run("", append(move, "--to-ws-path", "/ws")...).exits(1, "--to-ws-path needs a ws:// or wss:// URL")
}

func TestShovelLogsInOnEachSide(t *testing.T) {
	t.Parallel()
	s, data := shell{T: t}, t.TempDir()
	cert, key := s.certificate()
	s.run("s3cret", "user", "add", "ann", "--data", data, "--password-stdin").exits(0)
	s.run("", "user", "add", "robot", "--data", data, "--no-password").exits(0)
	b, _ := startBroker(t, data, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert, "--listen", "amqps://127.0.0.1:0")
	as := func(user string) string { return strings.Replace(b.url, "://", "://"+user+"@", 1) }
	s.run(numbered(3, 1), "send", "old", "--create", "--url", as("ann:s3cret"), "--tls-ca", cert).exits(0)

	// With --follow too, a broker that refuses at the start is not asked again.
	shovel := func(from string, flags ...string) *process {
		return s.start(append([]string{"shovel", "--follow", "--create", "--from", from + "/old", "--from-tls-ca", cert, "--to", b.url + "/new"}, flags...)...)
	}
	for _, r := range []result{
		shovel(as("ann:s3cond")).finish().exits(1, "source: ", "login failed"),
		shovel(as("ann")).finish().exits(1, "JPMQ_FROM_PASSWORD"),
		shovel(as("ann:s3cret")).finish().exits(1, "target: ", "--to-tls-ca"),
		shovel(as("ann:s3cret"), "--to-tls-ca", cert, "--to-tls-cert", cert).finish().exits(2, "--to-tls-key"),
		shovel(as("ann:s3cret"), "--to-tls-ca", cert, "--reject", strings.TrimPrefix(as("ann:s3cret"), "amqps://")+"/bad").finish().exits(1, "--reject: ", "scheme"),
		shovel(as("ann:s3/cret")).finish().exits(2, "%2F"),
		shovel(as("ann"), "--from-password-file", s.file("two", "s3cret\ns3cond\n")).finish().exits(1, "--from-password-file"),
	} {
		if strings.Contains(r.stderr, "s3c") || strings.Contains(r.stderr, "cret") {
			t.Errorf("the password shows: %s", r.stderr)
		}
	}

	p := shovel(as("ann"), "--from-password-file", s.file("password", "\ufeffs3cret\r\n"), "--to-tls-ca", cert, "--to-tls-cert", cert, "--to-tls-key", key)
	for !strings.HasPrefix(p.line(p.stderr), "3 sent so far") {
		continue
	}
	p.signal(syscall.SIGINT).finish().exits(0, "moved 3 messages")
	s.run("", "receive", "new", "--url", as("ann:s3cret"), "--tls-ca", cert).prints(numbered(3, 1))
}
