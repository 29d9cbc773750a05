package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/table"
)

type consumersCmd struct {
	Queue        nonBlank `arg:"" optional:"" help:"Only the consumers of this queue, topic or view."`
	Connections  bool     `xor:"list" help:"List the connections instead, those of producers too."`
	Transactions bool     `xor:"list" help:"List the open transactions instead, with what each holds."`
	jsonFlag
	apiFlags
}

func (*consumersCmd) Help() string {
	return `A consumer with no credit is asking for nothing, so messages may wait though it is attached.

Examples:

  jpmq consumers orders
  jpmq consumers --connections
  jpmq consumers --transactions`
}

func (c *consumersCmd) Validate() error {
	if c.Connections && c.Queue != "" {
		return errors.New("--connections lists those of the whole broker, and takes no queue")
	}
	if c.Transactions && c.Queue != "" {
		return errors.New("--transactions lists those of the whole broker, and takes no queue")
	}
	return nil
}

func (c *consumersCmd) Run() error {
	if c.Connections {
		return list(&c.apiFlags, c.jsonFlag, "connections", nil, connectionTable)
	}
	if c.Transactions {
		return list(&c.apiFlags, c.jsonFlag, "transactions", nil, transactionTable)
	}
	return list(&c.apiFlags, c.jsonFlag, "consumers", parameters("queue", string(c.Queue)), consumerTable)
}

func consumerTable(consumers []admin.Consumer) string {
	type row = admin.Consumer
	return table.Format(consumers, []table.Column[row]{
		{Title: "QUEUE", Cell: func(k row) string { return k.Queue }},
		{Title: "VIEW", Optional: true, Cell: func(k row) string { return k.View }},
		{Title: "SUBSCRIPTION", Optional: true, Cell: func(k row) string { return k.Subscription }},
		{Title: "CONNECTION", Right: true, Cell: func(k row) string { return strconv.Itoa(k.Connection) }},
		{Title: "REMOTE", Cell: func(k row) string { return k.Remote }},
		{Title: "USER", Optional: true, Cell: func(k row) string { return k.User }},
		{Title: "MODE", Cell: consumerMode},
		{Title: "CREDIT", Right: true, Cell: func(k row) string { return strconv.FormatInt(k.Credit, 10) }},
		{Title: "UNSETTLED", Right: true, Cell: func(k row) string { return strconv.Itoa(k.Unsettled) }},
		{Title: "GROUPS", Optional: true, Right: true, Cell: func(k row) string { return choose(k.Groups > 0, strconv.Itoa(k.Groups), "") }},
		{Title: "HELD SINCE", Optional: true, Cell: func(k row) string { return heldSince(k.Holdings) }},
		{Title: "HOLDS", Optional: true, Cell: func(k row) string { return heldIDs(k.Holdings) }},
		{Title: "TYPE", Optional: true, Cell: func(k row) string { return k.Type }},
		{Title: "SP", Cell: func(k row) string { return k.SP }},
		{Title: "SELECTOR", Optional: true, Cell: func(k row) string { return k.Selector }},
		{Title: "OF", Cell: func(k row) string { return k.OF }},
	}...)
}

func connectionTable(connections []admin.Connection) string {
	type row = admin.Connection
	return table.Format(connections, []table.Column[row]{
		{Title: "CONNECTION", Right: true, Cell: func(c row) string { return strconv.Itoa(c.ID) }},
		{Title: "REMOTE", Cell: func(c row) string { return c.Remote }},
		{Title: "USER", Optional: true, Cell: func(c row) string { return c.User }},
		{Title: "OPENED", Cell: func(c row) string { return c.Opened.Local().Format(time.DateTime) }},
		{Title: "CONSUMERS", Right: true, Cell: func(c row) string { return strconv.Itoa(c.Consumers) }},
		{Title: "PRODUCERS", Right: true, Cell: func(c row) string { return strconv.Itoa(c.Producers) }},
		{Title: "CONTAINER", Cell: func(c row) string { return c.Container }},
	}...)
}

// transactionTable has a row for each queue of each transaction.
func transactionTable(transactions []admin.Transaction) string {
	type row struct {
		admin.Transaction
		admin.Share
	}
	var rows []row
	for _, t := range transactions {
		for _, share := range t.Queues {
			rows = append(rows, row{t, share})
		}
	}
	return table.Format(rows, []table.Column[row]{
		{Title: "TRANSACTION", Right: true, Cell: func(t row) string { return t.ID }},
		{Title: "NAME", Optional: true, Cell: func(t row) string { return t.Name }},
		{Title: "CONNECTION", Right: true, Cell: func(t row) string { return strconv.Itoa(t.Connection) }},
		{Title: "USER", Optional: true, Cell: func(t row) string { return t.User }},
		{Title: "SINCE", Cell: func(t row) string { return t.Since.Local().Format(time.DateTime) }},
		{Title: "QUEUE", Cell: func(t row) string { return t.Queue }},
		{Title: "VIEW", Optional: true, Cell: func(t row) string { return t.View }},
		{Title: "SUBSCRIPTION", Optional: true, Cell: func(t row) string { return t.Subscription }},
		{Title: "SENDS", Right: true, Cell: func(t row) string { return strconv.Itoa(t.Sends) }},
		{Title: "HOLDS", Optional: true, Cell: func(t row) string { return heldIDs(t.Holdings) }},
	}...)
}

func consumerMode(k admin.Consumer) string {
	switch {
	case k.Browsing:
		return "browse"
	case k.StandsBy:
		return "standby"
	}
	return "take"
}

func heldSince(h admin.Holdings) string {
	if len(h.Held) == 0 {
		return ""
	}
	return h.Held[0].Since.Local().Format(time.DateTime)
}

// heldIDs names the first few messages, and counts the rest.
func heldIDs(h admin.Holdings) string {
	const named = 3
	var ids []string
	for _, m := range h.Held[:min(len(h.Held), named)] {
		ids = append(ids, m.ID)
	}
	text := strings.Join(ids, ", ")
	if more := h.Holding - len(ids); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
