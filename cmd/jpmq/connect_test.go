//go:build unix

package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"
)

// certificate writes one that is its own authority, and serves both a server on
// loopback and the user "robot".
func (s shell) certificate() (certFile, keyFile string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "robot"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, der []byte) string {
		return s.file("file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}

func TestLoginsOnEveryTransport(t *testing.T) {
	t.Parallel()
	s, data := shell{T: t}, t.TempDir()
	cert, key := s.certificate()
	s.run("s3/cret\r\n", "user", "add", "ann", "--data", data, "--password-stdin").
		prints(`added user "ann" with all rights (--send, --receive and --define give fewer)` + "\n")
	s.run("", "user", "add", "robot", "--data", data, "--no-password", "--receive", "orders", "--receive", "a,b").exits(0)
	s.run("", "user", "add", "robot", "--data", data, "--no-password").exits(1, "robot")
	s.run("", "user", "add", "bob", "--data", data).exits(1, "--password-stdin")
	s.run("\n", "user", "add", "bob", "--data", data, "--password-stdin").exits(1, "empty")
	s.run("", "user", "list", "--data", data).prints("" +
		"NAME   LOGIN        SEND  RECEIVE      DEFINE\n" +
		"ann    password     *     *            *\n" +
		"robot  certificate  -     orders, a,b  -\n")

	plain, server := startBroker(t, data, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert, "--listen", "amqp://127.0.0.1:0",
		"--listen", "ws://127.0.0.1:0", "--listen", "amqps://127.0.0.1:0", "--listen", "wss://127.0.0.1:0")
	as := func(user, url string) string { return strings.Replace(url, "://", "://"+user+"@", 1) }
	ann := shell{T: t, password: "s3/cret"}
	for _, url := range []string{plain.url, server.nextURL()} {
		ann.run(numbered(3, 100_000), "send", "jobs", "--create", "--url", as("ann", url)).exits(0)
		s.run("", "receive", "jobs", "--url", as("ann:s3%2Fcret", url)).prints(numbered(3, 100_000))
	}
	amqps := server.nextURL()
	s.run("", "browse", "jobs", "--url", strings.Replace(amqps, "amqps:", "amqp:", 1)).exits(1, "amqps://")
	for _, url := range []string{amqps, server.nextURL()} {
		ann.run("", "browse", "jobs", "--url", as("ann", url), "--tls-ca", cert).prints("")
		ann.run("", "browse", "jobs", "--url", as("ann", url)).exits(1, "--tls-ca")
		s.run("", "browse", "orders", "--url", url, "--tls-ca", cert, "--tls-cert", cert, "--tls-key", key).prints("")
		s.run("", "send", "orders", "--url", url, "--tls-ca", cert, "--tls-cert", cert, "--tls-key", key).exits(1, "robot")
	}
	plain.run("", "browse", "jobs").exits(1, "requires a login")
	plain.run("", "browse", "jobs", "--tls-ca", cert).exits(1, "need an amqps://")
	if said := s.run("", "browse", "jobs", "--url", as("ann:s3cond", plain.url)).exits(1, "login failed").stderr; strings.Contains(said, "s3") {
		t.Errorf("the password shows: %s", said)
	}
	s.run("", "user", "remove", "robot", "--data", data).exits(0)
	s.run("", "user", "remove", "robot", "--data", data).exits(1, "robot")
}

func TestOddLoginsWorkOrAreWarnedOf(t *testing.T) {
	t.Parallel()
	const notASCII, colon = "not ASCII", "colon"
	logins := []struct{ name, password, warning string }{
		{"a,b=c@d", "e:f=, g", ""},
		{"zoë", "grüße", notASCII},
		{"rabbit🐇", "ﬁve\u00a0", notASCII}, // SASLprep refuses the name and changes the password
		{"ﬁona", "🐇ﬁ", notASCII},           // and here the other way round
		{"tab", "a\tb", ""},
		{"team:ann", "secret", colon},
	}
	data := t.TempDir()
	for _, l := range logins {
		added := shell{T: t}.run(l.password, "user", "add", l.name, "--data", data, "--password-stdin").exits(0, l.warning)
		if l.warning == "" && added.stderr != "" {
			t.Errorf("%s: a needless warning: %s", l.name, added.stderr)
		}
	}
	o := startWithAPI(t, data, "--http", "127.0.0.1:0")
	for _, l := range logins {
		s, user := shell{T: t, password: l.password}, url.User(l.name).String()+"@"
		s.run("", "browse", "orders", "--url", strings.Replace(o.url, "://", "://"+user, 1)).exits(0)
		if overHTTP := s.run("", "queues", "--http", user+o.http); l.warning == colon {
			overHTTP.exits(1, colon)
		} else {
			overHTTP.exits(0)
		}
	}
}

func TestPeersThatAreNoBroker(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ scheme, greeting, timeout, want string }{
		{"amqp", "HTTP/1.1 400 Bad Request\r\n\r\n", "1m", "the peer sent HTTP"},
		{"amqp", "AMQP\x00\x00\x09\x01", "1m", "AMQP 0-9-1"},
		{"amqps", "AMQP\x00\x01\x00\x00", "1m", "does not speak TLS"},
		{"amqp", "", "50ms", "within 50ms (--timeout)"},
		{"wss", "", "50ms", "within 50ms (--timeout)"},
	} {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = io.WriteString(conn, c.greeting)
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		shell{T: t, url: c.scheme + "://" + listener.Addr().String()}.run("", "browse", "q", "--timeout", c.timeout).exits(1, c.want)
		listener.Close()
	}
}

func TestAStalledBrokerIsNoticed(t *testing.T) {
	t.Parallel()
	s, server := startBroker(t, t.TempDir())
	s.run("1", "send", "jobs", "--create").exits(0)
	p := s.start("receive", "jobs", "--wait", "1h", "--timeout", "2s")
	p.line(p.stdout)
	server.signal(syscall.SIGSTOP)
	p.finish().exits(1, "the broker does not answer", "may be delivered again")
}

func TestHeartbeatsGoOnWhilePipesAreStill(t *testing.T) {
	t.Parallel()
	s, _ := startBroker(t, t.TempDir(), "--idle-timeout", "1s")
	lines := numbered(50, 10_000)
	s.run(lines, "send", "full", "--create").exits(0)
	send, receive := s.start("send", "jobs", "--create"), s.start("receive", "full")
	send.write("oops\n")
	send.line(send.stderr)
	first := receive.line(receive.stdout)
	s.run("", "receive", "orders", "--wait", "2s").prints("") // twice the idle timeout

	send.write("{}")
	send.stdin.Close()
	send.finish().exits(1, "sent 1 message ")
	receive.finish().prints(lines[len(first):])
}
