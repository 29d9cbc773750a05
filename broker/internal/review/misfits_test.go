package review

import (
	"errors"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

type queueName string

func (q queueName) String() string { return "queue " + string(q) }

func TestMisfitsAreCountedOnceAndTheOldestShown(t *testing.T) {
	all, why := Misfits{}, Cause{Narrowed: &rules.Type{Name: "Order"}}
	for _, seq := range []uint64{9, 3, 7, 3, 1, 8, 2, 9, 5} {
		all.Add(why, Misfit{Node: "q", Queue: queueName("q"), Seq: seq, Reason: errors.New("bad")})
	}
	const want = "7 stored messages would not fit. The first: message 1 of queue q: bad; message 2 of queue q: bad; " +
		"message 3 of queue q: bad; message 5 of queue q: bad; message 7 of queue q: bad"
	if got := all[why].describe(&access.Client{}, &rules.Rules{}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
