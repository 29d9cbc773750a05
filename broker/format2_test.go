package broker_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/clustertest"
)

// format2 holds a backup, and a data folder as a kill would leave it. The folder has two
// more payments, which are only in its log: one is stored, and one belongs to a large
// transaction that was never committed.
const format2 = "testdata/format2"

func TestAStoreOfFormat2Opens(t *testing.T) {
	dir := copyFixture(t, format2)
	var report strings.Builder
	if sound, err := broker.Check(dir, &report); !sound || err != nil {
		t.Fatal(err, &report)
	}
	c := wantFormat2(t, start(t, broker.Config{DataDir: dir}))
	c.take("payments", `{"total":"5","reason":"only in the log"}`)
	c.roundTrip("payments", `{"total":"0"}`)
}

func TestABackupOfFormat2Restores(t *testing.T) {
	b, _ := startRestored(t, bytes.NewReader(readFixture(t, format2, "backup.gz")))
	wantFormat2(t, b).roundTrip("payments", `{"total":"0"}`)
}

func wantFormat2(t *testing.T, b *broker.Broker) *client {
	c := dial(t, b.URL(), nil)
	wantCondition(t, c.send("tenant.a", text("second")), amqp.ErrCondResourceLimitExceeded, "max_messages")
	wantCondition(t, c.send("payments", text(`{"total":-1}`)), amqp.ErrCondInvalidField, "total >= 0")
	c.take("payments", `{"total":"1200.00","reason":"late"}`)
	c.take("payments", `{"total":"409.94","note":"undeclared"}`)
	c.take("billing?sp=@topic = 'orders.new' AND @routing_key = 'eu.paris'", "paris")
	c.take("orders.*.dead?sp=@dead_from = 'orders.*'", "paris")
	c.expect(c.receiver("orders.*", durably()), "austin")
	return c
}

// The folder is that of a cluster of one, killed after two sends and one receive.
func TestANodeOfFormat2Leads(t *testing.T) {
	b := start(t, broker.Config{
		DataDir: copyFixture(t, "testdata/format2node"),
		Cluster: broker.ClusterConfig{Node: "a", Peers: []string{"a=127.0.0.1:7671"}, PeerListen: clustertest.FreeAddress(t)},
	})
	c := dial(t, b.URL(), nil)
	m, err := c.receiver("q", nil).Receive(c.ctx, nil)
	ok(t, err)
	if got := string(m.GetData()); got != `{"n":2}` {
		t.Errorf("the first message is %q", got)
	}
}
