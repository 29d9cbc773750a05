package broker_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/clustertest"
)

func status(n *clustertest.Node) string { return get(n.HTTPURL()+"/api/v1/cluster", nil) }

func awaitStatus(t *testing.T, n *clustertest.Node, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("node %s says %q", n.Name, text), func() bool { return strings.Contains(status(n), text) })
}

// awaitVoters waits until every member runs and votes.
func awaitVoters(t *testing.T, c *clustertest.Cluster) {
	t.Helper()
	eventually(t, "all nodes vote", func() bool {
		s := status(c.Leader())
		return !strings.Contains(s, "learner") && !strings.Contains(s, `"reachable":false`)
	})
}

func change(t *testing.T, n *clustertest.Node, method, path, body string) {
	t.Helper()
	request := must(http.NewRequestWithContext(t.Context(), method, n.HTTPURL()+"/api/v1/cluster/"+path, strings.NewReader(body)))
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		t.Fatalf("%s %s: %s %s", method, path, response.Status, must(io.ReadAll(response.Body)))
	}
}

func join(t *testing.T, c *clustertest.Cluster, name string) {
	t.Helper()
	leader, n := c.Leader(), c.Add(name)
	_, address, _ := strings.Cut(n.Peer, "=")
	change(t, leader, http.MethodPost, "nodes", fmt.Sprintf(`{"name": %q, "address": %q}`, name, address))
	n.Start()
}

func (c *client) wantForcedClose(text string) {
	c.t.Helper()
	select {
	case <-c.conn.Done():
		wantCondition(c.t, c.conn.Err(), amqp.ErrCondConnectionForced, text)
	case <-c.ctx.Done():
		c.t.Fatal("the connection stays open")
	}
}

func TestClientsOfEveryNodeOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	leader, standby := c.Leader(), c.Standbys()[0]
	wantText(t, standby.Define(definitions), "not the cluster's leader")
	ok(t, leader.Define(definitions))
	direct, passedOn := dial(t, leader.URL(), nil), dial(t, standby.URL(), nil)
	large := strings.Repeat("large ", 200_000)
	ok(t, passedOn.send("plain", text(large)))
	ok(t, direct.send("plain", text("second")))
	passedOn.expect(passedOn.receiver("plain", nil), large)

	listed := fmt.Sprint(passedOn.conn.Properties()["failover-server-list"])
	for _, n := range c.Nodes {
		if port := "port:" + n.URL()[strings.LastIndex(n.URL(), ":")+1:]; strings.Contains(listed, port) == (n == standby) {
			t.Errorf("node %s, with %s, and the list %s of node %s", n.Name, port, listed, standby.Name)
		}
	}

	leader.Stop()
	direct.wantForcedClose("handing over")
	passedOn.wantForcedClose("handing over")
	again := dial(t, standby.URL(), nil)
	again.take("plain", large)
	again.take("plain", "second")
}

func TestAMinorityAcknowledgesNothingAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	leader := c.Leader()
	ok(t, leader.Define("DEFINE QUEUE fleeting; SET durable = FALSE; END;"))
	early := dial(t, leader.URL(), nil)
	sender := early.sender("fleeting") // which writes nothing
	for _, n := range c.Standbys() {
		n.Stop()
	}
	wantCondition(t, sender.Send(early.ctx, text("m"), nil), amqp.ErrCondConnectionForced, "lost its majority")
	_, err := tryDial(t, leader.URL(), as("anyone"))
	wantText(t, err, "cannot reach a majority")
	wantAnswer(t, get(leader.HTTPURL()+"/readyz", nil), "503", "cannot reach a majority")
	wantAnswer(t, get(leader.HTTPURL()+"/api/v1/queues", nil), "503", "cannot reach a majority")
	wantAnswer(t, get(leader.HTTPURL()+"/healthz", nil), "200", "ok")
	wantAnswer(t, status(leader), "200", `"leader":null`)
}

func TestASingleBrokerGrowsIntoACluster(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a")
	a := c.Nodes[0]
	single := startDefined(t, broker.Config{DataDir: a.Config.DataDir})
	ok(t, dial(t, single.URL(), nil).send("plain", text("old")))
	ok(t, single.Close())

	c.StartAll()
	join(t, c, "b")
	join(t, c, "c")
	awaitVoters(t, c)
	change(t, a, http.MethodDelete, "nodes/a", "")
	awaitStatus(t, a, "no longer a member")
	a.Stop()
	dial(t, c.Leader().URL(), nil).take("plain", "old")

	_, err := broker.Start(broker.Config{DataDir: a.Config.DataDir})
	wantText(t, err, "cannot be used alone")
	wantText(t, broker.AddUser(a.Config.DataDir, "ann", "secret", everything), "--http")
}

func TestAWipedNodeElectsNobodyWhoLacksData(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	holder, stale, wiped := c.Leader(), c.Standbys()[0], c.Standbys()[1]
	stale.Stop()
	ok(t, dial(t, holder.URL(), nil).send("q", text("acknowledged")))
	wiped.Wipe()
	holder.Stop()

	stale.Start()
	wiped.Start()
	awaitStatus(t, wiped, "must hear from 2 voters")
	_, err := tryDial(t, stale.URL(), nil)
	wantText(t, err, "no leader")

	c.StartAll()
	awaitVoters(t, c)
	holder.Stop()
	dial(t, c.Leader().URL(), nil).take("q", "acknowledged")
}

