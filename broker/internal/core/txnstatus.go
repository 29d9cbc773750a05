package core

import (
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/status"
)

// A txnListing is what an operator sees of a transaction.
type txnListing struct {
	id    uint64 // 0 while the transaction is empty
	since int64
	tally status.TxnTally
}

// list shows the transaction to operators if it was empty, and returns its tally.
func (t *Txn) list() status.TxnTally {
	if c := t.conn.core; t.listing.id == 0 {
		c.lastTxn++
		t.listing = txnListing{id: c.lastTxn, since: c.now, tally: status.TxnTally{}}
		c.openTxns[t] = struct{}{}
	}
	return t.listing.tally
}

// unlist takes the lock.
func (t *Txn) unlist() {
	if t.listing.id == 0 {
		return
	}
	c := t.conn.core
	c.lock()
	defer c.unlock()
	delete(c.openTxns, t)
	t.listing = txnListing{}
}

// Transactions describes the open ones, as [status.ShowTxns] does.
func (c *Core) Transactions(by *access.Client) []status.Txn {
	c.lock()
	open := slices.Collect(maps.Keys(c.openTxns))
	c.unlock()

	var all []status.Txn
	inSlices(c, open, func(*Txn) int { return status.ListedHolds }, func(slice []*Txn) {
		for _, t := range slice {
			l := &t.listing
			all = append(all, status.Txn{ID: l.id, Name: t.Name, Client: t.conn.client, Since: l.since, Shares: l.tally.Shares()})
		}
	})
	return status.ShowTxns(all, by)
}
