package server_test

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"
)

func TestParams(t *testing.T) {
	r := start(t)
	r.define("DEFINE VIEW near-me; FROM jobs; OF ABS(rank - $x) ASC; END;")
	c := r.client()
	sender := c.sender("jobs")
	for rank, name := range []string{"a", "b", "c", "d&e=f", "x' OR name <> '"} {
		check(t, c.send(sender, &amqp.Message{Value: map[string]any{"name": name, "rank": rank}}))
	}
	attach := func(address string, params any) (*amqp.Receiver, error) {
		options := &amqp.ReceiverOptions{Credit: 1}
		if params != nil {
			options.Properties = map[string]any{"jpmq:params": params}
		}
		return c.session.NewReceiver(c.ctx, address, options)
	}
	for _, link := range []struct {
		address string
		params  any
		want    string
	}{
		{"jobs?of=ABS(rank - $x) ASC&$x=0.9", nil, "b"},
		{"near-me?$x=-7", nil, "a"},
		{"jobs?sp=name = $n&$n='d&e=f'", nil, "d&e=f"},
		{"near-me?sp=rank < $below&$x=9", map[string]any{"below": int8(4)}, "c"},
		{"jobs?sp=name = $n", map[amqp.Symbol]any{"$n": "x' OR name <> '"}, "x' OR name <> '"},
	} {
		receiver, err := attach(link.address, link.params)
		check(t, err)
		m := c.receive(receiver)
		want(t, link.address, m.Value.(map[string]any)["name"], link.want)
		check(t, receiver.AcceptMessage(c.ctx, m))
		check(t, receiver.Close(c.ctx))
	}

	for _, link := range []struct {
		address string
		params  any
		want    string
	}{
		{"near-me", nil, `"$x" has no value`},
		{"near-me?$x=1&$y=2", nil, `"$y" is given, but no SP or OF uses it`},
		{"near-me?$x='far'", nil, `the value of "$x"`},
		{"near-me?$x=1 %2B 1", nil, "not one literal"},
		{"near-me?$x=1&$x=1", nil, "given twice"},
		{"near-me?$x=1", map[string]any{"x": 1}, "given twice"},
		{"near-me", map[string]any{"x": []any{1}}, "is an AMQP list"},
		{"near-me", "x=1", "must be a map"},
		{"events?sp=@enqueued < NOW()", nil, "can read NOW()"},
	} {
		_, err := attach(link.address, link.params)
		t.Run(fmt.Sprint(link.address, link.params), func(t *testing.T) { wantCondition(t, err, amqp.ErrCondInvalidField, link.want) })
	}
	_, err := c.session.NewSender(c.ctx, "jobs?$x=1", nil)
	wantCondition(t, err, amqp.ErrCondInvalidField, "is for receivers")
}
