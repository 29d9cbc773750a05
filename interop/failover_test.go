//go:build unix

package interop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	helper "github.com/jpmq/jpmq/broker/client"
	"github.com/jpmq/jpmq/internal/clustertest"
)

// A node is one process of a cluster.
type node struct {
	*process
	name, amqp, http string
	args             []string
}

type cluster []*node

func startCluster(t *testing.T) (c cluster) {
	var peers []string
	for _, name := range []string{"a", "b", "c"} {
		peers = append(peers, name+"="+clustertest.FreeAddress(t))
		c = append(c, &node{name: name, amqp: "amqp://" + clustertest.FreeAddress(t), http: clustertest.FreeAddress(t)})
	}
	for _, n := range c {
		n.args = []string{
			"serve", "--data", t.TempDir(), "--listen", n.amqp, "--http", n.http, "--node", n.name, "--peers", strings.Join(peers, ","),
			"--election-timeout", "1s", // other tests keep every CPU busy
		}
		n.serve(t)
		t.Cleanup(func() { n.kill() })
	}
	return c
}

func (n *node) serve(t *testing.T) {
	t.Helper()
	n.process = started(t, exec.Command(jpmq(), n.args...))
	n.mustPrint(t, `"msg":"serving HTTP"`)
}

func started(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p, err := start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) mustPrint(t *testing.T, pattern string) {
	t.Helper()
	if _, err := p.await(pattern, 1); err != nil {
		t.Fatal(err)
	}
}

// leaderFirst waits until all nodes vote, and returns them.
func (c cluster) leaderFirst(t *testing.T) cluster {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	for ctx.Err() == nil {
		table := strings.Join(strings.Fields(output(t, jpmq(), "cluster", "--http", c[0].http)), " ")
		before, _, led := strings.Cut(table, " leader yes")
		if led && strings.Count(table, " standby yes") == len(c)-1 {
			words := strings.Fields(before)
			i := slices.IndexFunc(c, func(n *node) bool { return n.name == words[len(words)-2] })
			return slices.Concat(c[i:], c[:i])
		}
	}
	t.Fatal("the cluster never had a leader and all its standbys")
	return nil
}

func (c cluster) urls() (urls []string) {
	for _, n := range c {
		urls = append(urls, n.amqp)
	}
	return urls
}

// A failure is what happens to a leader.
type failure struct {
	name   string
	signal syscall.Signal
}

func TestFailover(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	failures := []failure{{"killed", syscall.SIGKILL}}
	if os.Getenv("JPMQ_LONG") != "" { // each client waits out its idle timeout
		failures = append(failures, failure{"paused", syscall.SIGSTOP})
	}
	relays := map[*client][]string{
		goAMQP:       {filepath.Join(binaries, "relay")},
		protonPython: python("../examples/clients/python/relay.py"),
		qpidJMS:      java("JmsRelay"),
		rhea:         {"node", "../examples/clients/rhea/relay.js"},
	}
	nodes := startCluster(t)
	for _, f := range failures {
		run := func(name string, test func(t *testing.T, c cluster, fail func())) {
			t.Run(f.name+"/"+name, func(t *testing.T) {
				c := nodes.leaderFirst(t)
				test(t, c, func() {
					if err := c[0].cmd.Process.Signal(f.signal); err != nil {
						t.Fatal(err)
					}
					t.Cleanup(func() {
						c[0].kill()
						c[0].serve(t)
					})
				})
			})
		}
		run("helper", testHelperFailover)
		for library, argv := range relays {
			run(library.id, func(t *testing.T, c cluster, fail func()) {
				library.need(t)
				testRelayFailover(t, library, argv, c, fail)
			})
		}
	}
}

// testRelayFailover has relays move messages from a queue back into it. They are thus busy
// when the leader fails, and a message that is lost then is never seen again.
func testRelayFailover(t *testing.T, library *client, argv []string, c cluster, fail func()) {
	type route struct{ argv, urls []string }
	routes := map[string]route{"direct": {argv, c.urls()}, "forwarded": {argv, slices.Concat(c[1:], c[:1]).urls()}}
	if library == qpidJMS {
		routes["learning"] = route{java("JmsPlainRelay"), c[:1].urls()} // it learns of the others from the open frame
	}
	relays := map[string]*process{}
	for name, r := range routes {
		queue := strings.ReplaceAll(t.Name(), "/", ".") + "." + name
		relays[queue] = started(t, command(t.Context(), slices.Concat(r.argv, []string{queue, queue}, r.urls)...))
		defer relays[queue].kill()
	}
	// feed sends a message to each relay, and waits until that has gone round twice.
	feed := func(text string) {
		for queue, relay := range relays {
			enqueue(t, c[1:], queue, text)
			relay.mustPrint(t, fmt.Sprintf(`(?s)moved %s\n.*moved %[1]s\n`, text))
		}
	}
	feed("first")
	feed("second")
	fail()
	feed("later")
	for _, relay := range relays {
		relay.mustPrint(t, `(?s)moved later\n.*moved first\n`)
		relay.mustPrint(t, `(?s)moved later\n.*moved second\n`)
	}
}

// enqueue sends at least once.
func enqueue(t *testing.T, c cluster, queue string, body any) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	for {
		conn, err := helper.Config{URLs: c.urls(), Create: true}.Dial(ctx)
		if err == nil {
			err = conn.Enqueue(ctx, queue, body)
			conn.Close()
		}
		if err == nil {
			return
		}
		if ctx.Err() != nil {
			t.Fatal(err)
		}
	}
}

// testHelperFailover counts up in transactions, each of which takes a number and sends the next.
func testHelperFailover(t *testing.T, c cluster, fail func()) {
	const failAt, last = 20, 40
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	queue := strings.ReplaceAll(t.Name(), "/", ".")
	conn, err := helper.Config{URLs: c.urls(), Create: true, Options: &amqp.ConnOptions{IdleTimeout: 5 * time.Second}}.Dial(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := conn.Enqueue(ctx, queue, 0); err != nil {
		t.Fatal(err)
	}
	failOnce := sync.OnceFunc(fail)
	var interrupted int
	for n := 0; n < last-1; {
		err := conn.Transact(ctx, func(tx *helper.Tx) error {
			if _, err := tx.Dequeue(ctx, helper.Query{Queue: queue}, &n); err != nil {
				return err
			}
			if n == failAt {
				failOnce()
			}
			return tx.Enqueue(ctx, queue, n+1)
		})
		switch {
		case ctx.Err() == nil && (errors.Is(err, helper.ErrInDoubt) || errors.Is(err, helper.ErrRolledBack) || errors.Is(err, helper.ErrUnavailable)):
			interrupted++
			n = 0
		case err != nil:
			t.Fatal(err)
		}
	}
	if interrupted == 0 {
		t.Error("no transaction noticed the failover")
	}
	wantOutput(t, output(t, jpmq(), "browse", queue, "--url", c[1].amqp), fmt.Sprintln(last))
}
