//go:build linux

package durability

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/clustertest"
	"github.com/jpmq/jpmq/persist"
)

// A cluster is real processes, each with a modelled disk, on a network that the test controls.
type cluster struct {
	t       *testing.T
	network *network
	binary  string
	flags   []string

	everyNode []*node // those that were removed too

	mu    sync.Mutex // only the test's goroutine changes nodes, and others hold this to read it
	nodes []*node
}

// A node outlives its processes, and keeps its addresses and flags.
type node struct {
	*process // the latest, or nil
	cluster  *cluster
	name     string
	peer     string // as NAME=HOST:PORT
	amqp     string
	http     string
	args     []string
	dir      string // on a file system of its own
	disk     *disk
	skew     time.Duration // of the next process
	past     strings.Builder

	hung      sync.Mutex   // its disk answers nothing while the test holds this
	callsLeft atomic.Int64 // until it is killed, if positive
	stopping  bool         // it has been sent SIGTERM
	starved   bool         // its disk has been full during this life
	rotting   bool         // bits have flipped in its store, and it may not have noticed
	forgetful bool         // it may lack what it has acknowledged
}

const diskSize = 1 << 30

// startCluster returns once every node votes.
func startCluster(t *testing.T, binary string, size int, flags ...string) *cluster {
	c := &cluster{t: t, network: newNetwork(t), binary: binary, flags: flags}
	for range size {
		c.newNode()
	}
	for _, n := range c.nodes {
		n.start()
	}
	c.awaitVoters()
	return c
}

func (c *cluster) newNode() *node {
	t := c.t
	n := &node{
		cluster: c, name: fmt.Sprint("n", len(c.everyNode)+1), amqp: clustertest.FreeAddress(t), http: clustertest.FreeAddress(t),
		dir: mountDisk(t, diskSize), forgetful: true,
	}
	n.disk = newDisk(t, n.dir)
	peerListen := clustertest.FreeAddress(t)
	n.peer = n.name + "=" + c.network.proxy(n.name, peerListen)
	n.args = []string{"serve", "--data", n.dir, "--listen", n.amqp, "--http", n.http, "--node", n.name, "--peer-listen", peerListen}
	t.Cleanup(n.saveLog)
	c.everyNode = append(c.everyNode, n)
	c.setNodes(append(slices.Clone(c.nodes), n))
	return n
}

func (c *cluster) setNodes(nodes []*node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = nodes
}

// members is for goroutines other than the test's.
func (c *cluster) members() []*node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes
}

func (c *cluster) others(than ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return slices.Contains(than, n) })
}

// saveLog leaves what all the node's processes printed where go test -artifacts keeps it.
func (n *node) saveLog() {
	if n.process != nil {
		n.past.WriteString(n.output())
	}
	t := n.cluster.t
	check(t, os.WriteFile(filepath.Join(t.ArtifactDir(), n.name+".log"), []byte(n.past.String()), 0o600))
}

func (n *node) isUp() bool { return n.process != nil && !n.killed.Load() && !n.gone() }

func (n *node) start() {
	c := n.cluster
	var peers []string
	for _, other := range c.nodes {
		peers = append(peers, other.peer)
	}
	cmd := exec.Command(c.binary, slices.Concat(n.args, []string{"--peers", strings.Join(peers, ",")}, c.flags)...)
	cmd.Env = append(os.Environ(), fmt.Sprint(skewVariable, "=", n.skew))
	n.process = launchCommand(c.t, func(p *process, made call) answer {
		if n.callsLeft.Add(-1) == 0 {
			p.kill()
		}
		n.hung.Lock()
		defer n.hung.Unlock()
		return n.disk.serve(p, made)
	}, cmd)
}

func (n *node) signal(s syscall.Signal) {
	if n.process != nil {
		_ = n.cmd.Process.Signal(s) // it may have exited
	}
}

var foundDamage = regexp.MustCompile(`set a damaged store aside|state is damaged`)

// halt kills the node if it runs. It fails the test if it had stopped without a reason.
func (n *node) halt() {
	if n.process == nil {
		return
	}
	t := n.cluster.t
	diedAlone := n.gone() && !n.killed.Load()
	n.kill()
	code, out := n.wait(), n.output()
	failed := func(why string) bool { return code == 1 && strings.Contains(out, why) }
	lacksRoom := failed("no space left") || failed("no room for the copy")
	excused := n.stopping && code == 0 || n.starved && lacksRoom || n.rotting && failed("damaged")
	if diedAlone && !excused {
		t.Fatalf("node %s exited with code %d:\n%s", n.name, code, out[max(0, len(out)-6000):])
	}
	for line := range strings.Lines(out) {
		if strings.Contains(line, `"level":"error"`) && !foundDamage.MatchString(line) && !n.starved && !n.rotting {
			t.Errorf("node %s logged an error: %s", n.name, line)
		}
	}
	n.past.WriteString(out)
	n.process, n.stopping, n.starved = nil, false, false
	n.callsLeft.Store(0)
}

// revive starts the node unless it runs.
func (n *node) revive() {
	if !n.isUp() {
		n.halt()
		n.start()
	}
}

// wipe halts the node and empties its folder.
func (n *node) wipe() {
	n.halt()
	n.remove("*")
	n.disk.settle()
	n.forgetful = true
}

func (n *node) remove(pattern string) {
	paths, err := filepath.Glob(filepath.Join(n.dir, pattern))
	check(n.cluster.t, err)
	for _, path := range paths {
		check(n.cluster.t, os.RemoveAll(path))
	}
}

// fillDisk takes every free block, as another program might, and each that the node frees.
func (n *node) fillDisk() {
	n.starved = true
	for {
		var stat unix.Statfs_t
		check(n.cluster.t, unix.Statfs(n.dir, &stat))
		if n.resizeDisk(max(1, int64(stat.Blocks-stat.Bfree))*int64(stat.Bsize)) == nil { //nolint:unconvert // not on every system
			return
		}
	}
}

