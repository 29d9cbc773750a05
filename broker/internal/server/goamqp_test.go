package server_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/Azure/go-amqp"
)

// A client is a go-amqp connection with one session.
type client struct {
	t       *testing.T
	ctx     context.Context
	conn    *amqp.Conn
	session *amqp.Session
}

func (r *rig) client() *client {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	r.t.Cleanup(cancel)
	conn, err := amqp.Dial(ctx, "amqp://"+r.address, nil)
	check(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	check(r.t, err)
	return &client{r.t, ctx, conn, session}
}

func (c *client) sender(address string) *amqp.Sender {
	c.t.Helper()
	s, err := c.session.NewSender(c.ctx, address, nil)
	check(c.t, err)
	return s
}

func (c *client) receiver(address string, o *amqp.ReceiverOptions) *amqp.Receiver {
	c.t.Helper()
	r, err := c.session.NewReceiver(c.ctx, address, o)
	check(c.t, err)
	return r
}

func (c *client) receive(r *amqp.Receiver) *amqp.Message {
	c.t.Helper()
	m, err := r.Receive(c.ctx, nil)
	check(c.t, err)
	return m
}

func (c *client) send(s *amqp.Sender, m *amqp.Message) error { return s.Send(c.ctx, m, nil) }

func wantCondition(t *testing.T, err error, condition amqp.ErrCond, text string) {
	t.Helper()
	if e, ok := errors.AsType[*amqp.Error](err); !ok || e.Condition != condition || !strings.Contains(e.Description, text) {
		t.Fatalf("got %v, want %s with %q", err, condition, text)
	}
}

func control(verb, name string, sends, body any) *amqp.Message {
	m := &amqp.Message{Properties: &amqp.MessageProperties{Subject: &verb}, ApplicationProperties: map[string]any{"jpmq_txn": name}, Value: body}
	if sends != nil {
		m.ApplicationProperties["jpmq_sends"] = sends
	}
	return m
}

// staged returns a send of the transaction named t.
func staged(body string) *amqp.Message {
	return &amqp.Message{DeliveryAnnotations: amqp.Annotations{"x-opt-jpmq-txn": "t"}, Value: body}
}

func TestNamedTransactionCommitsSendsAndDeliveriesAsOne(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 3), job("b", 2), job("c", 1))
	c := r.client()
	txn, invoices, orders := c.sender("$txn"), c.sender("plain"), c.receiver("jobs", nil)
	for i, tags := range []func(tag []byte) any{
		func(tag []byte) any { return []any{tag} },
		func(tag []byte) any { return [][]byte{tag} },
	} {
		order := c.receive(orders)
		check(t, c.send(txn, control("begin", "t", nil, "anything")))
		check(t, c.send(invoices, staged("invoice")))
		want(t, "invoices before the commit", len(r.waiting("plain")), i)
		check(t, c.send(txn, control("commit", "t", 1, tags(order.DeliveryTag))))
		want(t, "invoices after the commit", len(r.waiting("plain")), i+1)

		check(t, c.send(txn, control("begin", "t", nil, nil)))
		wantCondition(t, c.send(txn, control("commit", "t", nil, tags(order.DeliveryTag))), rolledBack, "does not hold")
		check(t, orders.ReleaseMessage(c.ctx, order)) // only frees the credit
	}
	for _, none := range []any{nil, amqp.Null{}, []any{}, ""} {
		check(t, c.send(txn, control("begin", "t", nil, nil)))
		check(t, c.send(txn, control("commit", "t", nil, none)))
	}
	r.crash()
	r.wantWaiting("jobs", "c")
	r.wantWaiting("plain", "invoice invoice")
}

