//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jpmq/jpmq/internal/clustertest"
)

// A testNode is a node of a cluster, in a process of its own.
type testNode struct {
	*process
	name, data, peer, amqp, http string
}

// A testCluster is a shell beside some nodes.
type testCluster struct {
	shell
	nodes []*testNode
}

func newNode(t *testing.T, name string) *testNode {
	return &testNode{
		name: name, data: t.TempDir(), peer: name + "=" + clustertest.FreeAddress(t),
		amqp: clustertest.FreeAddress(t), http: clustertest.FreeAddress(t),
	}
}

func newCluster(t *testing.T) *testCluster {
	return &testCluster{shell{T: t}, []*testNode{newNode(t, "a"), newNode(t, "b"), newNode(t, "c")}}
}

func startCluster(t *testing.T) *testCluster {
	c := newCluster(t)
	c.serve(c.nodes...)
	c.awaitVoters(3)
	return c
}

// serve returns once the nodes listen.
func (c *testCluster) serve(nodes ...*testNode) {
	for _, n := range nodes {
		n.process = c.start("serve", "--data", n.data, "--listen", n.amqp, "--http", n.http, "--node", n.name,
			"--peers", join(c.nodes, func(n *testNode) string { return n.peer }),
			"--election-timeout", "1s") // other tests keep every CPU busy
	}
	for _, n := range nodes {
		n.nextURL()
		go io.Copy(io.Discard, n.stderr) //nolint:errcheck // it ends with the process
	}
}

func join(nodes []*testNode, text func(*testNode) string) string {
	var list []string
	for _, n := range nodes {
		list = append(list, text(n))
	}
	return strings.Join(list, ",")
}

func urlFlag(nodes ...*testNode) string {
	return "--url=" + join(nodes, func(n *testNode) string { return "amqp://" + n.amqp })
}

func httpFlag(nodes ...*testNode) string {
	return "--http=" + join(nodes, func(n *testNode) string { return n.http })
}

type reportedCluster struct {
	Leader *string
	Nodes  []clusterNode
}

// awaitVoters waits until a leader and its reachable standbys are so many, and returns them, leader first.
func (c *testCluster) awaitVoters(want int) (voters []*testNode) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		status := decoded[reportedCluster](c.run("", "cluster", "--json", httpFlag(c.nodes...)).exits(0))
		voters = nil
		for _, reported := range status.Nodes {
			n := c.nodes[slices.IndexFunc(c.nodes, func(n *testNode) bool { return n.name == reported.Name })]
			if reported.Role == "leader" {
				voters = slices.Insert(voters, 0, n)
			} else if reported.Role == "standby" && reported.Reachable {
				voters = append(voters, n)
			}
		}
		if status.Leader != nil && len(voters) == want {
			return voters
		}
	}
	c.Fatalf("the cluster never had a leader and %d voters", want)
	return nil
}

func (n *testNode) kill() {
	n.signal(syscall.SIGKILL)
	_ = n.Wait() // which reports the signal
}

func TestClusterCommands(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	all := httpFlag(c.nodes...)
	c.run(numbered(3, 1), "send", "jobs", "--create", urlFlag(c.nodes...)).exits(0)

	old := c.awaitVoters(3)[0]
	table := strings.Join(strings.Fields(c.run("", "cluster", all).exits(0).stdout), " ")
	if !strings.HasPrefix(table, "NODE ADDRESS ROLE REACHABLE LAG a ") || !strings.Contains(table, strings.Replace(old.peer, "=", " ", 1)+" leader yes 0") {
		t.Errorf("jpmq cluster printed %s", table)
	}
	c.run("", "cluster", "step-down", all).exits(0, "handed over")
	if c.awaitVoters(3)[0] == old {
		t.Error("the leader has not changed")
	}

	d := newNode(t, "d")
	c.run("", "cluster", "add", "d", all).exits(1, "NAME=HOST:PORT")
	c.run("", "cluster", "add", "d=192.0.2.1:7674", all).exits(1, "mutual TLS")
	c.run("", "cluster", "add", d.peer, all).exits(0, "added node d")
	c.run("", "cluster", "add", d.peer, all).exits(1, "has the name or the address")
	c.nodes = append(c.nodes, d)
	c.serve(d)
	c.awaitVoters(4)

	c.run("", "cluster", "remove", "e", all).exits(1, `no node "e"`)
	c.run("", "cluster", "remove", "a", all).exits(0, "removed node a")
	c.awaitVoters(3)
	c.run("", "browse", "jobs", urlFlag(c.nodes...)).printsIDs("0 1 2") // a still runs, and comes first

	c.run("", "cluster", "recover", "--data", d.data, "--yes").exits(1, "in use")
	for _, n := range c.nodes {
		n.kill()
	}
	c.run("", "cluster", "recover", "--data", d.data, "--dry-run").exits(0, "Node d would leave its cluster")
	c.run("", "cluster", "recover", "--data", d.data).exits(1, "nothing was changed")
	c.run("", "serve", "--data", d.data, "--listen", "127.0.0.1:0", "--http", "off").exits(1, "cluster")
	c.run("", "cluster", "recover", "--data", d.data, "--yes").exits(0, "a single broker's folder")
	alone := startWithAPI(t, d.data, "--http", "127.0.0.1:0")
	alone.run("", "browse", "jobs").printsIDs("0 1 2")
	alone.api("cluster").exits(1, "no node of a cluster")
}

