package broker_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker"
)

func observe() (*zap.Logger, *observer.ObservedLogs) {
	sink, logs := observer.New(zap.InfoLevel)
	return zap.New(sink), logs
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	ok(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestFailedStartNamesTheCauseAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	dir, files := t.TempDir(), t.TempDir()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	defer taken.Close()
	for cause, cfg := range map[string]broker.Config{
		"--max-links":           {Limits: broker.Limits{Links: -1}},
		"--max-depth":           {Limits: broker.Limits{Depth: 1 << 20}},
		"--max-store-size":      {Limits: broker.Limits{StoreSize: 1}},
		"missing.jpmq":          {DefinitionFiles: []string{filepath.Join(files, "missing.jpmq")}},
		"bad.jpmq:2:":           {DefinitionFiles: []string{write(t, filepath.Join(files, "bad.jpmq"), "\nDEFINE QUEU q; END;")}},
		"--max-definition-size": {DefinitionFiles: []string{write(t, filepath.Join(files, "long.jpmq"), definitions)}, Limits: broker.Limits{DefinitionSize: 50}},
		"HOST:PORT":             {Listen: []string{"127.0.0.1:0", "nonsense"}},
		"--tls-cert":            {Listen: []string{"amqps://127.0.0.1:0"}},
		taken.Addr().String():   {Listen: []string{"127.0.0.1:0", taken.Addr().String()}},
		"--http":                {HTTP: taken.Addr().String()},
	} {
		cfg.DataDir = dir
		_, err := broker.Start(cfg)
		wantText(t, err, cause)
	}
	_, err = broker.Start(broker.Config{})
	wantText(t, err, "data folder")
	start(t, broker.Config{DataDir: dir})
	_, err = broker.Start(broker.Config{DataDir: dir})
	wantText(t, err, dir)
}

func TestUnchangedDefinitionFileNeverRevertsALaterChange(t *testing.T) {
	t.Parallel()
	file := write(t, filepath.Join(t.TempDir(), "q.jpmq"), "\ufeffDEFINE QUEUE q;\r\nSET max_bytes = 1; END;")
	cfg := broker.Config{DataDir: t.TempDir(), DefinitionFiles: []string{file}}
	b := start(t, cfg)
	wantText(t, dial(t, b.URL(), nil).send("q", text("m")), "max_bytes")
	ok(t, b.Define("DEFINE QUEUE q; END;"))
	ok(t, b.Close())

	b = start(t, cfg)
	dial(t, b.URL(), nil).roundTrip("q", "m")
	ok(t, b.Close())

	write(t, file, "DEFINE QUEUE q; SET max_bytes = 2; END;")
	wantText(t, dial(t, start(t, cfg).URL(), nil).send("q", text("m")), "max_bytes")
}

func TestCloseTellsClientsAndReleasesTheirMessages(t *testing.T) {
	t.Parallel()
	cfg := broker.Config{DataDir: t.TempDir()}
	b := start(t, cfg)
	c := dial(t, b.URL(), nil)
	ok(t, c.send("q", text("held")))
	c.expect(c.receiver("q", nil), "held")

	var callers sync.WaitGroup
	for range 3 {
		callers.Go(func() { _ = b.Define("DEFINE QUEUE racing; END;") }) // may go either way
		callers.Go(func() {
			if err := b.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	<-c.conn.Done()
	wantCondition(t, c.conn.Err(), amqp.ErrCondConnectionForced, "shutting down")
	wantText(t, b.Define("DEFINE QUEUE late; END;"), "closed")
	select {
	case <-b.Failed():
		t.Error("a clean stop counts as a failure")
	default:
	}

	c = dial(t, start(t, cfg).URL(), nil)
	if m := c.expect(c.receiver("q", nil), "held"); m.Header.DeliveryCount != 0 {
		t.Errorf("the delivery-count is %d", m.Header.DeliveryCount)
	}
}

func TestNoAutoCreate(t *testing.T) {
	t.Parallel()
	c := dial(t, startDefined(t, broker.Config{NoAutoCreate: true}).URL(), nil)
	wantCondition(t, c.send("plian", text("m")), amqp.ErrCondNotFound, "--no-auto-create")
	wantCondition(t, c.send("", relayed("plian", "m")), amqp.ErrCondNotFound, "plain")
}

func TestInputBeyondALimitGetsAnErrorThatNamesItsFlag(t *testing.T) {
	t.Parallel()
	const invalid, exceeded = amqp.ErrCondInvalidField, amqp.ErrCondResourceLimitExceeded
	nested := func(depth int) *amqp.Message {
		return text(strings.Repeat(`{"name": "n", "parts": `, depth) + "null" + strings.Repeat("}", depth))
	}
	large := strings.Repeat("x", 600)
	stageTwo := func(c *client) error {
		ok(c.t, c.sender("$txn").Send(c.ctx, control("begin", 0), nil))
		ok(c.t, c.send("plain", staged(text(large))))
		err := c.send("plain", staged(text(large)))
		wantCondition(c.t, c.send("$txn", control("commit", 2)), amqp.ErrCond("amqp:transaction:rollback"), "--max-")
		return err
	}
	for _, c := range []struct {
		flag      string
		limits    broker.Limits
		condition amqp.ErrCond
		exceed    func(c *client) error
	}{
		{"--max-depth", broker.Limits{Depth: 8}, invalid, func(c *client) error {
			ok(c.t, c.send("jobs", nested(8)))
			return c.send("jobs", nested(9))
		}},
		{"--max-depth", broker.Limits{Depth: 8}, invalid, func(c *client) error {
			return c.attach("jobs?sp="+strings.Repeat("NOT (", 9)+"name = 'x'"+strings.Repeat(")", 9), nil)
		}},
		{"--max-expression-size", broker.Limits{ExpressionSize: 100}, invalid, func(c *client) error {
			return c.attach("jobs?sp=name = '"+large+"'", nil)
		}},
		{"--max-expression-size", broker.Limits{ExpressionSize: 100}, invalid, func(c *client) error {
			return c.attach("jobs", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("a = '" + large + "'")}})
		}},
		{"--max-definition-size", broker.Limits{DefinitionSize: 500}, invalid, func(c *client) error {
			return c.send("$define", text("-- "+large))
		}},
		{"--max-steps", broker.Limits{Steps: 50}, invalid, func(c *client) error {
			ok(c.t, c.send("$define", text("DEFINE QUEUE q; ACCEPT Job PRIORITY SUM(LENGTH(parts.name)); END;")))
			return c.send("q", text(`{"name": "n", "parts": [`+strings.Repeat(`{"name": "p"},`, 100)+`{"name": "p"}]}`))
		}},
		{"--max-views", broker.Limits{Views: 2}, exceeded, func(c *client) error { // one is defined
			c.receiver("jobs?of=name", nil)
			c.receiver("jobs?of=name DESC", nil)
			return c.attach("jobs?of=name ASC", nil)
		}},
		{"--max-view-memory", broker.Limits{ViewMemory: 10_000}, exceeded, func(c *client) error {
			for range 30 {
				ok(c.t, c.send("jobs", text(`{"name": "`+large+`"}`)))
			}
			_, err := c.receiver("jobs?of=name", nil).Receive(c.ctx, nil)
			return err
		}},
		{"--max-transaction-size", broker.Limits{TransactionSize: 1000}, exceeded, stageTwo},
		{"--max-pending-bytes", broker.Limits{PendingBytes: 1000}, exceeded, stageTwo},
		{"--max-links", broker.Limits{Links: 2}, exceeded, func(c *client) error {
			c.sender("plain")
			second := c.sender("plain")
			defer second.Close(c.ctx)
			return c.attach("plain", nil)
		}},
		{"--max-store-size", broker.Limits{StoreSize: 16 << 20}, exceeded, func(c *client) (err error) {
			for i := 0; err == nil && i < 100; i++ {
				err = c.send("filler", amqp.NewMessage(make([]byte, 512<<10)))
			}
			r := c.receiver("filler", &amqp.ReceiverOptions{Credit: 100})
			eventually(c.t, "draining makes room", func() bool {
				if m := r.Prefetched(); m != nil {
					ok(c.t, r.AcceptMessage(c.ctx, m))
					return false
				}
				return c.send("other", amqp.NewMessage(make([]byte, 1<<20))) == nil
			})
			return err
		}},
	} {
		t.Run(c.flag, func(t *testing.T) {
			t.Parallel()
			client := dial(t, startDefined(t, broker.Config{Limits: c.limits}).URL(), nil)
			wantCondition(t, c.exceed(client), c.condition, c.flag)
			client.roundTrip("plain", "still served")
		})
	}
}

func TestMessageSizeLimitIsAdvertised(t *testing.T) {
	t.Parallel()
	c := dial(t, start(t, broker.Config{Limits: broker.Limits{MessageSize: 1000}}).URL(), nil)
	if got := c.sender("q").MaxMessageSize(); got != 1000 {
		t.Errorf("the max-message-size is %d", got)
	}
}

func TestSPPastTheStepLimitSelectsNothingAndIsLogged(t *testing.T) {
	t.Parallel()
	log, logs := observe()
	c := dial(t, startDefined(t, broker.Config{Logger: log, Limits: broker.Limits{Steps: 50}}).URL(), nil)
	const light = `{"name": "light"}`
	ok(t, c.send("jobs", text(`{"name": "heavy", "parts": [`+strings.Repeat(`{"name": "p"},`, 100)+`{"name": "p"}]}`)))
	ok(t, c.send("jobs", text(light)))
	c.take("jobs?sp=SUM(LENGTH(parts.name)) >= 0", light)
	if logs.Filter(func(e observer.LoggedEntry) bool {
		cause, _ := e.ContextMap()["error"].(string)
		return strings.Contains(cause, "--max-steps")
	}).Len() == 0 {
		t.Errorf("the log does not name the limit: %v", logs.All())
	}
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	b := start(t, broker.Config{Limits: broker.Limits{Connections: 1}})
	first := dial(t, b.URL(), nil)
	_, err := tryDial(t, b.URL(), nil)
	wantCondition(t, err, amqp.ErrCondResourceLimitExceeded, "--max-connections")
	ok(t, first.conn.Close())
	// go-amqp does not wait for the answer to its close.
	eventually(t, "the place is free", func() bool { _, err := tryDial(t, b.URL(), nil); return err == nil })
}

func TestSlowHandshakeAndSilenceAreCutOff(t *testing.T) {
	t.Parallel()
	const header, open = "AMQP\x00\x01\x00\x00", "\x00\x00\x00\x11\x02\x00\x00\x00\x00\x53\x10\xc0\x04\x01\xa1\x01c"
	b := start(t, broker.Config{Limits: broker.Limits{HandshakeTimeout: 500 * time.Millisecond, IdleTimeout: 500 * time.Millisecond}})
	for greeting, answer := range map[string]string{"": "", header: "--handshake-timeout", header + open: "--idle-timeout", "GET / HTTP/1.1\r\n\r\n": "AMQP"} {
		socket, err := net.Dial("tcp", strings.TrimPrefix(b.URL(), "amqp://"))
		ok(t, err)
		ok(t, socket.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(socket, greeting)
		ok(t, err)
		got, err := io.ReadAll(socket)
		if socket.Close(); err != nil || !strings.Contains(string(got), answer) {
			t.Errorf("after %q: got %q and %v, want %q", greeting, got, err, answer)
		}
	}
}

func TestAStoreWithoutItsLogIsWarnedOf(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	warnings := func(limit int64) int {
		log, logs := observe()
		ok(t, start(t, broker.Config{DataDir: dir, Logger: log, Limits: broker.Limits{StoreSize: limit}}).Close())
		return logs.FilterMessageSnippet("no room for its log").Len()
	}
	if n := warnings(0); n != 0 {
		t.Errorf("with no limit there were %d warnings", n)
	}
	file, err := os.Stat(filepath.Join(dir, "jpmq.db"))
	ok(t, err)
	if n := warnings(max(file.Size(), 1<<20)); n != 1 {
		t.Errorf("with a file that takes up the limit there were %d warnings, want 1", n)
	}
}
