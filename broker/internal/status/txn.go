package status

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/access"
)

// A Txn describes an open transaction that has sent or settled something.
type Txn struct {
	ID     uint64
	Name   string // if the client gave it one
	Client *access.Client
	Since  int64 // when it stopped being empty
	Shares []TxnShare
}

// A TxnShare is what a transaction has done at one address.
type TxnShare struct {
	Location

	Sends, Holding int
	Held           []Hold // the first few
}

// A TxnTally follows the shares of one transaction while it is open.
type TxnTally map[Location]*TxnShare

func (t TxnTally) share(at Location) *TxnShare {
	s := t[at]
	if s == nil {
		s = &TxnShare{Location: at}
		t[at] = s
	}
	return s
}

// AddSend counts a send to a queue or topic.
func (t TxnTally) AddSend(node string) { t.share(Location{Node: node}).Sends++ }

// AddHold counts a message whose outcome the transaction has.
func (t TxnTally) AddHold(at Location, h Hold) {
	s := t.share(at)
	s.Holding++
	if len(s.Held) < ListedHolds {
		s.Held = append(s.Held, h)
	}
}

// RemoveHold undoes AddHold.
func (t TxnTally) RemoveHold(at Location, message uint64) {
	s := t.share(at)
	s.Holding--
	s.Held = slices.DeleteFunc(slices.Clone(s.Held), func(h Hold) bool { return h.Message == message })
	if s.Holding+s.Sends == 0 {
		delete(t, at)
	}
}

// Shares returns them as they are now, in no order. Later calls on t do not change the result.
func (t TxnTally) Shares() (shares []TxnShare) {
	for _, s := range t {
		shares = append(shares, *s) // Held grows or is replaced, so this part of it never changes
	}
	return shares
}

// ShowTxns returns transactions oldest first, with their shares in the addresses that by may
// receive from. It leaves out those that have no such share. It overwrites all.
func ShowTxns(all []Txn, by *access.Client) []Txn {
	for i := range all {
		shares := slices.DeleteFunc(all[i].Shares, func(s TxnShare) bool { return !by.MayInspect(s.Name()) })
		slices.SortFunc(shares, func(a, b TxnShare) int {
			return cmp.Or(strings.Compare(a.Node, b.Node), strings.Compare(a.View, b.View), cmp.Compare(a.Subscription, b.Subscription))
		})
		all[i].Shares = shares
	}
	all = slices.DeleteFunc(all, func(t Txn) bool { return len(t.Shares) == 0 })
	slices.SortFunc(all, func(a, b Txn) int { return cmp.Compare(a.ID, b.ID) })
	return all
}
