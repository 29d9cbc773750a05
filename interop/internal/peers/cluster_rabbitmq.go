//go:build linux

package peers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// StartRabbitMQCluster starts three nodes under the site's folder, with quorum queues that
// have a member on each. The caller must kill them, even after an error.
func StartRabbitMQCluster(ctx context.Context, s Site, queues ...string) (*Cluster, error) {
	c, err := newCluster(s)
	if err != nil {
		return c, err
	}
	host, err := startErlangHost(ctx, s)
	c.epmd = host.EPMD
	if err != nil {
		return c, err
	}
	config := "cluster_formation.peer_discovery_backend = classic_config\n"
	var node RabbitMQ
	for i, n := range c.Nodes { // each joins those before it
		config += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s@localhost\n", i+1, n.name)
		if node, err = host.addNode(n.Site, n.name, config); err != nil {
			return c, err
		}
		n.launch = node.Launch
		if err := n.Start(ctx); err != nil {
			return c, err
		}
	}
	c.leader = node.wellLeader

	types := map[string]string{}
	for _, name := range queues {
		types[name] = "quorum"
	}
	file := filepath.Join(s.Dir, "definitions.json")
	if err := os.WriteFile(file, []byte(rabbitDefinitionsOf(types, nil)), 0o644); err != nil {
		return c, err
	}
	if err := node.control(ctx, "await_startup"); err != nil {
		return c, err
	}
	return c, node.control(ctx, "import_definitions", file)
}

func (r *RabbitMQ) wellLeader(ctx context.Context, queue string) (leader string, err error) {
	out, err := r.run(ctx, "rabbitmq-queues", "quorum_status", "--formatter", "json", queue)
	if err != nil {
		return "", err
	}
	var members []struct {
		Node  string `json:"Node Name"`
		State string `json:"Raft State"`
	}
	if err := json.Unmarshal(out, &members); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	followers := 0
	for _, m := range members {
		switch m.State {
		case "leader":
			leader, _, _ = strings.Cut(m.Node, "@")
		case "follower":
			followers++
		}
	}
	if followers != len(nodeNames)-1 {
		return "", fmt.Errorf("the queue's members are %v", members)
	}
	return leader, nil
}
