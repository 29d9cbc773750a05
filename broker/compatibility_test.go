package broker_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/persist"
)

// format1 holds the data folder of a broker that was killed, and a backup taken just
// before. Consumers held the order "held", and a last value that had been replaced.
// Nothing in it expires or comes due before the year 2126.
//
// Users have such folders. If a test of it fails, change the code, never the files.
const format1 = "testdata/format1"

func readFixture(t *testing.T, folder, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(folder, name))
	ok(t, err)
	if strings.HasSuffix(name, ".gz") {
		r, err := gzip.NewReader(bytes.NewReader(content))
		ok(t, err)
		content, err = io.ReadAll(r)
		ok(t, err)
	}
	return content
}

func copyFixture(t *testing.T, folder string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"jpmq.db.gz", "jpmq.wal.gz", "jpmq.cluster", "users.json"} {
		if _, err := os.Stat(filepath.Join(folder, name)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		ok(t, os.WriteFile(filepath.Join(dir, strings.TrimSuffix(name, ".gz")), readFixture(t, folder, name), 0o600))
	}
	return dir
}

func TestFormat1IsNotRegenerated(t *testing.T) {
	sum := sha256.Sum256(append(readFixture(t, format1, "jpmq.db.gz"), readFixture(t, format1, "backup.gz")...))
	if got := fmt.Sprintf("%x", sum); got != "6c778efdcadd88c681b4b2d2939c483b86904a03c309eba714ac857036d6b865" {
		t.Errorf("the files in %s have changed; put them back, and give new ones a new folder", format1)
	}
}

func TestSomeFixtureHoldsEachKindOfRecord(t *testing.T) {
	held := map[string]bool{}
	folders, err := filepath.Glob("testdata/format*")
	ok(t, err)
	for _, folder := range folders {
		_, err := persist.Check(copyFixture(t, folder), func(_ uint64, kind byte, _ []byte) error {
			held[fmt.Sprint(kind)] = true
			return nil
		})
		ok(t, err)
	}
	// The kinds are read from the source, so that no list here has to be kept up.
	sources, err := filepath.Glob("internal/record/*.go")
	ok(t, err)
	declared := 0
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		ok(t, err)
		for node := range ast.Preorder(file) {
			if spec, is := node.(*ast.ValueSpec); is && strings.HasPrefix(spec.Names[0].Name, "Kind") {
				if declared++; !held[spec.Values[0].(*ast.BasicLit).Value] {
					t.Errorf("no store in testdata holds a record.%s; add one in a new folder", spec.Names[0])
				}
			}
		}
	}
	if declared != len(held) {
		t.Errorf("%d kinds are declared, and the stores hold %d", declared, len(held))
	}
}

func TestAStoreOfFormat1Opens(t *testing.T) {
	dir := copyFixture(t, format1)
	var report strings.Builder
	if sound, err := broker.Check(dir, &report); !sound || err != nil {
		t.Fatal(err, &report)
	}
	wantFormat1(t, dir)
}

func TestABackupOfFormat1Restores(t *testing.T) {
	dir := t.TempDir()
	_, err := broker.Restore(t.Context(), bytes.NewReader(readFixture(t, format1, "backup.gz")), dir)
	ok(t, err)
	wantFormat1(t, dir)
}

func wantFormat1(t *testing.T, dir string) {
	core, log := observer.New(zap.InfoLevel)
	cfg := broker.Config{DataDir: dir, HTTP: "127.0.0.1:0", Logger: zap.New(core)}
	if runtime.GOOS == "linux" {
		t.Chdir(format1) // the store remembers the file by a path that is the same in any clone
		cfg.DefinitionFiles = []string{"/proc/self/cwd/definitions.jpmq"}
	}
	b := start(t, cfg)
	if n := log.FilterMessageSnippet("skipped definitions").Len(); n != len(cfg.DefinitionFiles) {
		t.Errorf("the applied file is forgotten: %v", log.All())
	}
	wantFormat1Users(t, b, dir)
	wantFormat1Listing(t, b)
	wantFormat1Deliveries(t, b)
}

func loginAs(name string) *amqp.ConnOptions {
	return &amqp.ConnOptions{ContainerID: "app", SASLType: amqp.SASLTypePlain(name, name+"-password")}
}

