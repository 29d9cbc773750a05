//go:build unix

package main

import (
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/broker"
)

func TestQueuesOutliveTheBroker(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s, server := startBroker(t, data)
	s.run("", "send", "orders", exampleOrders).exits(0, "sent 6 messages to orders")
	s.run("", "receive", "orders", "--sp", "COUNT(lines) > 2").printsIDs("1002")
	server.signal(os.Kill).finish()

	for _, stop := range []os.Signal{syscall.SIGTERM, os.Interrupt} {
		s, server = startBroker(t, data)
		s.run("", "browse", "orders").printsIDs("1004 1005 1006 1003 1001")
		server.signal(stop).finish().exits(0, `"msg":"stopped"`)
	}
}

func TestStartUpErrors(t *testing.T) {
	t.Parallel()
	s := shell{T: t}
	serve := func(flags ...string) result {
		return s.run("", append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--http", "off"}, flags...)...)
	}
	serve(s.file("bad.jpmq", "DEFINE QUEUE q;\n  SET tl = 1;\nEND;")).exits(1, "bad.jpmq:2:7: ", "\n  SET tl = 1;\n      ^\n")
	for _, flag := range []string{"--max-message-size=0", "--max-links=0", "--idle-timeout=0", "--max-store-size=-1", "--max-view-memory=9999999TiB", "--max-view-memory=1M"} {
		serve(flag).exits(2, "jpmq serve --help")
	}
	serve("--max-message-size=2GiB").exits(1, "--max-message-size")
}

func TestFlagsThatNoListenerUsesAreReported(t *testing.T) {
	t.Parallel()
	_, server := startBroker(t, t.TempDir(), "--listen", "ws://127.0.0.1:0", "--ws-origin", "*", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	log := server.signal(syscall.SIGTERM).finish().exits(0, `"flag":"--tls-cert"`, `"flag":"--tls-key"`).stderr
	if n := strings.Count(log, "ignored a flag"); n != 2 {
		t.Errorf("%d warnings, want 2:\n%s", n, log)
	}
}

func TestLimitFlags(t *testing.T) {
	parse := func(args ...string) broker.Limits {
		var flags limitFlags
		must(kong.Must(&flags, limitDefaults()).Parse(args))
		return flags.limits()
	}
	if got := parse(); got != broker.DefaultLimits() {
		t.Errorf("the defaults are %+v", got)
	}
	if flags, limits := reflect.TypeFor[limitFlags]().NumField(), reflect.TypeFor[broker.Limits]().NumField(); flags != limits {
		t.Errorf("there are %d flags for %d limits", flags, limits)
	}
	want := broker.Limits{
		MessageSize: 3 << 20, Depth: 2, ExpressionSize: 3, DefinitionSize: 4 << 10, Steps: 5, Views: 6, ViewMemory: 7.5e6,
		TransactionSize: 8, PendingBytes: 9 << 30, Connections: 10, Links: 11, StoreSize: 12 << 40, HandshakeTimeout: 13, IdleTimeout: 14, TransactionTimeout: 15,
	}
	got := parse("--max-message-size=3MiB", "--max-depth=2", "--max-expression-size=3", "--max-definition-size=4kib", "--max-steps=5",
		"--max-views=6", "--max-view-memory=7.5MB", "--max-transaction-size=8B", "--max-pending-bytes=9 GiB", "--max-connections=10",
		"--max-links=11", "--max-store-size=12TiB", "--handshake-timeout=13ns", "--idle-timeout=14ns", "--transaction-timeout=15ns")
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
