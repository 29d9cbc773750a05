package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
)

// A sendReport tells the user what became of each piece of input, in input order.
type sendReport struct {
	queue    string
	started  time.Time
	progress *progress

	accepted, rejected, malformed, inDoubt int
	repeats, unsubscribed                  int // among the accepted
	last, firstInDoubt                     attempt
}

func newSendReport(queue string) *sendReport {
	return &sendReport{queue: queue, started: time.Now(), progress: newProgress()}
}

// follow reports on attempts until they end, or until ctx or the link does.
func (r *sendReport) follow(ctx context.Context, sender *client.Sender, attempts <-chan attempt) error {
	finished := r.collect(ctx, sender, attempts)
	r.progress.clear()

	summary := fmt.Sprintf("sent %s to %s in %v", plural(r.accepted, "message"), r.queue, time.Since(r.started).Round(time.Millisecond))
	summary += counted(r.repeats, "of them dropped by dedup_by as repeats")
	summary += counted(r.unsubscribed, "of them taken by no subscription")
	summary += counted(r.rejected, "rejected")
	summary += counted(r.malformed, "unreadable")
	notef("%s", summary)

	if r.inDoubt > 0 {
		notef("%s from %s on got no answer, and may or may not be stored", plural(r.inDoubt, "message"), r.firstInDoubt)
	}
	if !finished && r.last.outcome != nil {
		notef("nothing after the message at %s was sent", r.last)
	}
	switch {
	case !finished || r.inDoubt > 0:
		return cmp.Or(sender.Err(), context.Cause(ctx))
	case r.rejected+r.malformed > 0:
		return errReported
	}
	return nil
}

// collect reports whether it got to the end of the input. Once ctx or the link has
// ended nothing more can be sent, so only what is already announced is waited for.
func (r *sendReport) collect(ctx context.Context, sender *client.Sender, attempts <-chan attempt) bool {
	for stopping := false; !stopping || len(attempts) > 0; {
		select {
		case a, more := <-attempts:
			if !more || !r.record(a, r.outcomeOf(a)) {
				return !more
			}
		case <-r.progress.due.C:
			r.showProgress()
		case <-ctx.Done():
			stopping = true
		case <-sender.Ended():
			stopping = true
		}
	}
	return false
}

func (r *sendReport) outcomeOf(a attempt) error {
	for {
		select {
		case err := <-a.outcome:
			return err
		case <-r.progress.due.C:
			r.showProgress()
		}
	}
}

// record reports false at the first message that could not be sent.
func (r *sendReport) record(a attempt, outcome error) bool {
	_, rejected := errors.AsType[client.Rejection](outcome)
	unstored, _ := errors.AsType[client.Unstored](outcome)
	switch {
	case outcome == nil:
		r.accepted++
	case unstored.Reason == client.Repeat:
		r.accepted++
		r.repeats++
	case unstored.Reason == client.NoSubscriber:
		r.accepted++
		r.unsubscribed++
	case errors.Is(outcome, client.ErrNotSent):
		return false
	case errors.Is(outcome, client.ErrInDoubt):
		if r.inDoubt++; r.inDoubt == 1 {
			r.firstInDoubt = a
		}
	case rejected:
		r.rejected++
		r.progress.clear()
		notef("%s: rejected: %v", a, outcome)
	default:
		r.malformed++
		r.progress.clear()
		notef("%s: %v", a, outcome)
	}
	r.last = a
	return true
}

func (r *sendReport) showProgress() {
	if typed := r.last.file == "-" && isTerminal(os.Stdin); !typed {
		r.progress.show(r.accepted)
	}
}

// counted returns a clause to add to a summary, or nothing if n is 0.
func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("; %d %s", n, what)
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
