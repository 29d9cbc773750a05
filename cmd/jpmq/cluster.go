package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/table"
)

type clusterCmd struct {
	Status   clusterStatusCmd   `cmd:"" default:"withargs" help:"Show the leader, the members and their lag. This is the default."`
	Add      clusterAddCmd      `cmd:"" help:"Add a node, which votes once it has caught up."`
	Remove   clusterRemoveCmd   `cmd:"" help:"Remove a node."`
	StepDown clusterStepDownCmd `cmd:"" help:"Hand the leadership to another node."`
	Recover  clusterRecoverCmd  `cmd:"" help:"Rebuild from one stopped node, when the majority is lost for good."`
}

func (*clusterCmd) Help() string {
	return `Examples:

  jpmq cluster
  jpmq cluster add d=127.0.0.1:7674
  jpmq cluster remove b
  jpmq cluster step-down`
}

type clusterStatusCmd struct {
	jsonFlag
	apiFlags
}

type clusterStatus struct {
	Nodes   []clusterNode `json:"nodes"`
	Problem string        `json:"problem"`
}

type clusterNode struct {
	Name      string  `json:"name"`
	Address   string  `json:"address"`
	Role      string  `json:"role"`
	Reachable bool    `json:"reachable"`
	Lag       *uint64 `json:"lag"`
}

func (c *clusterStatusCmd) Run() error {
	node, err := c.client()
	if err != nil {
		return err
	}
	var status answer[clusterStatus]
	if err := node.JSON(context.Background(), http.MethodGet, "/cluster", nil, nil, &status); err != nil {
		return err
	}
	if status.value.Problem != "" && !c.JSON {
		notef("%s", status.value.Problem)
	}
	return status.print(c.jsonFlag, formatCluster)
}

func formatCluster(status clusterStatus) string {
	type column = table.Column[clusterNode]
	return table.Format(status.Nodes,
		column{Title: "NODE", Cell: func(n clusterNode) string { return n.Name }},
		column{Title: "ADDRESS", Cell: func(n clusterNode) string { return n.Address }},
		column{Title: "ROLE", Cell: func(n clusterNode) string { return n.Role }},
		column{Title: "REACHABLE", Cell: clusterNode.reachable},
		column{Title: "LAG", Cell: clusterNode.lag, Right: true},
	)
}

func (n clusterNode) reachable() string {
	if n.Reachable {
		return "yes"
	}
	return "no"
}

func (n clusterNode) lag() string {
	if n.Lag == nil {
		return ""
	}
	return strconv.FormatUint(*n.Lag, 10)
}

// changeCluster makes one request, and says done if that succeeds.
func (f *apiFlags) changeCluster(method, path string, body any, done string) error {
	node, err := f.client()
	if err != nil {
		return err
	}
	if err := node.JSON(context.Background(), method, path, nil, body, nil); err != nil {
		return err
	}
	notef("%s", done)
	return nil
}

type clusterAddCmd struct {
	Node nonBlank `arg:"" placeholder:"NAME=HOST:PORT" help:"The node as NAME=HOST:PORT, with the address at which it listens for peers."`
	apiFlags
}

func (c *clusterAddCmd) Run() error {
	name, address, _ := strings.Cut(string(c.Node), "=")
	done := fmt.Sprintf("added node %s; it votes once it runs and has caught up", name)
	return c.changeCluster(http.MethodPost, "/cluster/nodes", map[string]string{"name": name, "address": address}, done)
}

type clusterRemoveCmd struct {
	Name nonBlank `arg:"" help:"The node's name."`
	apiFlags
}

func (c *clusterRemoveCmd) Run() error {
	done := fmt.Sprintf("removed node %s; stop it, and empty its data folder before it joins any cluster again", c.Name)
	return c.changeCluster(http.MethodDelete, admin.Path("cluster", "nodes", string(c.Name)), nil, done)
}

type clusterStepDownCmd struct{ apiFlags }

func (c *clusterStepDownCmd) Run() error {
	return c.changeCluster(http.MethodPost, "/cluster/step-down", nil, "the leader has handed over")
}

type clusterRecoverCmd struct {
	dataFlag
	confirmFlags
}

func (*clusterRecoverCmd) Help() string {
	return `The folder becomes a single broker's. Serve it alone, or with the old flags beside nodes with empty folders to found a new cluster. Whatever the old cluster acknowledged without this node is lost.`
}

var errOnlyLooked = errors.New("only looked")

func (c *clusterRecoverCmd) Run() error {
	err := broker.RecoverNode(c.Data, func(s broker.Survivor) error {
		preview := fmt.Sprintf("Node %s would leave its cluster (%s), and its data would be all that there is.\n", s.Node, strings.Join(s.Members, ", "))
		preview += "What was acknowledged without this node is lost. The other nodes must never start again with their present folders."
		if s.Refilling {
			preview += "\nThis node had not caught up with the others, and may lack most of the data."
		}
		switch {
		case c.DryRun:
			notef("%s", preview)
			return errOnlyLooked
		case c.Yes:
			return nil
		}
		return confirm(c.dataFlag, preview)
	})
	if errors.Is(err, errOnlyLooked) {
		return nil
	}
	if err == nil {
		notef("%s is now a single broker's folder, and can found a new cluster", c.Data)
	}
	return err
}
