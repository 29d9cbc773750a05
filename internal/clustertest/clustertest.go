// Package clustertest runs the nodes of a cluster inside a test, on loopback.
package clustertest

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/freeport"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// A Cluster is some nodes, which may be running. They stop when the test ends.
type Cluster struct {
	t     testing.TB
	Nodes []*Node
}

// A Node is the configuration of one, which a test may change while it is stopped.
type Node struct {
	*broker.Broker // nil while it is stopped
	Config         broker.Config

	t    testing.TB
	Name string
	Peer string // as NAME=HOST:PORT
}

// New returns nodes that list each other, and starts none.
func New(t testing.TB, names ...string) *Cluster {
	c := &Cluster{t: t}
	var peers []string
	for _, name := range names {
		peers = append(peers, c.Add(name).Peer)
	}
	for _, n := range c.Nodes {
		n.Config.Cluster.Peers = peers
	}
	return c
}

// Start returns three running nodes that have a leader.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := New(t, "a", "b", "c")
	c.StartAll()
	return c
}

// Add returns one more node, which lists itself and those before it. The cluster does not know of it.
func (c *Cluster) Add(name string) *Node {
	n := &Node{t: c.t, Name: name, Peer: name + "=" + FreeAddress(c.t)}
	c.Nodes = append(c.Nodes, n)
	n.Config = broker.Config{
		DataDir: c.t.TempDir(), Listen: []string{FreeAddress(c.t)}, HTTP: "127.0.0.1:0",
		// A test that keeps every CPU busy must not cause an election.
		Cluster: broker.ClusterConfig{Node: name, ElectionTimeout: time.Second},
	}
	for _, other := range c.Nodes {
		n.Config.Cluster.Peers = append(n.Config.Cluster.Peers, other.Peer)
	}
	c.t.Cleanup(n.Stop)
	return n
}

// FreeAddress returns an address on loopback at which nothing listens, and never the same twice.
func FreeAddress(t testing.TB) string {
	t.Helper()
	port, err := freeport.Next()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", port)
}

// StartAll starts the nodes that are stopped, and waits for a leader.
func (c *Cluster) StartAll() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if n.Broker == nil {
			n.Start()
		}
	}
	c.Leader()
}

// Start does not wait for a leader.
func (n *Node) Start() {
	n.t.Helper()
	var err error
	if n.Broker, err = broker.Start(n.Config); err != nil {
		n.t.Fatalf("starting node %s: %v", n.Name, err)
	}
}

// Stop does nothing to a node that is stopped.
func (n *Node) Stop() {
	if n.Broker == nil {
		return
	}
	if err := n.Close(); err != nil {
		n.t.Errorf("stopping node %s: %v", n.Name, err)
	}
	n.Broker = nil
}

// Wipe stops a node and empties its folder.
func (n *Node) Wipe() {
	n.Stop()
	if err := os.RemoveAll(n.Config.DataDir); err != nil {
		n.t.Fatal(err)
	}
}

// Leader waits until all running nodes are ready under one of them.
func (c *Cluster) Leader() *Node {
	c.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if leader := c.agreedLeader(); leader != nil {
			return leader
		}
	}
	c.t.Fatal("the nodes agree on no leader")
	return nil
}

// Standbys waits as Leader does, and returns the other running nodes.
func (c *Cluster) Standbys() (standbys []*Node) {
	c.t.Helper()
	leader := c.Leader()
	for _, n := range c.Nodes {
		if n != leader && n.Broker != nil {
			standbys = append(standbys, n)
		}
	}
	return standbys
}

func (c *Cluster) agreedLeader() (leader *Node) {
	names := map[string]bool{}
	for _, n := range c.Nodes {
		if n.Broker == nil {
			continue
		}
		name := n.leaderName()
		names[name] = true
		if name == n.Name {
			leader = n
		}
	}
	if len(names) > 1 {
		return nil
	}
	return leader
}

// leaderName is empty unless the node is ready.
func (n *Node) leaderName() string {
	web := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	response, err := web.Get(n.HTTPURL() + "/readyz")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // what is cut short names no node
	_, name, _ := strings.Cut(string(body), "ok\nleader ")
	return strings.TrimSpace(name)
}
