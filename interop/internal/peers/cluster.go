//go:build linux

package peers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/internal/freeport"
)

var nodeNames = []string{"a", "b", "c"}

// A Cluster is three nodes of one broker, which write to one log.
type Cluster struct {
	Nodes []*Node

	epmd *Process
	// leader returns the name of the node that leads a queue, or an error unless every node is well.
	leader func(ctx context.Context, queue string) (string, error)
}

// A Node is a member of a cluster.
type Node struct {
	Site
	*Process // nil until it starts

	name   string
	launch Launch
}

func newCluster(s Site) (*Cluster, error) {
	c := &Cluster{}
	for _, name := range nodeNames {
		port, err := freeport.Next()
		if err != nil {
			return c, err
		}
		n := &Node{Site: Site{Dir: filepath.Join(s.Dir, name), Port: port}, name: name}
		if err := os.Mkdir(n.Dir, 0o755); err != nil {
			return c, err
		}
		c.Nodes = append(c.Nodes, n)
	}
	return c, nil
}

// Start starts a node on the data that it has so far, and waits until it listens.
func (n *Node) Start(ctx context.Context) (err error) {
	if n.Process, err = n.launch(); err != nil {
		return err
	}
	return n.AwaitListener(ctx, n.Address())
}

// Wipe kills a node and deletes its data.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(filepath.Join(n.Dir, "data"))
}

// Await waits until every node is well, and returns the one that leads a queue, and another.
func (c *Cluster) Await(ctx context.Context, queue string) (leader, other *Node, err error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		name, err := c.leader(ctx, queue)
		for i, n := range c.Nodes {
			if err == nil && n.name == name {
				return n, c.Nodes[(i+1)%len(c.Nodes)], nil
			}
		}
		select {
		case <-ctx.Done():
			return nil, nil, fmt.Errorf("waiting for the cluster: %w", errors.Join(err, ctx.Err()))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Kill ends every process of the cluster.
func (c *Cluster) Kill() {
	for _, n := range c.Nodes {
		if n.Process != nil {
			n.Kill()
		}
	}
	if c.epmd != nil {
		c.epmd.Kill()
	}
}