func TestFailedNamedTransactionLeavesDeliveriesWithTheClient(t *testing.T) {
	r := start(t)
	r.put("jobs", job("a", 1))
	c := r.client()
	txn, plain, jobs, orders := c.sender("$txn"), c.sender("plain"), c.sender("jobs"), c.receiver("jobs", nil)
	order := c.receive(orders)
	tags := []any{order.DeliveryTag}
	for reason, finish := range map[string]func() error{
		"says 0":        func() error { return c.send(txn, control("commit", "t", nil, tags)) },
		"says 2":        func() error { return c.send(txn, control("commit", "t", 2, tags)) },
		"an integer":    func() error { return c.send(txn, control("commit", "t", "1", tags)) },
		"does not hold": func() error { return c.send(txn, control("commit", "t", 1, []any{order.DeliveryTag, []byte("x")})) },
		"each a binary": func() error { return c.send(txn, control("commit", "t", 1, []any{"tag"})) },
		"list or array": func() error { return c.send(txn, control("commit", "t", 1, order.DeliveryTag)) },
		"rank": func() error {
			wantCondition(t, c.send(jobs, staged(`{"name": "n"}`)), invalidField, "rank")
			return c.send(txn, control("commit", "t", 2, tags))
		},
		"": func() error { return c.send(txn, control("rollback", "t", nil, tags)) },
	} {
		check(t, c.send(txn, control("begin", "t", nil, nil)))
		check(t, c.send(plain, staged("invoice")))
		if reason == "" {
			check(t, finish())
		} else {
			wantCondition(t, finish(), rolledBack, reason)
		}
		wantCondition(t, c.send(plain, staged("late")), invalidField, "open")
		r.wantWaiting("plain", "")
		r.wantWaiting("jobs", "")
	}
	check(t, orders.ReleaseMessage(c.ctx, order))
	again := c.receive(orders)
	if string(again.DeliveryTag) == string(order.DeliveryTag) {
		t.Error("a delivery tag was used twice")
	}
}

func TestTransactionNamesArePrivateAndEndWithTheirLink(t *testing.T) {
	r := start(t)
	c, other := r.client(), r.client()
	txn, plain := c.sender("$txn"), c.sender("plain")
	check(t, c.send(txn, control("begin", "t", nil, nil)))
	check(t, c.send(plain, staged("dropped")))
	wantCondition(t, c.send(txn, control("begin", "t", nil, nil)), invalidField, "open already")
	wantCondition(t, c.send(txn, control("end", "t", nil, nil)), invalidField, "begin, hold, commit or rollback")
	wantCondition(t, c.send(txn, control("begin", "", nil, nil)), invalidField, "jpmq_txn")
	wantCondition(t, other.send(other.sender("$txn"), control("commit", "t", 1, nil)), invalidField, "open")
	wantCondition(t, other.send(other.sender("plain"), staged("m")), invalidField, "open")
	check(t, txn.Close(c.ctx))
	wantCondition(t, c.send(c.sender("$txn"), control("commit", "t", 1, nil)), invalidField, "open")
	r.wantWaiting("plain", "")
}

func TestRequestAndReply(t *testing.T) {
	r := start(t)
	asker, service := r.client(), r.client()
	replies := asker.receiver("", &amqp.ReceiverOptions{DynamicAddress: true})
	check(t, asker.send(asker.sender("plain"), &amqp.Message{
		Properties: &amqp.MessageProperties{ReplyTo: new(replies.Address()), MessageID: "q1"}, Value: "ping",
	}))
	request := service.receive(service.receiver("plain", &amqp.ReceiverOptions{Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("JMSType IS NULL")}}))
	check(t, service.send(service.sender(""), &amqp.Message{
		Properties: &amqp.MessageProperties{To: request.Properties.ReplyTo, CorrelationID: request.Properties.MessageID}, Value: "pong",
	}))
	reply := asker.receive(replies)
	want(t, "reply", []any{reply.Properties.CorrelationID, reply.Value}, []any{"q1", "pong"})
}

func TestCompetingConsumersGetEachMessageOnce(t *testing.T) {
	const producers, each = 8, 50
	r := start(t)
	var workers sync.WaitGroup
	got := make(chan string, 2*producers*each)
	stop, cancel := context.WithCancel(context.Background())
	defer workers.Wait()
	defer cancel()
	for _, address := range []string{"jobs", "jobs?of=rank ASC", "jobs?sp=rank > 20", "jobs.small"} {
		c := r.client()
		l := c.receiver(address, &amqp.ReceiverOptions{Credit: 5})
		workers.Go(func() {
			for i := 0; ; i++ {
				m, err := l.Receive(stop, nil)
				if err == nil && i%3 == 0 {
					err = l.ReleaseMessage(c.ctx, m)
				} else if err == nil {
					err = l.AcceptMessage(c.ctx, m)
					got <- m.Value.(string)
				}
				if err != nil {
					if stop.Err() == nil {
						t.Error(err)
					}
					return
				}
			}
		})
	}
	for p := range producers {
		c := r.client()
		l := c.sender("jobs")
		workers.Go(func() {
			for i := range each {
				if err := c.send(l, &amqp.Message{Value: fmt.Sprintf(`{"name": "p%d", "rank": %d}`, p, i)}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	eventually(t, "every message has come", func() bool { return len(got) >= producers*each })
	seen := map[string]bool{}
	for range len(got) {
		m := <-got
		want(t, m+" came before", seen[m], false)
		seen[m] = true
	}
}
