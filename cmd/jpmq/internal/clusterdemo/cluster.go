package clusterdemo

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/internal/freeport"
)

const (
	queue       = "numbers"
	definitions = "DEFINE QUEUE " + queue + "; SET dedup_by = @message_id; END;"
)

// A cluster is three processes on loopback.
type cluster struct {
	nodes []*node
	api   *admin.Client
}

type node struct {
	name, url string
	argv      []string

	process *os.Process // nil unless it is meant to run
	ended   chan struct{}
	log     bytes.Buffer // may be read once it has ended
}

func newCluster(program, dir string) (*cluster, error) {
	file := filepath.Join(dir, queue+".jpmq")
	if err := os.WriteFile(file, []byte(definitions), 0o600); err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(9)
	if err != nil {
		return nil, err
	}
	amqp, web, peer := addresses[:3], addresses[3:6], addresses[6:]
	peers := fmt.Sprintf("a=%s,b=%s,c=%s", peer[0], peer[1], peer[2])
	c := &cluster{}
	for i, name := range []string{"a", "b", "c"} {
		c.nodes = append(c.nodes, &node{name: name, url: "amqp://" + amqp[i], argv: []string{
			program, "serve", file, "--node", name, "--peers", peers,
			"--data", filepath.Join(dir, name), "--listen", amqp[i], "--http", web[i], "--log-level", "error",
		}})
	}
	c.api, err = admin.New(admin.Config{Address: web[0], Others: web[1:], Timeout: 10 * time.Second})
	return c, err
}

func freeAddresses(n int) (addresses []string, _ error) {
	for range n {
		port, err := freeport.Next()
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, fmt.Sprint("127.0.0.1:", port))
	}
	return addresses, nil
}

func (c *cluster) node(name string) *node {
	return c.nodes[slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == name })]
}

func (c *cluster) urls() (urls []string) {
	for _, n := range c.nodes {
		urls = append(urls, n.url)
	}
	return urls
}

func (c *cluster) stop() {
	for _, n := range c.nodes {
		n.kill()
	}
}

type status struct {
	Leader string
	Nodes  []struct {
		Name, Role string
		Reachable  bool
		Lag        *uint64
	}
}

// caughtUp counts the nodes that vote and lack nothing.
func (s status) caughtUp() (count int) {
	for _, m := range s.Nodes {
		if m.Role != "learner" && m.Lag != nil && *m.Lag == 0 {
			count++
		}
	}
	return count
}

// await waits for a leader and so many voters that have caught up, the leader included.
func (c *cluster) await(ctx context.Context, voters int) (status, error) {
	for ctx.Err() == nil {
		var s status
		err := c.api.JSON(ctx, http.MethodGet, "/cluster", nil, nil, &s)
		if err == nil && s.Leader != "" && s.caughtUp() >= voters {
			return s, nil
		}
		for _, n := range c.nodes {
			if err := n.failure(); err != nil {
				return s, err
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return status{}, ctx.Err()
}

func (n *node) start() error {
	cmd := exec.Command(n.argv[0], n.argv[1:]...)
	// These variables describe the user's own broker.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "JPMQ_") })
	cmd.Stderr = &n.log
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	n.process, n.ended = cmd.Process, ended
	go func() {
		_ = cmd.Wait() // its log says more
		close(ended)
	}()
	return nil
}

// failure returns an error if the node has ended without being killed.
func (n *node) failure() error {
	select {
	case <-n.ended:
		return fmt.Errorf("node %s stopped: %s", n.name, bytes.TrimSpace(n.log.Bytes()))
	default:
		return nil
	}
}

func (n *node) kill() {
	if n.process == nil {
		return
	}
	_ = n.process.Kill() // fails only if it has ended
	<-n.ended
	n.process, n.ended = nil, nil
}
