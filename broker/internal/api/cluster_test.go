package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/clustertest"
)

func on(t *testing.T, n *clustertest.Node) *rig { return &rig{t: t, broker: n.Broker} }

func TestASingleBrokerHasNoCluster(t *testing.T) {
	t.Parallel()
	r := start(t, broker.Config{})
	r.call("GET /cluster").fails(http.StatusNotFound, "--peers")
	r.call("POST /cluster/step-down").fails(http.StatusNotFound, "--peers")
}

func TestAStandbyPassesRequestsOnAsItsClientMadeThem(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	all := []string{"*"}
	ok(t, broker.AddUser(c.Nodes[1].Config.DataDir, "root", "secret", broker.Rights{Send: all, Receive: all, Define: all}))
	ok(t, broker.AddUser(c.Nodes[1].Config.DataDir, "ann", "secret", broker.Rights{Send: all}))
	c.Nodes[0].Config.HTTPHosts = []string{"a.example"}
	c.StartAll()
	ok(t, c.Leader().Define(definitions))

	r := on(t, c.Nodes[0])
	root, ann := r.as("root"), r.as("ann")
	root.call("GET /cluster").ok().has("leader", "b", "nodes.*.role", "[standby leader standby]")
	ann.sendJobs("jobs", 1, 2)
	root.call("GET /queues/jobs/messages").ok().has("messages.*.body.n", "[2 1]")
	root.with("Host", "a.example").call("GET /overview").ok().has("user", "root")
	root.with("Host", "b.example").call("GET /overview").fails(http.StatusForbidden, "--http-host")
	root.call("GET /queues/jobs/messages?limit=1;sp=x").fails(http.StatusBadRequest, "malformed")
	ann.call("POST /cluster/step-down").fails(http.StatusForbidden, "lacks receive")
	for _, path := range []string{"/overview", "/cluster", "//metrics"} {
		r.call("GET "+path).fails(http.StatusUnauthorized, "login required")
	}

	// Only the leader reports the queues, so that a sum over the nodes is right.
	own, leaders := string(root.call("GET //metrics").ok().body), string(on(t, c.Leader()).as("root").call("GET //metrics").ok().body)
	if !strings.Contains(own, "jpmq_cluster_is_leader 0") || strings.Contains(own, `"jobs"`) {
		t.Errorf("a standby's metrics:\n%s", own)
	}
	if !strings.Contains(leaders, "jpmq_cluster_is_leader 1") || !strings.Contains(leaders, `"jobs"`) {
		t.Errorf("the leader's metrics:\n%s", leaders)
	}

	root.call("POST /cluster/step-down").ok()
	if leader := c.Leader().Name; leader == "b" {
		t.Errorf("%s still leads", leader)
	}
	root.call("GET /queues/jobs/messages").ok().has("messages.*.body.n", "[2 1]")
}

func TestNodesAreAddedAndRemoved(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	leader, standbys := c.Leader(), c.Standbys()
	r := on(t, standbys[0])
	add := func(peer string) answer {
		name, address, _ := strings.Cut(peer, "=")
		return r.call("POST /cluster/nodes", fmt.Sprintf(`{"name": %q, "address": %q}`, name, address))
	}
	add("a=127.0.0.1:1").fails(http.StatusBadRequest, "has the name or the address of")
	add("d=0.0.0.0:1").fails(http.StatusBadRequest, "cannot dial")
	r.call("DELETE /cluster/nodes/d").fails(http.StatusNotFound, `no node "d"`)

	standbys[1].Stop()
	r.call("DELETE /cluster/nodes/"+leader.Name).fails(http.StatusConflict, "no majority")
	r.call("DELETE /cluster/nodes/" + standbys[1].Name).ok()
	d := c.Add("d")
	add(d.Peer).ok()
	on(t, leader).call("GET /cluster").ok().has("nodes.2.name", "d", "nodes.2.role", "learner", "nodes.2.reachable", "false", "nodes.2.lag", "<nil>")
}