func TestADamagedStoreIsSetAsideAndRefilled(t *testing.T) {
	t.Parallel()
	noise := bytes.Repeat([]byte("noise"), 9000)
	for name, harm := range map[string]func(dir string) error{
		"truncated":       func(dir string) error { return os.Truncate(filepath.Join(dir, "jpmq.db"), 9000) },
		"overwritten":     func(dir string) error { return os.WriteFile(filepath.Join(dir, "jpmq.db"), noise, 0o600) },
		"log overwritten": func(dir string) error { return os.WriteFile(filepath.Join(dir, "jpmq.wal"), noise, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := clustertest.Start(t)
			n := c.Standbys()[0]
			ok(t, dial(t, n.URL(), nil).send("q", text("kept")))
			n.Stop()
			ok(t, harm(n.Config.DataDir))
			c.StartAll()
			awaitVoters(t, c)
			if aside := must(filepath.Glob(filepath.Join(n.Config.DataDir, "damaged-*", "jpmq.db"))); len(aside) != 1 {
				t.Errorf("set aside: %v", aside)
			}

			n.Stop()
			ok(t, broker.RecoverNode(n.Config.DataDir, func(broker.Survivor) error { return nil }))
			dial(t, start(t, broker.Config{DataDir: n.Config.DataDir}).URL(), nil).take("q", "kept")
		})
	}
}

func TestOneSurvivorFoundsANewClusterThatRefusesTheOld(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	survivor, old := c.Standbys()[0], c.Standbys()[1]
	leader := c.Leader()
	old.Stop()
	ok(t, dial(t, leader.URL(), nil).send("q", text("kept")))
	wantText(t, broker.RecoverNode(survivor.Config.DataDir, nil), "in use")
	survivor.Stop()
	leader.Wipe()

	declined := errors.New("no")
	if err := broker.RecoverNode(survivor.Config.DataDir, func(broker.Survivor) error { return declined }); !errors.Is(err, declined) {
		t.Fatal(err)
	}
	ok(t, broker.RecoverNode(survivor.Config.DataDir, func(s broker.Survivor) error {
		if s.Node != survivor.Name || len(s.Members) != 3 || s.Refilling {
			t.Errorf("the survivor is %+v", s)
		}
		return nil
	}))
	survivor.Start()
	old.Start()
	awaitStatus(t, survivor, "joining would discard that store")
	status(old) // which calls the survivor
	old.Wipe()
	c.StartAll()
	dial(t, old.URL(), nil).take("q", "kept")
}

func TestAWipedFounderThatListsOnlyItselfReportsTwoClusters(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a")
	a := c.Nodes[0]
	ok(t, startDefined(t, broker.Config{DataDir: a.Config.DataDir}).Close())
	a.Start()
	join(t, c, "b")
	awaitVoters(t, c)
	b := c.Nodes[1]
	b.Stop()
	a.Wipe()
	a.Start()
	awaitStatus(t, a, `"leader":"a"`)
	b.Start()
	awaitStatus(t, b, "is of cluster")
	awaitStatus(t, a, "there are two clusters")
}

func TestCatchingUpOnLargeMessagesKeepsTheLogSmall(t *testing.T) {
	t.Parallel()
	const messages, size = 10, 3 << 20
	c := clustertest.New(t, "a", "b", "c")
	for _, n := range c.Nodes {
		n.Config.Limits.StoreSize = 64 << 20
	}
	c.StartAll()
	leader, away := c.Leader(), c.Standbys()[0]
	away.Stop()
	sender := dial(t, leader.URL(), nil)
	for range messages {
		ok(t, sender.send("q", amqp.NewMessage(make([]byte, size))))
	}
	away.Start()
	eventually(t, "no node lags", func() bool { return strings.Count(status(leader), `"lag":0`) == len(c.Nodes) })
	if log := must(os.Stat(filepath.Join(away.Config.DataDir, "jpmq.wal"))); log.Size() > messages*size*2/3 {
		t.Errorf("the log has grown to %d bytes", log.Size())
	}
}

func TestNoMistakeFoundsAClusterOrDiscardsData(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	a, b := c.Nodes[0], c.Nodes[1]
	for _, n := range []*clustertest.Node{a, b} {
		ok(t, startDefined(t, broker.Config{DataDir: n.Config.DataDir}).Close())
	}
	a.Start()
	awaitStatus(t, a, "needs all its nodes")

	all := b.Config.Cluster.Peers
	b.Config.Cluster.Peers = all[:2]
	b.Start()
	awaitStatus(t, b, "needs the same --peers")

	b.Stop()
	b.Config.Cluster.Peers = all
	b.Start()
	c.Nodes[2].Start()
	awaitStatus(t, a, "each hold a store")

	b.Wipe()
	c.StartAll()
	wantText(t, dial(t, b.URL(), nil).send("jobs", text("no job")), "Job")
}

