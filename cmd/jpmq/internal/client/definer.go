package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

// reportDefinitions is the capability by which a sender asks what its definitions change.
const reportDefinitions codec.Symbol = "jpmq:report-definitions"

// A Report says what a text of definitions did, or would do. Each part is whole lines of text.
type Report struct{ Changes, Warnings string }

// A Definer sends texts of definitions, one at a time.
type Definer struct{ *Sender }

// Definer attaches a link that applies definitions, or in a dry run only judges them.
func (c *Conn) Definer(ctx context.Context, dryRun bool) (Definer, error) {
	to := Node{Address: "$define"}
	if dryRun {
		to.Address = "$dry-run"
	}
	s, err := c.sender(ctx, to, reportDefinitions)
	return Definer{s}, err
}

// Define waits for the broker's verdict. A refusal is a [Rejection].
func (d Definer) Define(ctx context.Context, text string) (Report, error) {
	payload, err := (&message.Builder{Value: text}).Append(nil)
	if err != nil {
		return Report{}, err
	}
	outcome := make(chan error, 1)
	d.Send(ctx, payload, outcome)
	err = <-outcome
	if r, ok := errors.AsType[reported](err); ok {
		return r.Report, nil
	}
	if errors.Is(err, ErrNotSent) || errors.Is(err, ErrInDoubt) {
		err = fmt.Errorf("%w: %w", err, d.Err())
	}
	return Report{}, err
}

// reported carries a Report through the channel of a send's outcome.
type reported struct{ Report }

func (reported) Error() string { return "the broker answered with a report on definitions" }

func reportedBy(state amqp.State) (r reported, ok bool) {
	changes, ok := state.Annotations.Get("x-opt-jpmq-changes")
	warnings, _ := state.Annotations.Get("x-opt-jpmq-warnings")
	r.Changes, _ = codec.Text(changes)
	r.Warnings, _ = codec.Text(warnings)
	return r, ok
}
