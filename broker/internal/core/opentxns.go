package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
)

// A TxnStatus describes an open transaction that has sent or settled something.
type TxnStatus struct {
	ID     uint64
	Name   string // if the client gave it one
	Client *access.Client
	Since  int64 // when it stopped being empty
	Shares []TxnShare
}

// A TxnShare is what a transaction has done at one address.
type TxnShare struct {
	Node, View   string
	Subscription uint64

	Sends, Holding int
	Held           []Hold // the first few
}

type shareKey struct {
	node, view   string
	subscription uint64
}

// A txnListing is what an operator sees of a transaction.
type txnListing struct {
	id     uint64 // 0 while the transaction is empty
	since  int64
	shares map[shareKey]*TxnShare
}

// share lists the transaction if it was empty, and returns its share in an address.
func (t *Txn) share(key shareKey) *TxnShare {
	c, l := t.conn.core, &t.listing
	if l.id == 0 {
		c.lastTxn++
		*l = txnListing{id: c.lastTxn, since: c.now, shares: map[shareKey]*TxnShare{}}
		c.openTxns[t] = struct{}{}
	}
	s := l.shares[key]
	if s == nil {
		s = &TxnShare{Node: key.node, View: key.view, Subscription: key.subscription}
		l.shares[key] = s
	}
	return s
}

func (t *Txn) listSend(s *Send) { t.share(shareKey{node: s.producer.node.name}).Sends++ }

func (k *Consumer) shareKey() shareKey {
	return shareKey{k.queue.node.name, k.viewName(), k.queue.subscriptionID()}
}

func (t *Txn) listPledge(d *Delivery) {
	s := t.share(d.consumer.shareKey())
	d.txn = t.listing.id
	d.use()
	s.Holding++
	if len(s.Held) < listedHolds {
		s.Held = append(s.Held, d.describeHold())
	}
}

func (t *Txn) unlistPledge(d *Delivery) {
	key := d.consumer.shareKey()
	s := t.share(key)
	s.Holding--
	s.Held = slices.DeleteFunc(slices.Clone(s.Held), func(h Hold) bool { return h.Message == d.ref.Seq })
	if s.Holding+s.Sends == 0 {
		delete(t.listing.shares, key)
	}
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

func (q *queue) subscriptionID() uint64 {
	if q.sub == nil {
		return 0
	}
	return q.id
}

// Transactions describes the open ones, oldest first, with their shares in the addresses
// that by may receive from. It leaves out those that have no such share.
func (c *Core) Transactions(by *access.Client) []TxnStatus {
	c.lock()
	open := slices.Collect(maps.Keys(c.openTxns))
	c.unlock()
	var all []TxnStatus
	inSlices(c, open, func(*Txn) int { return listedHolds }, func(slice []*Txn) {
		for _, t := range slice {
			all = append(all, t.status())
		}
	})
	for i := range all {
		shares := slices.DeleteFunc(all[i].Shares, func(s TxnShare) bool { return !by.MayInspect(cmp.Or(s.View, s.Node)) })
		slices.SortFunc(shares, func(a, b TxnShare) int {
			return cmp.Or(strings.Compare(a.Node, b.Node), strings.Compare(a.View, b.View), cmp.Compare(a.Subscription, b.Subscription))
		})
		all[i].Shares = shares
	}
	all = slices.DeleteFunc(all, func(t TxnStatus) bool { return len(t.Shares) == 0 })
	slices.SortFunc(all, func(a, b TxnStatus) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

func (t *Txn) status() TxnStatus {
	s := TxnStatus{ID: t.listing.id, Name: t.Name, Client: t.conn.client, Since: t.listing.since}
	for _, share := range t.listing.shares {
		s.Shares = append(s.Shares, *share) // Held grows or is replaced, so this part of it never changes
	}
	return s
}
