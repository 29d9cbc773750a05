//go:build linux

package peers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/jpmq/jpmq/internal/freeport"
)

// A JPMQCluster can also say what its first node knows.
type JPMQCluster struct {
	*Cluster
	api string
}

// StartJPMQCluster starts three nodes under the site's folder, with definition files.
// The caller must kill them, even after an error.
func StartJPMQCluster(ctx context.Context, s Site, binary string, definitions ...string) (JPMQCluster, error) {
	cluster, err := newCluster(s)
	c := JPMQCluster{Cluster: cluster}
	if err != nil {
		return c, err
	}
	var peers, doors []string
	for _, n := range c.Nodes {
		peerPort, peerErr := freeport.Next()
		httpPort, httpErr := freeport.Next()
		if err := errors.Join(peerErr, httpErr); err != nil {
			return c, err
		}
		peers = append(peers, fmt.Sprintf("%s=%s:%d", n.name, Loopback, peerPort))
		doors = append(doors, fmt.Sprintf("%s:%d", Loopback, httpPort))
	}
	c.api = "http://" + doors[0] + "/api/v1"
	c.leader = c.wellLeader
	for i, n := range c.Nodes {
		args := []string{"serve", "--data", filepath.Join(n.Dir, "data"), "--listen", n.Address(), "--http", doors[i]}
		args = append(args, "--node", n.name, "--peers", strings.Join(peers, ","))
		n.launch = func() (*Process, error) { return Spawn(s.LogFile(), nil, binary, append(args, definitions...)...) }
		if err := n.Start(ctx); err != nil {
			return c, err
		}
	}
	return c, nil
}

type clusterStatus struct {
	Leader string `json:"leader"`
	Term   int    `json:"term"`
	Nodes  []struct {
		Name string `json:"name"`
		Role string `json:"role"`
		Lag  *int   `json:"lag"`
	} `json:"nodes"`
}

func (c JPMQCluster) status(ctx context.Context) (status clusterStatus, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.api+"/cluster", nil)
	if err != nil {
		return status, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return status, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return status, fmt.Errorf("GET /cluster: %s", resp.Status)
	}
	return status, json.NewDecoder(resp.Body).Decode(&status)
}

// Term returns the number of the latest election.
func (c JPMQCluster) Term(ctx context.Context) (int, error) {
	status, err := c.status(ctx)
	return status.Term, err
}

func (c JPMQCluster) wellLeader(ctx context.Context, _ string) (string, error) {
	const usualLag = 8 // entries, under load
	status, err := c.status(ctx)
	if err != nil {
		return "", err
	}
	for _, n := range status.Nodes {
		if n.Role == "learner" || n.Lag == nil || *n.Lag > usualLag {
			return "", fmt.Errorf("node %s has not caught up", n.Name)
		}
	}
	return status.Leader, nil
}
