package main

import (
	"strconv"
	"testing"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

func TestDisconnect(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "")
	o.holdOrder(nil)
	stuck := decoded[[]admin.Consumer](o.api("consumers", "--json"))[0]
	o.api("consumers").shows("HELD SINCE HOLDS", " "+stuck.Held[0].ID+" - -\n")
	o.api("consumers", "--transactions").exits(0, "no transactions")

	id := strconv.Itoa(stuck.Connection)
	o.api("disconnect", id, "--reason", "stuck").exits(0, "closed connection "+id)
	if got := o.status("orders").Unsettled; got != 0 {
		t.Errorf("%d messages are still unsettled", got)
	}
	o.api("disconnect", id).exits(1, "no open connection with the id "+id)
	o.api("disconnect", "orders").exits(2, "expected a whole number")
}

func TestTheTransactionTimeoutIsADuration(t *testing.T) {
	t.Parallel()
	shell{T: t}.run("", "serve", "--transaction-timeout", "30").exits(2, "such as 30s or 5m")
}
