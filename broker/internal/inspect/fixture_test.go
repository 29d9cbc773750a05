package inspect_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/broker/internal/inspect"
	"github.com/jpmq/jpmq/persist"
)

const definitions = `
DEFINE MESSAGETYPE Alarm; NODE n; id: STRING; END; ROOT n; END;
DEFINE MESSAGETYPE Order; NODE n; id: STRING; END; ROOT n; END;
DEFINE QUEUE alarms; ACCEPT Alarm; SET group_by = id; SET dedup_by = id; END;
DEFINE QUEUE orders; ACCEPT Order; END;
DEFINE TOPIC events; END;
DEFINE VIEW urgent; FROM alarms; SP id <> ''; END;`

// What the fixture holds. A message's id is its address and a number.
var (
	addresses = []string{"alarms", "orders", "plain?type=Alarm", "events"}
	everyID   = []string{"alarms-1", "alarms-2", "events-1", "events-2", "orders-1", "orders-2", "plain-1", "plain-2"}
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a data folder with one record or more of nearly every kind.
type fixture struct {
	dir, file string // file holds the definitions
	records   []stored
}

type stored struct {
	id   uint64
	kind byte
	data []byte
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{dir: t.TempDir(), file: filepath.Join(t.TempDir(), "defs.jpmq")}
	check(t, os.WriteFile(f.file, []byte(definitions), 0o600))
	c := f.serve(t, f.dir)
	c.receiver("events")
	c.receiver("plain")
	for _, address := range addresses {
		name, _, _ := strings.Cut(address, "?")
		c.send(address, name+"-1")
		c.send(address, name+"-2")
	}
	c.stop()
	f.list(t)
	return f
}

// list reads the records.
func (f *fixture) list(t *testing.T) {
	_, _, err := persist.Compact(f.dir) // so that each record is in the file once
	check(t, err)
	must(persist.Check(f.dir, func(id uint64, kind byte, data []byte) error {
		f.records = append(f.records, stored{id, kind, bytes.Clone(data)})
		return nil
	}))(t)
}

// find returns the first record of a kind that holds text.
func (f *fixture) find(t *testing.T, kind byte, text string) stored {
	i := slices.IndexFunc(f.records, func(r stored) bool { return r.kind == kind && bytes.Contains(r.data, []byte(text)) })
	if i < 0 {
		t.Fatalf("no record of kind %d holds %q", kind, text)
	}
	return f.records[i]
}

// without returns a copy of the folder in which a bit of each record is flipped.
func (f *fixture) without(t *testing.T, records ...stored) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(f.dir)))
	editStore(t, dir, func(file []byte) {
		for _, r := range records {
			head := append(binary.AppendUvarint(binary.AppendUvarint(nil, r.id), uint64(len(r.data))), r.kind)
			whole := slices.Concat(head, r.data)
			for range bytes.Count(file, whole) { // a free page may hold a copy
				file[bytes.Index(file, whole)+len(head)] ^= 1
			}
		}
	})
	return dir
}

func editStore(t *testing.T, dir string, edit func(file []byte)) {
	path := filepath.Join(dir, "jpmq.db")
	file := must(os.ReadFile(path))(t)
	edit(file)
	check(t, os.WriteFile(path, file, 0o600))
}

// salvage checks and salvages a damaged folder, and verifies that it stays as it was.
func salvage(t *testing.T, dir string) (newDir, report string) {
	t.Helper()
	path := filepath.Join(dir, "jpmq.db")
	before := must(os.ReadFile(path))(t)
	var out strings.Builder
	if must(inspect.Check(dir, &out))(t) {
		t.Fatalf("the check found no damage:\n%s", &out)
	}
	newDir = filepath.Join(t.TempDir(), "new")
	check(t, inspect.Salvage(dir, newDir, new(strings.Builder)))
	if !bytes.Equal(before, must(os.ReadFile(path))(t)) {
		t.Error("the damaged store was changed")
	}
	var again strings.Builder
	if !must(inspect.Check(newDir, &again))(t) {
		t.Errorf("the salvaged folder is not sound:\n%s", &again)
	}
	return newDir, out.String()
}

// A client is connected to a broker of its own.
type client struct {
	t       *testing.T
	ctx     context.Context
	broker  *broker.Broker
	conn    *amqp.Conn
	session *amqp.Session
}

func (f *fixture) serve(t *testing.T, dir string) *client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := &client{t: t, ctx: ctx, broker: must(broker.Start(broker.Config{DataDir: dir, DefinitionFiles: []string{f.file}}))(t)}
	c.conn = must(amqp.Dial(ctx, c.broker.URL(), &amqp.ConnOptions{ContainerID: "app"}))(t)
	t.Cleanup(c.stop)
	c.session = must(c.conn.NewSession(ctx, nil))(t)
	return c
}

func (c *client) stop() {
	c.conn.Close()
	check(c.t, c.broker.Close())
}

func (c *client) send(address, id string) {
	c.t.Helper()
	sender := must(c.session.NewSender(c.ctx, address, nil))(c.t)
	m := &amqp.Message{Properties: &amqp.MessageProperties{MessageID: id}, Value: fmt.Sprintf(`{"id":%q}`, id)}
	check(c.t, sender.Send(c.ctx, m, nil))
}

// receiver attaches without credit. On the topic it is a durable subscription.
func (c *client) receiver(address string) *amqp.Receiver {
	c.t.Helper()
	options := &amqp.ReceiverOptions{Credit: -1}
	if address == "events" {
		options.Name = "audit"
		options.SourceDurability, options.SourceExpiryPolicy = amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	return must(c.session.NewReceiver(c.ctx, address, options))(c.t)
}

// take consumes what an address holds, up to a last message that it sends there itself.
func (c *client) take(address string) (ids []string) {
	c.t.Helper()
	r := c.receiver(address)
	c.send(address, "end")
	check(c.t, r.IssueCredit(100))
	for {
		m := must(r.Receive(c.ctx, nil))(c.t)
		check(c.t, r.AcceptMessage(c.ctx, m))
		if m.Properties.MessageID == "end" {
			return ids
		}
		ids = append(ids, m.Properties.MessageID.(string))
	}
}

// takeAll consumes the fixture's queues and those that a report names, and returns the ids sorted.
func (c *client) takeAll(report string) (ids []string) {
	c.t.Helper()
	shelters := regexp.MustCompile(`salvaged\.[^"]+`).FindAllString(report, -1)
	for _, address := range append(slices.Compact(slices.Sorted(slices.Values(shelters))), "alarms", "orders", "plain", "events") {
		ids = append(ids, c.take(address)...)
	}
	slices.Sort(ids)
	return ids
}
