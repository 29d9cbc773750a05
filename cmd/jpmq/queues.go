package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/table"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/quantity"
)

type queuesCmd struct {
	Name nonBlank `arg:"" optional:"" help:"Show this queue, topic or view in full."`
	jsonFlag
	apiFlags
}

func (*queuesCmd) Help() string {
	return `Rates are per second, over the last 5 seconds. Totals count from the broker's start.

Examples:

  jpmq queues
  jpmq queues orders --json`
}

func (c *queuesCmd) Run() error {
	if c.Name == "" {
		return list(&c.apiFlags, c.jsonFlag, "queues", nil, queueTable)
	}
	broker, err := c.client()
	if err != nil {
		return err
	}
	var queue answer[admin.Queue]
	if err := broker.JSON(context.Background(), http.MethodGet, admin.Path("queues", string(c.Name)), nil, nil, &queue); err != nil {
		return err
	}
	return queue.print(c.jsonFlag, describeQueue)
}

func queueTable(queues []admin.Queue) string {
	type row = admin.Queue
	return table.Format(queues, slices.Concat([]table.Column[row]{
		{Title: "NAME", Cell: func(q row) string { return q.Name }},
		{Title: "KIND", Cell: func(q row) string { return q.Kind }},
	}, countColumns(func(q row) admin.Counts { return q.Counts }))...)
}

func subscriptionTable(subscriptions []admin.Subscription) string {
	type row = admin.Subscription
	return table.Format(subscriptions, slices.Concat([]table.Column[row]{
		{Title: "SUBSCRIPTION", Cell: func(s row) string { return s.ID }},
		{Title: "NAME", Cell: func(s row) string { return s.Name }},
		{Title: "CONTAINER", Optional: true, Cell: func(s row) string { return s.Container }},
		{Title: "KIND", Cell: func(s row) string { return choose(s.Durable, "durable", "plain") + choose(s.Shared, ",shared", "") }},
	}, countColumns(func(s row) admin.Counts { return s.Counts }), []table.Column[row]{
		{Title: "SP", Optional: true, Cell: func(s row) string { return s.SP }},
		{Title: "SELECTOR", Optional: true, Cell: func(s row) string { return s.Selector }},
	})...)
}

// countColumns leaves out the counts that are 0 in a healthy broker, if they are.
func countColumns[R any](counts func(R) admin.Counts) []table.Column[R] {
	always := func(title string, cell func(admin.Counts) string) table.Column[R] {
		return table.Column[R]{Title: title, Right: true, Cell: func(r R) string { return cell(counts(r)) }}
	}
	unlessHidden := func(title string, cell func(admin.Counts) string) table.Column[R] {
		return always(title, func(c admin.Counts) string { return choose(c.Hidden, "", cell(c)) })
	}
	ifAny := func(title string, count func(admin.Counts) int) table.Column[R] {
		column := always(title, func(c admin.Counts) string { return choose(count(c) > 0, strconv.Itoa(count(c)), "") })
		column.Optional = true
		return column
	}
	return []table.Column[R]{
		unlessHidden("WAITING", func(c admin.Counts) string { return strconv.Itoa(c.Waiting) }),
		unlessHidden("UNSETTLED", func(c admin.Counts) string { return strconv.Itoa(c.Unsettled) }),
		ifAny("SCHEDULED", func(c admin.Counts) int { return c.Scheduled }),
		ifAny("DAMAGED", func(c admin.Counts) int { return c.Damaged }),
		unlessHidden("SIZE", func(c admin.Counts) string { return roughSize(c.Bytes) }),
		always("OLDEST", oldestAge),
		always("CONSUMERS", func(c admin.Counts) string { return strconv.Itoa(c.Consumers) }),
		unlessHidden("IN/S", func(c admin.Counts) string { return roughRate(c.Rates.Enqueued) }),
		unlessHidden("ACKED/S", func(c admin.Counts) string { return roughRate(c.Rates.Acknowledged) }),
		ifAny("REJECTED", func(c admin.Counts) int { return int(c.Totals.Rejected) }),
		ifAny("DEAD", func(c admin.Counts) int { return int(c.Totals.DeadLettered) }),
	}
}

