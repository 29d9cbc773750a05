package oql

import (
	"testing"
	"time"

	"github.com/jpmq/jpmq/amqp/message"
)

func TestMatchesAndRoutes(t *testing.T) {
	b := message.Builder{Data: []byte(sampleOrder)}
	b.Properties[message.Subject] = "us.order.paid"
	env := envOf(b)
	checkValues(t, expr, env, `
		@topic                              => NULL
		@routing_key                        => 'us.order.paid'
		@topic MATCHES '#'                  => NULL
		tags MATCHES 'bulk.#'               => TRUE
		tags NOT MATCHES 'bulk.#'           => FALSE
		EXISTS matches IN tags: matches matches matches AND NOT matches = 'new' => TRUE`)
	env.Topic, env.RoutingKey = "orders", "eu.order.created"
	checkValues(t, expr, env, `
		@topic                                => 'orders'
		@routing_key MATCHES 'eu.*.created'   => TRUE
		@routing_key matches ('eu' || '.*')   => FALSE
		@routing_key NOT MATCHES '#.paid'     => TRUE`)

	for text, want := range map[string]bool{"@topic = 'a'": true, "@routing_key MATCHES '#'": true, "@subject = 'a'": false} {
		ix, _ := indexOf(t, nil, expr(text))
		if ix.ReadsRoute() != want || must(CompileFilter([]*Expr{expr(text)}, nil)).ReadsRoute() != want {
			t.Errorf("%s: ReadsRoute is not %v", text, want)
		}
	}
}

func TestArtemisNames(t *testing.T) {
	var b message.Builder
	b.Properties[message.MessageID] = "a-1"
	b.Properties[message.CreationTime] = time.UnixMilli(1000)
	b.Properties[message.AbsoluteExpiryTime] = time.UnixMilli(5000)
	env := envOf(b)
	env.Message.Header.Priority, env.Message.Header.Durable, env.Size = 200, true, 321
	checkValues(t, selector, env, `
		AMQPriority   => 9
		AMQDurable    => 'DURABLE'
		AMQTimestamp  => 1000
		AMQExpiration => 5000
		AMQSize       => 321
		AMQUserID     => 'ID:a-1'`)
	checkValues(t, selector, envOf(message.Builder{}), `
		AMQDurable    => 'NON_DURABLE'
		AMQTimestamp  => 0
		AMQExpiration => 0
		AMQUserID     => NULL`)
}