func TestClusterFlagsAreChecked(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]broker.ClusterConfig{
		"both --node and --peers": {Node: "a"},
		"no entry for --node":     {Node: "a", Peers: []string{"b=127.0.0.1:1"}},
		"want NAME=HOST:PORT":     {Node: "a", Peers: []string{"a"}},
		"name or the address":     {Node: "a", Peers: []string{"a=127.0.0.1:1", "b=127.0.0.1:1"}},
		"need mutual TLS":         {Node: "a", Peers: []string{"a=127.0.0.1:1"}, PeerListen: "0.0.0.0:0"},
		"all of --peer-cert":      {Node: "a", Peers: []string{"a=127.0.0.1:1"}, PeerCA: "ca.pem"},
	} {
		_, err := broker.Start(broker.Config{DataDir: t.TempDir(), Cluster: cfg})
		wantText(t, err, want)
	}
}

func TestPeersAndClientsAreKnownByTheirCertificates(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	own, stranger, ann := newIdentity("node"), newIdentity("stranger"), newIdentity("ann")
	use := func(n *clustertest.Node, id identity) {
		cfg := &n.Config
		id.install(t, cfg)
		cfg.TLSClientCA = write(t, filepath.Join(cfg.DataDir, "clients.pem"), ann.certPEM)
		cfg.Cluster.PeerCert, cfg.Cluster.PeerKey = cfg.TLSCert, cfg.TLSKey
		cfg.Cluster.PeerCA = write(t, filepath.Join(cfg.DataDir, "peers.pem"), own.certPEM)
		cfg.Listen = []string{"amqps://127.0.0.1:0"}
	}
	a, last := c.Nodes[0], c.Nodes[2]
	use(a, own)
	use(c.Nodes[1], own)
	use(last, stranger)
	ok(t, broker.AddUser(a.Config.DataDir, "ann", "", broker.Rights{Send: []string{"q"}, Define: []string{"q"}}))
	for _, n := range c.Nodes {
		n.Start()
	}
	awaitStatus(t, a, "certificate")

	last.Stop()
	use(last, own)
	c.StartAll()
	config := own.trusted()
	config.Certificates = []tls.Certificate{ann.Certificate}
	passedOn := dial(t, last.URL(), &amqp.ConnOptions{TLSConfig: config, SASLType: amqp.SASLTypeExternal("")})
	ok(t, passedOn.send("q", text("m")))
	wantDenied(t, passedOn.attach("q", nil), "ann")
	_, err := tryDial(t, last.URL(), &amqp.ConnOptions{TLSConfig: own.trusted()})
	wantText(t, err, "login required")
}

func TestTheLoopbackRuleIsThatOfTheClientsOwnNode(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	exposed := c.Nodes[1]
	exposed.Config.Listen = []string{"0.0.0.0:0"}
	c.StartAll()
	_, err := tryDial(t, strings.Replace(exposed.URL(), "0.0.0.0", "127.0.0.1", 1), nil)
	wantDenied(t, err, "login required")
	dial(t, c.Nodes[2].URL(), nil).roundTrip("q", "m")
}

func TestAClusterAppliesEachFileOnce(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t, "a", "b", "c")
	for _, n := range c.Nodes {
		n.Config.DefinitionFiles = []string{write(t, filepath.Join(t.TempDir(), "q.jpmq"), "DEFINE QUEUE q; SET max_messages = 1; END;")}
	}
	c.StartAll()
	ok(t, c.Leader().Define("DEFINE QUEUE q; SET max_messages = 2; END;"))
	c.Leader().Stop()
	wantAnswer(t, get(c.Leader().HTTPURL()+"/api/v1/definitions/export", nil), "200", "max_messages = 2")
}

func TestABackupOfAClusterFoundsAnother(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	ok(t, dial(t, c.Leader().URL(), nil).send("q", text("kept")))
	backup, found := strings.CutPrefix(get(c.Standbys()[0].HTTPURL()+"/api/v1/backup", nil), "200 ")
	if !found {
		t.Fatal(backup)
	}
	next := clustertest.New(t, "x", "y", "z")
	_, err := broker.Restore(t.Context(), bytes.NewBufferString(backup), next.Nodes[2].Config.DataDir)
	ok(t, err)
	next.StartAll()
	next.Nodes[2].Stop()
	dial(t, next.Leader().URL(), nil).take("q", "kept")
}

func TestANodeElectsOneThatJoinedWhileItWasAway(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	leader, away, replaced := c.Leader(), c.Standbys()[0], c.Standbys()[1]
	away.Stop()
	join(t, c, "d")
	newcomer := c.Nodes[3]
	eventually(t, "the new node votes", func() bool { return !strings.Contains(status(c.Leader()), "learner") })
	change(t, leader, http.MethodDelete, "nodes/"+replaced.Name, "")
	replaced.Stop()
	ok(t, dial(t, leader.URL(), nil).send("q", text("kept")))
	leader.Stop()
	awaitStatus(t, newcomer, `"leader":null`)

	away.Start()
	dial(t, c.Leader().URL(), nil).take("q", "kept")
}