func wantFormat1Users(t *testing.T, b *broker.Broker, dir string) {
	users, err := broker.Users(dir)
	ok(t, err)
	all := []string{"*"}
	if diff := cmp.Diff([]broker.User{
		{Name: "admin", HasPassword: true, Rights: broker.Rights{Send: all, Receive: all, Define: all}},
		{Name: "device", Rights: broker.Rights{Receive: []string{"ticks"}}},
		{Name: "shop", HasPassword: true, Rights: broker.Rights{Send: []string{"orders*"}}},
	}, users); diff != "" {
		t.Error(diff)
	}
	shop := dial(t, b.URL(), loginAs("shop"))
	wantCondition(t, shop.attach("orders", nil), amqp.ErrCondUnauthorizedAccess, "receive")
	ok(t, shop.conn.Close())
	if _, err := tryDial(t, b.URL(), nil); err == nil {
		t.Error("a client got in without a login")
	}
}

const format1Listing = `
DEFINE MESSAGETYPE Note; NODE note; id: IDENT; tags: LIST OF STRING; replies: REFERENCE TO note [0..3]; END; ROOT note; END;
DEFINE MESSAGETYPE Order; NODE order; id: IDENT; account: OPTIONAL STRING; amount: OPTIONAL REAL; END; ROOT order; END;
DEFINE QUEUE balances; ACCEPT Order; SET last_value_by = account; END;
DEFINE TOPIC events; ACCEPT Order PRIORITY amount; END;
DEFINE QUEUE files; END;
DEFINE QUEUE orders; ACCEPT Order PRIORITY amount; ACCEPT Note; SET max_deliveries = 5; END;
DEFINE QUEUE postings; ACCEPT Order; SET group_by = account; SET dedup_by = id; SET dedup_window = '36500d'; END;
DEFINE QUEUE retries; SET retry_delay = '36500d'; END;
DEFINE QUEUE ticks; SET durable = FALSE; END;
DEFINE VIEW orders.small; FROM orders; TYPE Order; SP amount < 15; OF amount ASC; END;
queue balances
    2026-12-25T10:29:46.357Z a-latest waiting priority=4 count=0 type=Order
    2026-12-25T10:29:46.36Z b-latest waiting priority=4 count=0 type=Order
topic events
  {ID:70 Name:audit Container:app SP:amount > 10 Selector: Durable:true Shared:false}
    2026-12-25T10:29:46.391Z both waiting priority=40 count=0 type=Order
    2026-12-25T10:29:46.394Z audit-only waiting priority=11 count=0 type=Order
  {ID:71 Name:workers Container: SP: Selector:region = 'north' Durable:true Shared:true}
    2026-12-25T10:29:46.391Z both waiting priority=40 count=0 type=Order
    2026-12-25T10:29:46.397Z workers-only waiting priority=1 count=0 type=Order
queue files
    2026-12-25T10:29:46.374Z large waiting priority=4 count=0
queue orders
    2026-12-25T10:29:46.311Z scheduled scheduled priority=99 count=0 type=Order due=2200-01-01T00:00:00Z
    2026-12-25T10:29:46.323Z held waiting priority=50 count=0 type=Order
    2026-12-25T10:29:46.306Z map waiting priority=30.5 count=0 type=Order
    2026-12-25T10:29:46.309Z failed waiting priority=20 count=2 type=Order
    2026-12-25T10:29:46.304Z plain waiting priority=10 count=0 type=Order
    2026-12-25T10:29:46.313Z expiring waiting priority=5 count=0 type=Order expires=2200-01-01T00:00:00Z
    2026-12-25T10:29:46.325Z note waiting priority=4 count=0 type=Note
    2026-12-25T10:29:46.32Z null waiting priority=null count=0 type=Order
queue orders.dead
    2026-12-25T10:29:46.317Z rejected waiting priority=60 count=1 type=Order from=orders reason=rejected: app:no-stock: sold out
view orders.small
queue postings
    2026-12-25T10:29:46.349Z a2 blocked priority=9 count=0 type=Order
    2026-12-25T10:29:46.347Z a1 waiting priority=4 count=0 type=Order
    2026-12-25T10:29:46.351Z b1 waiting priority=4 count=0 type=Order
queue retries
    2026-12-25T10:29:46.338Z retrying scheduled priority=4 count=1 due=2126-12-01T10:29:46.34Z
queue ticks
`