func TestCommandsPassOverNodesThatDoNotServe(t *testing.T) {
	t.Parallel()
	b := startOperated(t, "")
	good := &testNode{amqp: strings.TrimPrefix(b.url, "amqp://"), http: b.http}
	c := newCluster(t)
	leaderless, down := c.nodes[0], c.nodes[1]
	c.serve(leaderless)
	silent := must(net.Listen("tcp", "127.0.0.1:0")) // it never accepts
	defer silent.Close()
	hung := &testNode{amqp: silent.Addr().String(), http: silent.Addr().String()}

	// A command that waited for the node that hangs would outlast the test.
	c.run("{}", "send", "jobs", "--create", "--timeout=1h", urlFlag(down, hung), urlFlag(leaderless, good)).exits(0, "sent 1 message")
	c.run("", "purge", "jobs", "--yes", "--timeout=1h", httpFlag(down, hung), httpFlag(leaderless, good)).prints(`purged 1 message from "jobs"` + "\n")
	shell{T: t, url: down.amqp + "," + good.amqp}.run("", "browse", "jobs").prints("")
	c.run("", "bench", "--count=10", urlFlag(down, good)).exits(0)

	c.run("", "browse", "jobs", urlFlag(down, leaderless)).exits(1, down.amqp+": connection refused", "node a has not joined its cluster")
	c.run("", "bench", urlFlag(leaderless)).exits(1, "node a has not joined its cluster")
	c.run("", "queues", "--timeout=100ms", httpFlag(down, hung)).exits(1, down.http+": connection refused", hung.http+": no answer within")
	refused := c.run("", "cluster", "step-down", httpFlag(down, leaderless)).exits(1, "node a has not joined its cluster")
	if strings.Contains(refused.stderr, "may or may not") {
		t.Errorf("a request that was refused is said to be in doubt: %s", refused.stderr)
	}
	if status := decoded[reportedCluster](c.run("", "cluster", "--json", httpFlag(down, leaderless))); status.Leader != nil || len(status.Nodes) != 3 {
		t.Errorf("without a leader: %+v", status)
	}
	c.run("", "browse", "jobs", urlFlag(good)+",").exits(1, "URL must be")
	c.run("", "queues", httpFlag(good)+",").exits(1, "must be HOST:PORT")
}

func TestCommandsAcrossAFailover(t *testing.T) {
	t.Parallel()
	const count = 500
	c := startCluster(t)
	nodes := c.awaitVoters(3)
	leader, all := nodes[0], urlFlag(nodes...)
	c.run(numbered(count, 1), "send", "old", "--create", all).exits(0)
	c.run("", "send", "new", "--create", all).exits(0)

	send := c.start("send", "jobs", "--create", urlFlag(nodes[1:]...))
	send.write("{}\n")
	c.run("", "receive", "jobs", "--create", "--count=1", "--wait=1m", all).prints("{}\n")

	// The source is at the leader, and the target behind a standby.
	shovel := c.start("shovel", "--follow", "--window=4", "--from", "amqp://"+join(nodes, func(n *testNode) string { return n.amqp })+"/old",
		"--to", "amqp://"+nodes[1].amqp+"/new", "--to", "amqp://"+nodes[2].amqp+"/new")
	c.run("", "browse", "new", "--count=1", "--wait=1m", all).printsIDs("0")

	// What is sent to a leader that has stopped gets no answer.
	leader.signal(syscall.SIGSTOP)
	send.write("{}\n")
	send.finish().exits(1, "sent 1 message ", "1 message from stdin:2 on got no answer, and may or may not be stored")
	leader.kill()

	c.run(`{"id":-1}`, "send", "old", all).exits(0)
	watch := c.start("browse", "new", "--wait=1m", all)
	for line := ""; !strings.Contains(line, "-1"); {
		line = watch.line(watch.stdout)
	}
	shovel.signal(syscall.SIGTERM).finish().exits(0, "source: connected again", "target: connected again")
	c.run("", "browse", "old", all).prints("")
	moved := c.run("", "receive", "new", all).exits(0).stdout
	for id := range count {
		if !strings.Contains(moved, fmt.Sprintf(`{"id":%d,`, id)) {
			t.Fatalf("message %d is lost", id)
		}
	}
}

func TestClusterDemo(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	demo := exec.CommandContext(t.Context(), must(os.Executable()), "demo", "cluster")
	demo.Env = append(os.Environ(), "JPMQ_TEST_AS_COMMAND=1", "TMPDIR="+scratch, "JPMQ_PEER_CA=of another cluster")
	out, err := demo.CombinedOutput()
	killed := regexp.MustCompile(`killed node (\w)`).FindSubmatch(out)
	if err != nil || killed == nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	story := fmt.Sprintf(`(?s)4000 accepted.*   %s  \S+  unreachable.*Start node %[1]s again.*4000 received: 0 lost, 0 duplicated, 0 unexpected`, killed[1])
	if !regexp.MustCompile(story).Match(out) {
		t.Errorf("the demo showed:\n%s", out)
	}
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}
