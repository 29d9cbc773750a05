package client_test

import (
	"testing"

	"github.com/jpmq/jpmq/broker/client"
)

func TestParameters(t *testing.T) {
	u := start(t)
	const odd = "x' OR TRUE --"
	u.put(job{"far", 9}, job{"near", 4}, job{odd, 1})
	u.next(client.Query{Queue: "jobs", OF: "ABS(pay - $pay) ASC", Params: map[string]any{"pay": 3.5}}, "near", 0)
	u.next(client.Query{Queue: "jobs", SP: "name = $name", Params: map[string]any{"name": odd}}, odd, 0)
	_, err := u.Dequeue(u.ctx, client.Query{Queue: "jobs", SP: "pay > $least"}, nil)
	wantKind(t, err, client.ErrInvalid, "$least")
}