// wantFormat1Listing uses the HTTP API, which also shows what no consumer can get yet.
func wantFormat1Listing(t *testing.T, b *broker.Broker) {
	get := func(path string, into any) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.HTTPURL()+"/api/v1"+path, nil)
		ok(t, err)
		request.SetBasicAuth("admin", "admin-password")
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		ok(t, err)
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", path, response.Status)
		}
		ok(t, json.NewDecoder(response.Body).Decode(into))
	}
	got := bytes.NewBufferString("\n")
	list := func(path string) {
		var page struct{ Messages []listedMessage }
		get(path, &page)
		for _, m := range page.Messages {
			fmt.Fprintln(got, "   ", m)
		}
	}

	var definitions []struct{ Text string }
	get("/definitions", &definitions)
	for _, d := range definitions {
		fmt.Fprintln(got, strings.Join(strings.Fields(d.Text), " "))
	}
	var nodes []struct {
		Name, Kind    string
		Subscriptions []struct {
			ID, Name, Container, SP, Selector string
			Durable, Shared                   bool
		}
	}
	get("/queues", &nodes)
	for _, n := range nodes {
		fmt.Fprintln(got, n.Kind, n.Name)
		if n.Kind == "queue" {
			list("/queues/" + n.Name + "/messages")
		}
		for _, s := range n.Subscriptions {
			fmt.Fprintf(got, "  %+v\n", s)
			list("/queues/" + n.Name + "/messages?subscription=" + s.ID)
		}
	}
	if diff := cmp.Diff(strings.Split(format1Listing, "\n"), strings.Split(got.String(), "\n")); diff != "" {
		t.Error(diff)
	}
}

type listedMessage struct {
	Properties struct {
		ID string `json:"message_id"`
	}
	State, Type, Enqueued, Expires, Due string
	Priority                            json.RawMessage
	Count                               int `json:"delivery_count"`
	Dead                                struct{ Reason, From string }
}

func (m listedMessage) String() string {
	line := fmt.Sprintf("%s %s %s priority=%s count=%d", m.Enqueued, m.Properties.ID, m.State, m.Priority, m.Count)
	for _, field := range [][2]string{{"type", m.Type}, {"expires", m.Expires}, {"due", m.Due}, {"from", m.Dead.From}, {"reason", m.Dead.Reason}} {
		if field[1] != "" {
			line += " " + field[0] + "=" + field[1]
		}
	}
	return line
}

func wantFormat1Deliveries(t *testing.T, b *broker.Broker) {
	c := dial(t, b.URL(), loginAs("admin"))
	order := func(id, rest string) string { return fmt.Sprintf(`{"id":%q%s}`, id, rest) }
	ahead := &amqp.ReceiverOptions{Credit: 100}

	small := c.receiver("orders.small", ahead)
	c.expect(small, order("expiring", `,"amount":5`))
	c.expect(small, order("plain", `,"amount":10`))
	orders := c.receiver("orders", ahead)
	if m := c.expect(orders, order("held", `,"amount":15`)); m.Header != nil && m.Header.FirstAcquirer {
		t.Error("a message that was held at the crash claims to be new")
	}
	m, err := orders.Receive(c.ctx, nil)
	ok(t, err)
	if diff := cmp.Diff(map[string]any{"id": "map", "amount": 30.5}, m.Value); diff != "" {
		t.Error(diff)
	}
	if m := c.expect(orders, order("failed", `,"amount":20`)); m.Header.DeliveryCount != 2 || m.Annotations["x-opt-note"] != "tried" {
		t.Errorf("the failed order has %+v and %v", m.Header, m.Annotations)
	}
	c.expect(orders, order("note", `,"tags":["é"]`))
	c.expect(orders, order("null", ""))
	c.take("orders.dead", order("rejected", `,"amount":60`))

	var large strings.Builder // of four segments
	for i := range 200 {
		fmt.Fprintf(&large, "%01000d", i)
	}
	c.take("files", large.String())

	// Repeats of a consumed and of a waiting message, which would come first if stored.
	for _, id := range []string{"posted", "b1"} {
		ok(t, c.send("postings", &amqp.Message{Value: order(id, ""), Header: &amqp.MessageHeader{Priority: 9}}))
	}
	c.take("postings", order("a1", `,"account":"a"`))
	c.take("postings", order("a2", `,"account":"a"`))
	c.take("postings", order("b1", `,"account":"b"`))

	ok(t, c.send("balances", text(order("a-newer", `,"account":"a"`))))
	c.take("balances", order("b-latest", `,"account":"b"`))
	c.take("balances", order("a-newer", `,"account":"a"`))

	// An attach that differed from the stored subscription would discard its messages.
	audit := c.receiver("events?type=Order&sp=amount > 10", &amqp.ReceiverOptions{
		Name: "audit", Credit: 100, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
		Filters: []amqp.LinkFilter{amqp.NewLinkFilter("no-local", 0x0000468C00000003, []any{})},
	})
	c.expect(audit, order("both", `,"amount":40`))
	c.expect(audit, order("audit-only", `,"amount":11`))
	workers := c.receiver("events", &amqp.ReceiverOptions{
		Name: "workers", Credit: 100, SourceExpiryPolicy: amqp.ExpiryPolicyNever, SourceCapabilities: []string{"shared", "global"},
		Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("region = 'north'")},
	})
	c.expect(workers, order("both", `,"amount":40`))
	c.expect(workers, order("workers-only", `,"amount":1`))
}
