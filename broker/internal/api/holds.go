package api

import (
	"time"

	"github.com/jpmq/jpmq/broker/internal/status"
)

// A holderJSON says who has an unsettled message.
type holderJSON struct {
	Since      time.Time `json:"since"`
	Connection uint64    `json:"connection"`
	clientJSON
	Consumer    string `json:"consumer"`
	Transaction string `json:"transaction,omitempty"`
}

func describeHolder(h *status.Hold) *holderJSON {
	if h == nil {
		return nil
	}
	return &holderJSON{instant(h.Since), h.Client.ID, describeClient(h.Client), idText(h.Consumer), idText(h.Transaction)}
}

// holdingsJSON says what a consumer or a transaction has.
type holdingsJSON struct {
	Holding int        `json:"holding"`
	Held    []heldJSON `json:"held"`
}

type heldJSON struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since"`
}

func describeHoldings(count int, first []status.Hold) holdingsJSON {
	return holdingsJSON{count, mapped(first, func(h status.Hold) heldJSON { return heldJSON{idText(h.Message), instant(h.Since)} })}
}

type transactionJSON struct {
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	Connection uint64 `json:"connection"`
	clientJSON
	MayClose bool        `json:"may_close"`
	Since    time.Time   `json:"since"`
	Queues   []shareJSON `json:"queues"`
}

type shareJSON struct {
	Queue        string `json:"queue"`
	View         string `json:"view,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Sends        int    `json:"sends"`
	holdingsJSON
}

func (a *api) listTransactions(r *request) (any, error) {
	return mapped(a.Core.Transactions(r.by), func(t status.Txn) transactionJSON {
		return transactionJSON{idText(t.ID), t.Name, t.Client.ID, describeClient(t.Client), r.mayClose(t.Client), instant(t.Since), mapped(t.Shares, describeShare)}
	}), nil
}

func describeShare(s status.TxnShare) shareJSON {
	return shareJSON{s.Node, s.View, idText(s.Subscription), s.Sends, describeHoldings(s.Holding, s.Held)}
}
