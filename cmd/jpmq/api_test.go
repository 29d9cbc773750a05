package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

// An operator is a shell that also knows its broker's HTTP address.
type operator struct {
	shell
	http   string
	server *process
}

// startOperated runs a broker with an HTTP API, the example's orders and more definitions.
func startOperated(t *testing.T, definitions string) operator {
	t.Helper()
	o := startWithAPI(t, t.TempDir(), "--http", "127.0.0.1:0")
	if definitions != "" {
		o.post("$define", definitions)
	}
	o.sendOrders()
	return o
}

func startWithAPI(t *testing.T, data string, flags ...string) operator {
	t.Helper()
	s, server := startBroker(t, data, flags...)
	for {
		var entry struct{ HTTP string }
		if json.Unmarshal([]byte(server.line(server.stderr)), &entry) == nil && entry.HTTP != "" {
			return operator{s, entry.HTTP, server}
		}
	}
}

func (o operator) api(args ...string) result {
	o.Helper()
	return o.run("", append(args, "--http", o.http)...)
}

func decoded[T any](r result) (v T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &v); err != nil {
		r.t.Fatalf("%q printed %q and said %q: %v", r.args, r.stdout, r.stderr, err)
	}
	return v
}

// post, sendOrders and status prepare and observe without a process, which is slow to
// start under the race detector.
func (o operator) post(address string, bodies ...string) {
	o.Helper()
	conn := must(amqp.Dial(o.Context(), o.url, nil))
	defer conn.Close()
	sender := must(must(conn.NewSession(o.Context(), nil)).NewSender(o.Context(), address, nil))
	defer sender.Close(o.Context()) // unlike the end of the connection, this waits for the broker
	for _, body := range bodies {
		if err := sender.Send(o.Context(), amqp.NewMessage([]byte(body)), nil); err != nil {
			o.Fatal(err)
		}
	}
}

func (o operator) sendOrders() {
	o.post("orders", slices.Collect(strings.Lines(string(must(os.ReadFile(exampleOrders)))))...)
}

func (o operator) status(queue string) (q admin.Queue) {
	o.Helper()
	api := must(admin.New(admin.Config{Address: o.http, Timeout: time.Minute}))
	if err := api.JSON(o.Context(), http.MethodGet, admin.Path("queues", queue), nil, nil, &q); err != nil {
		o.Fatal(err)
	}
	return q
}

func (o operator) holds(queue string, want int) {
	o.Helper()
	if got := o.status(queue).Messages; got != want {
		o.Errorf("%s holds %d messages, want %d", queue, got, want)
	}
}

// shows checks for lines of a table, whatever the widths of its columns.
func (r result) shows(rows ...string) {
	r.t.Helper()
	var squeezed strings.Builder
	for line := range strings.Lines(r.exits(0).stdout) {
		squeezed.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	r.stdout = squeezed.String()
	r.mentions(rows...)
}

func TestFindingTheAPI(t *testing.T) {
	o := startOperated(t, "")
	t.Setenv("JPMQ_HTTP", o.http)
	o.run("", "queues").shows("orders queue 6")
	o.run("", "queues", "--http", "http://"+o.http+"/").shows("orders queue 6")
	o.run("", "queues", "--http", "off").exits(1, `"off"`)
	o.run("", "queues", "--http", strings.TrimPrefix(o.url, "amqp://")).exits(1, "is an AMQP port")
	o.run("", "queues", "--http", strings.Replace(o.url, "amqp", "https", 1)).exits(1, "is an AMQP port")
	o.run("", "queues", "--http", "https://"+o.http).exits(1, "does not speak TLS")

	closed := must(net.Listen("tcp", "127.0.0.1:0"))
	closed.Close()
	o.run("", "queues", "--http", closed.Addr().String()).exits(1, "connection refused", "--http")
}

func TestLoginsToTheAPI(t *testing.T) {
	t.Parallel()
	s, data := shell{T: t}, t.TempDir()
	cert, key := s.certificate()
	s.run("s3/cret", "user", "add", "ann", "--data", data, "--password-stdin").exits(0)
	s.run("", "user", "add", "robot", "--data", data, "--no-password", "--send", "orders").exits(0)
	address := startWithAPI(t, data, "--http", "https://127.0.0.1:0", "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert).http
	as := func(login, password string, args ...string) result {
		return operator{shell: shell{T: t, password: password}, http: "https://" + login + address}.api(append(args, "--tls-ca", cert)...)
	}

	as("ann@", "s3/cret", "queues").shows("orders queue 0")
	as("ann:s3%2Fcret@", "", "explain", "orders").exits(0)
	as("", "", "queues").exits(1, "requires a login")
	if said := as("ann:s3cond@", "", "queues").exits(1, "login failed").stderr; strings.Contains(said, "s3") {
		t.Errorf("the password shows: %s", said)
	}
	as("robot@", "", "queues", "--tls-cert", cert, "--tls-key", key).shows("orders queue 0")
	as("ann@", "", "queues", "--tls-cert", cert, "--tls-key", key).exits(1, "JPMQ_PASSWORD")
	as("", "", "explain", "orders", "--tls-cert", cert, "--tls-key", key).exits(1, `"robot" lacks the receive right`)
	s.run("", "queues", "--http", "https://"+address).exits(1, "--tls-ca")
	s.run("", "queues", "--http", address).exits(1, "https://")
}

func TestOddNamesSurvivePathsAndTerminals(t *testing.T) {
	t.Parallel()
	names := []string{".", "..", "/a", "a/../orders", "a//b/", "%2F", "a b#c+d", "orders/purge", "\u202eevil"}
	var definitions strings.Builder
	for _, name := range names {
		fmt.Fprintf(&definitions, "DEFINE QUEUE \"%s\"; END;\n", name)
	}
	o := startOperated(t, definitions.String())
	for _, args := range [][]string{{"queues"}, {"queues", "--json"}, {"queues", "\u202eevil"}} {
		if out := o.api(args...).exits(0).stdout; strings.Contains(out, "\u202e") || !strings.Contains(out, `\u202eevil`) {
			t.Errorf("%q printed %q", args, out)
		}
	}
	for _, name := range names {
		if got := o.status(name).Name; got != name {
			t.Errorf("found %q for %q", got, name)
		}
	}
	o.api("move", "orders", "--to", "a b#c+d", "--dry-run").exits(0).mentions("would move 6")
	o.api("purge", "a/../orders", "--yes").exits(0).mentions("purged 0")
	o.api("drop", "..", "--yes").prints("dropped queue \"..\"\n")
	o.holds("orders", 6)
}