func (n *node) freeDisk() { check(n.cluster.t, n.resizeDisk(diskSize)) }

func (n *node) resizeDisk(size int64) error {
	return unix.Mount("", n.dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", size))
}

// A view is the cluster as one node finds it.
type view struct {
	Leader string
	Term   uint64
	Nodes  []nodeView
}

type nodeView struct {
	Name, Role string
	Lag        *uint64
}

func (v nodeView) votes() bool { return v.Lag != nil && v.Role != "learner" }

func (v view) of(n *node) (nodeView, bool) {
	i := slices.IndexFunc(v.Nodes, func(other nodeView) bool { return other.Name == n.name })
	if i < 0 {
		return nodeView{}, false
	}
	return v.Nodes[i], true
}

var web = http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}

// request returns the status of the answer, or 0 if there is none.
func (n *node) request(method, path, body string, answer any) int {
	request, err := http.NewRequest(method, "http://"+n.http+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return 0
	}
	response, err := web.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if answer != nil && json.NewDecoder(response.Body).Decode(answer) != nil {
		return 0
	}
	return response.StatusCode
}

// await is like the package's, but asks less often, and notices a node that dies.
func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s:\n%s", what, c.lastWords())
		}
		for _, n := range c.nodes {
			if n.process != nil && n.gone() {
				n.revive()
			}
		}
	}
}

func (c *cluster) lastWords() string {
	var words strings.Builder
	for _, n := range c.nodes {
		if n.process != nil {
			var status json.RawMessage
			n.request(http.MethodGet, "/cluster", "", &status)
			out := n.output()
			fmt.Fprintf(&words, "node %s says %s\n%s\n", n.name, status, out[max(0, len(out)-1500):])
		}
	}
	return words.String()
}

// leader waits until a node says that it leads, and returns its view too.
func (c *cluster) leader() (leader *node, v view) {
	c.t.Helper()
	c.await("a leader", func() bool {
		return slices.ContainsFunc(c.nodes, func(n *node) bool {
			leader, v = n, view{}
			return n.isUp() && n.request(http.MethodGet, "/cluster", "", &v) == http.StatusOK && v.Leader == n.name
		})
	})
	for _, n := range c.nodes {
		if seen, _ := v.of(n); seen.votes() && !n.rotting {
			n.forgetful = false
		}
	}
	return leader, v
}

func (c *cluster) anyLeader() *node {
	c.t.Helper()
	leader, _ := c.leader()
	return leader
}

func (c *cluster) awaitVoters() {
	c.t.Helper()
	c.await("every node to vote", func() bool {
		c.leader()
		return !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.forgetful })
	})
}

// connect waits until the node takes a client, which the cluster then confirms a send for.
func (n *node) connect() (c *client) {
	n.cluster.t.Helper()
	n.cluster.await("node "+n.name+" to serve", func() bool {
		var err error
		if c, err = dial(n.amqp); err != nil {
			return false
		}
		if !c.pulse() {
			c.close()
		}
		return c.err == nil
	})
	n.cluster.t.Cleanup(c.close)
	return c
}

// wantSameRecords waits until, at one moment, every node's folder holds the same records.
// It needs the clients to have gone, and returns how many records there are.
func (c *cluster) wantSameRecords() (records int) {
	c.t.Helper()
	c.awaitVoters()
	var sums []string
	defer func() {
		if len(sums) > 1 {
			c.t.Errorf("the replicas differ: %q", sums)
		}
	}()
	c.await("the replicas to agree", func() bool {
		_, v := c.leader()
		if slices.ContainsFunc(v.Nodes, func(n nodeView) bool { return n.Lag == nil || *n.Lag > 0 }) {
			return false
		}
		sums = nil
		for _, files := range c.readFolders() {
			var sum string
			records, sum = c.sumRecords(files)
			sums = append(sums, sum)
		}
		sums = slices.Compact(sums)
		return len(sums) == 1
	})
	return records
}

// readFolders pauses the nodes for as short a time as it can, since an election may change their records.
func (c *cluster) readFolders() (folders []fstest.MapFS) {
	for _, n := range c.nodes {
		n.signal(syscall.SIGSTOP)
		defer n.signal(syscall.SIGCONT)
	}
	for _, n := range c.nodes {
		files := fstest.MapFS{}
		for _, name := range []string{storeName, logName, stateName} {
			content, _ := os.ReadFile(filepath.Join(n.dir, name)) // an empty file fails the check
			files[name] = &fstest.MapFile{Data: content}
		}
		folders = append(folders, files)
	}
	return folders
}

// sumRecords applies all the log in a copy of a folder. An error names the copy, so that no other has the same sum.
func (c *cluster) sumRecords(files fs.FS) (records int, sum string) {
	dir, err := os.MkdirTemp("", "jpmq-replica")
	check(c.t, err)
	defer os.RemoveAll(dir)
	check(c.t, os.CopyFS(dir, files))
	if err := broker.RecoverNode(dir, func(broker.Survivor) error { return nil }); err != nil {
		return 0, fmt.Sprint(dir, ": ", err)
	}
	hash := sha256.New()
	report, err := persist.Check(dir, func(id uint64, kind byte, data []byte) error {
		fmt.Fprintln(hash, id, kind, len(data))
		hash.Write(data)
		return nil
	})
	if err != nil || len(report.Damage) > 0 {
		return 0, fmt.Sprintf("%s: %v %+v", dir, err, report)
	}
	return report.Records, fmt.Sprintf("%d records up to %d: %x", report.Records, report.LastID, hash.Sum(nil))
}
