package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/typesys/source"
)

// selectionFlags is what purge and move share.
type selectionFlags struct {
	Queue        nonBlank      `arg:"" help:"The queue or view, or the topic of --subscription."`
	Subscription nonBlank      `placeholder:"ID" help:"A subscription of the topic, by the id that jpmq queues TOPIC shows."`
	Type         nonBlank      `placeholder:"TYPE" help:"Only messages of this type."`
	SP           nonBlank      `name:"sp" placeholder:"EXPR" help:"Selection predicate: only messages for which it is true."`
	IDs          []nonBlank    `name:"id" sep:"none" placeholder:"ID" help:"Only the message with this id in the queue. Repeatable."`
	Count        positiveCount `short:"n" placeholder:"N" help:"At most this many messages, the first in order."`
	OF           nonBlank      `name:"of" placeholder:"EXPR" help:"Ordering function for --count: highest first, unless ASC follows."`
	paramFlag
	confirmFlags
	jsonFlag
	apiFlags
}

func (f *selectionFlags) Validate() error {
	if f.OF != "" && f.Count == 0 {
		return errors.New("--of only says which messages --count takes; without --count, all that match would go")
	}
	return nil
}

// An action is what to do with the selected messages.
type action struct {
	verb, past string // verb is also the API's name for it
	to         string // a queue, if it has one
	whither    string // the end of the sentence that tells of it
}

func (f *selectionFlags) apply(a action) error {
	broker, err := f.client()
	if err != nil {
		return err
	}
	selection := admin.Selection{Type: string(f.Type), SP: string(f.SP), OF: string(f.OF), Limit: int(f.Count), DryRun: true}
	for _, id := range f.IDs {
		selection.IDs = append(selection.IDs, string(id))
	}
	var tally answer[admin.Tally]
	call := func(selection admin.Selection) error {
		tally = answer[admin.Tally]{}
		query := parameters("subscription", string(f.Subscription), "to", a.to)
		if selection.Plan == "" {
			query = f.inQuery(query)
		}
		return broker.JSON(context.Background(), http.MethodPost, admin.Path("queues", string(f.Queue), a.verb), query, selection, &tally)
	}

	if err := call(selection); err != nil {
		return err
	}
	// With nothing to do there is nothing to ask, but a script must learn at once that it needs --yes.
	ask := f.mustAsk() && (tally.value.Done > 0 || !isTerminal(os.Stdin))
	if ask {
		if err := confirm(broker, refusals(tally.value)+f.summary("would "+a.verb, a, tally.value)); err != nil {
			return err
		}
	}
	// Even under --yes the work goes by a plan, since only a plan shows its progress and can be stopped.
	var stopped error
	switch plan := tally.value.Plan; {
	case f.DryRun || !f.Yes && !ask:
	case plan != "":
		stopped, err = followPlan(broker, plan, a.past, func() error { return call(admin.Selection{Plan: plan}) })
	case ask:
		err = errNoPlan
	default: // a broker from before plans
		selection.DryRun = false
		err = call(selection)
	}
	if err != nil {
		return err
	}

	did := a.past
	if f.DryRun {
		did = "would " + a.verb
	}
	if tally.value.Refused > 0 && !f.JSON {
		notef("%s", strings.TrimSuffix(refusals(tally.value), "\n"))
	}
	err = tally.print(f.jsonFlag, func(t admin.Tally) string { return f.summary(did, a, t) })
	switch {
	case err != nil:
		return err
	case tally.value.Cancelled > 0 && stopped != nil:
		return stopped
	case tally.value.Cancelled > 0 || tally.value.Refused > 0:
		return errReported
	}
	return nil
}

func (f *selectionFlags) summary(did string, a action, t admin.Tally) string {
	from := source.Quote(string(f.Queue))
	if f.Subscription != "" {
		from = "subscription " + string(f.Subscription) + " of " + from
	}
	text := fmt.Sprintf("%s %s from %s%s", did, plural(t.Done, "message"), from, a.whither)
	if t.Replaced > 0 {
		text += fmt.Sprintf(", replacing %s under last_value_by", plural(t.Replaced, "message"))
	}
	if t.Cancelled > 0 {
		text += fmt.Sprintf("; stopped with %d left in place", t.Cancelled)
	}
	if t.Skipped > 0 {
		text += fmt.Sprintf("; %d skipped (held by a consumer, or gone)", t.Skipped)
	}
	if unmatched := len(slices.Compact(slices.Sorted(slices.Values(f.IDs)))) - t.Matched; unmatched > 0 && f.Count == 0 {
		text += fmt.Sprintf("; %s matched no message", plural(unmatched, "id"))
	}
	if t.Refused > 0 {
		text += fmt.Sprintf("; %d refused and left in place", t.Refused)
	}
	return text + "\n"
}

func refusals(t admin.Tally) string {
	var b strings.Builder
	for _, r := range t.Refusals {
		fmt.Fprintf(&b, "message %s: refused: %s\n", r.ID, r.Reason)
	}
	if more := t.Refused - len(t.Refusals); more > 0 {
		fmt.Fprintf(&b, "and %d more refused\n", more)
	}
	return b.String()
}
