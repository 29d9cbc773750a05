package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/typesys/source"
)

type dropCmd struct {
	Name         nonBlank `arg:"" optional:"" help:"The queue, topic or view."`
	Type         nonBlank `placeholder:"TYPE" help:"Drop this message type instead."`
	Defaults     nonBlank `placeholder:"PATTERN" help:"Drop the DEFAULTS of this pattern instead."`
	Subscription nonBlank `placeholder:"ID" help:"Drop only this subscription of the topic."`
	Discard      bool     `help:"Delete its messages too."`
	Detach       bool     `help:"Detach its producers and consumers."`
	confirmFlags
	jsonFlag
	apiFlags
}

func (*dropCmd) Help() string {
	return `What holds messages is dropped only with --discard, and what has links only with --detach. It shows what would go and asks first, unless --yes is given.

Examples:

  jpmq drop orders --discard
  jpmq drop --type OrderMessage --yes
  jpmq drop --defaults 'tenant.#'`
}

func (c *dropCmd) Validate() error {
	given := slices.DeleteFunc([]nonBlank{c.Name, c.Type, c.Defaults}, func(v nonBlank) bool { return v == "" })
	switch {
	case len(given) != 1:
		return errors.New("give either the name of a queue, topic or view, or --type TYPE, or --defaults PATTERN")
	case c.Name == "" && (c.Subscription != "" || c.Discard || c.Detach):
		return errors.New("--subscription, --discard and --detach do not apply to a type or to defaults")
	}
	return nil
}

func (c *dropCmd) Run() error {
	broker, err := c.client()
	if err != nil {
		return err
	}
	var dropped answer[admin.Dropped]
	if c.mustAsk() {
		dropped, err = c.askAndDrop(broker)
	} else {
		dropped, err = c.call(broker, c.DryRun, "")
	}
	if err != nil {
		return c.advise(broker, err)
	}
	return dropped.print(c.jsonFlag, func(d admin.Dropped) string { return c.summary(choose(c.DryRun, "would drop", "dropped"), d) })
}

// askAndDrop asks again whenever more would go than the user has agreed to.
func (c *dropCmd) askAndDrop(broker *admin.Client) (answer[admin.Dropped], error) {
	for {
		preview, err := c.call(broker, true, "")
		if err != nil {
			return preview, err
		}
		if err := confirm(broker, c.summary("would drop", preview.value)); err != nil {
			return preview, err
		}
		if preview.value.Plan == "" && c.Name != "" {
			return preview, errNoPlan
		}
		dropped, err := c.call(broker, false, preview.value.Plan)
		if !admin.IsStalePlan(err) {
			return dropped, err
		}
		notef("nothing was dropped: %v (--yes drops whatever is there)", err)
	}
}

func (c *dropCmd) call(broker *admin.Client, dryRun bool, plan string) (dropped answer[admin.Dropped], err error) {
	path := admin.Path("queues", string(c.Name))
	if c.Type != "" {
		path = admin.Path("types", string(c.Type))
	} else if c.Defaults != "" {
		path = admin.Path("defaults", string(c.Defaults))
	}
	query := parameters("subscription", string(c.Subscription), "plan", plan,
		"dry_run", choose(dryRun, "true", ""), "discard", choose(c.Discard, "true", ""), "detach", choose(c.Detach, "true", ""))
	err = broker.JSON(context.Background(), http.MethodDelete, path, query, nil, &dropped)
	return dropped, err
}

// advise adds the flags that would overcome a refusal, if any would.
func (c *dropCmd) advise(broker *admin.Client, err error) error {
	refused, ok := errors.AsType[*admin.Error](err)
	if !ok || c.Name == "" {
		return err
	}
	switch forced := (dropCmd{Name: c.Name, Subscription: c.Subscription, Discard: true, Detach: true}); {
	case refused.Code == "conflict":
		if d, stillRefused := forced.call(broker, true, ""); stillRefused == nil {
			flags := choose(d.value.Messages > 0, " --discard", "") + choose(d.value.Links > 0, " --detach", "")
			return fmt.Errorf("%w (give%s)", err, cmp.Or(flags, " it another try"))
		}
	case refused.Code == "not_found" && c.Subscription == "":
		// A type is not dropped unasked, or a script that ran twice would take a queue and then its namesake.
		var all []admin.Definition
		if broker.JSON(context.Background(), http.MethodGet, "/definitions", nil, nil, &all) == nil &&
			slices.ContainsFunc(all, func(d admin.Definition) bool { return d.Kind == "type" && d.Name == string(c.Name) }) {
			return fmt.Errorf("%s is a message type: put --type before it", source.Quote(string(c.Name)))
		}
	}
	return err
}

func (c *dropCmd) summary(did string, d admin.Dropped) string {
	text := fmt.Sprintf("%s %s %s%s", did, d.Kind, choose(c.Subscription == "", "", string(c.Subscription)+" of "), source.Quote(d.Name))
	if d.Messages > 0 {
		text += " and its " + plural(d.Messages, "message")
	}
	if d.Links > 0 {
		text += ", detaching " + plural(d.Links, "link")
	}
	return text + "\n"
}
