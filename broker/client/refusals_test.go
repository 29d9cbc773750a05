package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/broker/client"
	"github.com/jpmq/jpmq/internal/testprovider"
)

func TestValuesThatGoAMQPDoesNotKnow(t *testing.T) {
	type city string
	u := start(t)
	u.put(job{"held", 9})
	held := u.next(jobs, "held", 0)
	ok(t, u.Enqueue(u.ctx, "jobs", &amqp.Message{
		Value:                 map[string]any{"name": city("Oslo"), "pay": new(time.Duration(5))},
		ApplicationProperties: map[string]any{"city": city("Oslo"), "none": (*int)(nil)},
	}))
	u.next(client.Query{Queue: "jobs", SP: "name = $c AND pay = $p", Params: map[string]any{"c": city("Oslo"), "p": time.Duration(5)}}, "Oslo", 0)

	loop := map[string]any{}
	loop["self"] = loop
	for _, bad := range []any{[]int{1}, job{}, "\xff", loop} {
		_, err := u.Dequeue(u.ctx, client.Query{Queue: "jobs", SP: "pay = $p", Params: map[string]any{"p": bad}}, nil)
		wantKind(t, err, client.ErrInvalid, "")
		wantKind(t, u.Enqueue(u.ctx, "jobs", &amqp.Message{Value: bad}), client.ErrInvalid, "")
		wantKind(t, u.Enqueue(u.ctx, "jobs", &amqp.Message{ApplicationProperties: map[string]any{"p": bad}}), client.ErrInvalid, "")
	}
	_, err := u.Dequeue(u.ctx, client.Query{Queue: "jobs", SP: strings.Repeat("x", 200_000)}, nil)
	wantKind(t, err, client.ErrLimit, "the query")
	ok(t, held.Reject(u.ctx, strings.Repeat("\xff.", 100_000))) // so its connection has lasted
}

func TestADequeueThatEndsEachConnectionSlowsDown(t *testing.T) {
	t.Parallel()
	w := newWire(t, startBroker(t, broker.Config{}))
	u := dial(t, w.url)
	brief, cancel := context.WithTimeout(u.ctx, 300*time.Millisecond)
	defer cancel()
	_, err := u.Dequeue(brief, client.Query{Queue: "jobs", SP: "name = 'cursed'"}, nil)
	wantKind(t, err, context.DeadlineExceeded, "")
	if n := w.cursedCuts.Load(); n > 6 {
		t.Errorf("it connected %d times", n)
	}
}

func TestOnlyCreateMakesAQueue(t *testing.T) {
	t.Parallel()
	url := startBroker(t, broker.Config{}).URL()
	u := dial(t, url)
	wantKind(t, u.Enqueue(u.ctx, "new", "a"), client.ErrNotFound, "new")
	creating, err := client.Config{URLs: []string{url}, Create: true}.Dial(u.ctx)
	ok(t, err)
	defer creating.Close()
	ok(t, creating.Enqueue(u.ctx, "new", "a"))
	ok(t, u.Enqueue(u.ctx, "new", "b"))
}

func TestLackOfRoomCountsNoFailure(t *testing.T) {
	t.Parallel()
	b := startBroker(t, broker.Config{Limits: broker.Limits{StoreSize: 1 << 20, TransactionSize: 4 << 20}})
	ok(t, b.Define("DEFINE QUEUE plain; END;"))
	u := dial(t, b.URL())
	u.put(job{"a", 1})
	sending := func(size int) func(*client.Tx) error {
		return func(tx *client.Tx) error { return tx.Enqueue(u.ctx, "plain", make([]byte, size)) }
	}

	err := u.finish(sending(2 << 20))
	wantKind(t, err, client.ErrLimit, "full")
	wantKind(t, err, client.ErrRolledBack, "")
	ok(t, u.next(jobs, "a", 0).Release(u.ctx))

	// This would never work, so it has to count.
	wantKind(t, u.finish(sending(5<<20)), client.ErrLimit, "--max-transaction-size")
	ok(t, u.next(jobs, "a", 1).Release(u.ctx))

	ok(t, errors.Join(u.Enqueue(u.ctx, "done", job{}), u.Enqueue(u.ctx, "done", job{})))
	wantKind(t, u.finish(nothing), client.ErrLimit, "full")
	u.next(jobs, "a", 1)
}

func TestATransactionThatHasOnlyDequeuedIsListed(t *testing.T) {
	t.Parallel()
	b := startBroker(t, broker.Config{HTTP: "127.0.0.1:0"})
	u := dial(t, b.URL())
	listed := func() bool {
		request, err := http.NewRequestWithContext(u.ctx, http.MethodGet, b.HTTPURL()+"/api/v1/transactions", nil)
		ok(t, err)
		response, err := http.DefaultClient.Do(request)
		ok(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		ok(t, err)
		return strings.Contains(string(text), `"jobs"`)
	}
	u.put(job{"a", 1})
	ok(t, u.Transact(u.ctx, func(tx *client.Tx) error {
		d, err := tx.Dequeue(u.ctx, jobs, nil)
		ok(t, err)
		before := listed()
		ok(t, d.Release(u.ctx))
		if after := listed(); !before || after {
			t.Errorf("listed with the message: %v; without: %v", before, after)
		}
		u.next(jobs, "a", 0)
		return nil
	}))
}

func TestATransactionThatHasOnlyDequeuedTimesOut(t *testing.T) {
	t.Parallel()
	url := startBroker(t, broker.Config{Limits: broker.Limits{TransactionTimeout: 50 * time.Millisecond}}).URL()
	u, other := dial(t, url), dial(t, url)
	u.put(job{"a", 1})
	err := u.Transact(u.ctx, func(tx *client.Tx) error {
		_, err := tx.Dequeue(u.ctx, jobs, nil)
		ok(t, err)
		_, err = other.Dequeue(u.ctx, jobs, nil)
		return err
	})
	wantKind(t, err, client.ErrRolledBack, "--transaction-timeout")
}

func TestTokensAndLimitsAtTheDoor(t *testing.T) {
	t.Parallel()
	provider := testprovider.Start(t)
	b := startBroker(t, broker.Config{OIDCIssuer: provider.Issuer, OIDCAudience: testprovider.Audience, Limits: broker.Limits{UserConnections: 1}})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	w, claims, asked := newWire(t, b), testprovider.Claims{"scope": "jpmq.send:* jpmq.receive:*"}, 0
	cfg := client.Config{URLs: []string{w.url}, Credentials: func(context.Context) (string, string, error) {
		asked++
		return "", provider.Token(claims), nil
	}}
	c, err := cfg.Dial(ctx)
	ok(t, err)
	defer c.Close()
	w.cutAtNextAnswer.Store(true)
	wantKind(t, c.Enqueue(ctx, "jobs", job{}), client.ErrInDoubt, "")
	ok(t, c.Enqueue(ctx, "jobs", job{}))
	if asked < 2 {
		t.Error("the second connection had the first one's token")
	}

	_, err = cfg.Dial(ctx)
	wantKind(t, err, client.ErrLimit, "limit of 1 connection")
	claims["exp"] = 1
	_, err = cfg.Dial(ctx)
	wantKind(t, err, client.ErrUnauthorized, "expired")
	provider.Down.Store(true)
	provider.Rotate()
	_, err = cfg.Dial(ctx)
	wantKind(t, err, client.ErrUnavailable, "identity provider")
}