func describeQueue(q admin.Queue) string {
	var b strings.Builder
	fact := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&b, "%-17s%s\n", label+":", value)
		}
	}
	fact("Name", q.Name)
	fact("Kind", q.Kind+choose(q.Temporary, ", temporary", choose(q.Durable, ", durable", ", in memory")))
	fact("From", q.From)
	fact("Types", cmp.Or(strings.Join(q.Types, ", "), "any message"))
	if q.Hidden {
		fact("Messages", "not shown: the figures are those of its queue, which you have no right to")
		return b.String() + "\n" + q.Definition
	}
	fact("Messages", fmt.Sprintf("%d (%d waiting, %d unsettled, %d scheduled%s)",
		q.Messages, q.Waiting, q.Unsettled, q.Scheduled, choose(q.Damaged > 0, fmt.Sprintf(", %d damaged", q.Damaged), "")))
	fact("Size", roughSize(q.Bytes))
	fact("Oldest", oldestAge(q.Counts))
	fact("Links", plural(q.Consumers, "consumer")+", "+plural(q.Producers, "producer"))
	for _, f := range q.FedBy {
		topic := choose(f.Pattern, grammar.SpellText(f.Topic), grammar.Spell(f.Topic))
		fact("Fed by", topic+choose(f.Where == "", "", " WHERE "+f.Where))
	}
	fact("Feeds", strings.Join(q.Feeds, ", "))
	fact("Dead letters to", q.DeadLetter)
	fact("Dead letters of", strings.Join(q.DeadLetterOf, ", "))
	b.WriteString("\n" + eventTable(q.Totals, q.Rates))
	if len(q.Subscriptions) > 0 {
		b.WriteString("\n" + subscriptionTable(q.Subscriptions))
	}
	if len(q.Options) > 0 {
		b.WriteString("\n" + optionTable(q.Options))
	}
	if q.Definition != "" {
		b.WriteString("\n" + q.Definition)
	}
	return b.String()
}

func optionTable(options []admin.Option) string {
	type row = admin.Option
	return table.Format(options, []table.Column[row]{
		{Title: "OPTION", Cell: func(o row) string { return o.Name }},
		{Title: "VALUE", Cell: func(o row) string { return o.Value }},
		{Title: "FROM", Cell: func(o row) string {
			return choose(o.Defaults == "", "its own SET", "DEFAULTS "+grammar.SpellText(o.Defaults))
		}},
		{Title: "NO EFFECT, SINCE IT", Optional: true, Cell: func(o row) string { return o.Unused }},
	}...)
}

func eventTable(totals, rates admin.Events) string {
	type row struct {
		event       string
		total, rate float64
	}
	return table.Format([]row{
		{"enqueued", totals.Enqueued, rates.Enqueued},
		{"delivered", totals.Delivered, rates.Delivered},
		{"acknowledged", totals.Acknowledged, rates.Acknowledged},
		{"rejected", totals.Rejected, rates.Rejected},
		{"dead-lettered", totals.DeadLettered, rates.DeadLettered},
		{"expired", totals.Expired, rates.Expired},
	}, []table.Column[row]{
		{Title: "EVENT", Cell: func(r row) string { return r.event }},
		{Title: "TOTAL", Right: true, Cell: func(r row) string { return strconv.FormatFloat(r.total, 'f', 0, 64) }},
		{Title: "PER SECOND", Right: true, Cell: func(r row) string { return roughRate(r.rate) }},
	}...)
}

func roughRate(perSecond float64) string {
	if perSecond >= 10 {
		perSecond = math.Round(perSecond)
	}
	return strconv.FormatFloat(math.Round(perSecond*10)/10, 'f', -1, 64)
}

func roughSize(bytes int64) string {
	for _, unit := range quantity.Bytes.Units {
		if bytes >= unit.Size && strings.HasSuffix(unit.Name, "iB") {
			return fmt.Sprintf("%.1f%s", float64(bytes)/float64(unit.Size), unit.Name)
		}
	}
	return fmt.Sprint(bytes, "B")
}

// oldestAge gives the two largest units of the age, or "" if there is no message.
func oldestAge(c admin.Counts) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(c.OldestAgeSeconds); {
	case c.Messages == 0:
		return ""
	case s >= day:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	case s >= hour:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	case s >= minute:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	default:
		return fmt.Sprintf("%ds", s)
	}
}
