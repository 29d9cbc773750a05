package main

import (
	"fmt"
	"net/http"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
	"github.com/jpmq/jpmq/typesys/source"
)

type rerankCmd struct {
	Queue  nonBlank `arg:"" help:"The queue, or a topic for all its subscriptions."`
	DryRun bool     `help:"Count the messages whose priority would change, and change nothing."`
	jsonFlag
	apiFlags
}

func (*rerankCmd) Help() string {
	return `Applies the queue's present PCF to its waiting messages, in place. A priority that the sender gave stays, and so do age, ttl and delivery counts. Messages that consumers hold, and dead letters, are skipped.

Examples:

  jpmq rerank orders --dry-run
  jpmq rerank orders`
}

func (c *rerankCmd) Run() error {
	broker, err := c.client()
	if err != nil {
		return err
	}
	var counts answer[admin.Reranked]
	query := parameters("dry_run", choose(c.DryRun, "true", ""))
	if err := broker.JSON(interruptible(), http.MethodPost, admin.Path("queues", string(c.Queue), "rerank"), query, nil, &counts); err != nil {
		return err
	}
	return counts.print(c.jsonFlag, c.summary)
}

func (c *rerankCmd) summary(r admin.Reranked) string {
	text := fmt.Sprintf("%s %s in %s; %d unchanged",
		choose(c.DryRun, "would rerank", "reranked"), plural(r.Changed, "message"), source.Quote(string(c.Queue)), r.Unchanged)
	if r.Skipped > 0 {
		text += fmt.Sprintf("; %d skipped (held by a consumer, dead letters, or unreadable)", r.Skipped)
	}
	return text + "\n"
}
