package api

import (
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
)

type queueJSON struct {
	Name         string           `json:"name"`
	Kind         rules.Sort       `json:"kind"`
	Durable      bool             `json:"durable"`
	Temporary    bool             `json:"temporary"`
	Types        []string         `json:"types"`
	DefaultType  string           `json:"default_type,omitempty"`
	Definition   string           `json:"definition,omitempty"`
	From         string           `json:"from,omitempty"`
	SP           string           `json:"sp,omitempty"`
	OF           string           `json:"of,omitempty"`
	Rights       rightsJSON[bool] `json:"rights"`
	DeadLetter   string           `json:"dead_letter,omitempty"`
	DeadLetterOf []string         `json:"dead_letter_of,omitempty"`
	CountsHidden bool             `json:"counts_hidden,omitempty"`
	topologyJSON
	countsJSON
	Subscriptions []subscriptionJSON `json:"subscriptions,omitempty"`
}

type subscriptionJSON struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Container string `json:"container,omitempty"`
	Durable   bool   `json:"durable"`
	Shared    bool   `json:"shared"`
	SP        string `json:"sp,omitempty"`
	Selector  string `json:"selector,omitempty"`
	countsJSON
}

type countsJSON struct {
	Messages    int                 `json:"messages"`
	Waiting     int                 `json:"waiting"`
	Unsettled   int                 `json:"unsettled"`
	Scheduled   int                 `json:"scheduled"`
	Damaged     int                 `json:"damaged"`
	DeadLetters int                 `json:"dead_letters"`
	Bytes       int64               `json:"bytes"`
	OldestAge   float64             `json:"oldest_age_seconds"`
	Consumers   int                 `json:"consumers"`
	Producers   int                 `json:"producers"`
	Totals      eventsJSON[uint64]  `json:"totals"`
	Rates       eventsJSON[float64] `json:"rates"`
}

type eventsJSON[N any] struct {
	Enqueued     N `json:"enqueued"`
	Delivered    N `json:"delivered"`
	Acknowledged N `json:"acknowledged"`
	Rejected     N `json:"rejected"`
	DeadLettered N `json:"dead_lettered"`
	Expired      N `json:"expired"`
}

func (a *api) listQueues(r *request) (any, error) {
	return mapped(a.Core.Statuses(r.by), func(s status.Node) queueJSON { return a.describeQueue(r, s) }), nil
}

func (a *api) getQueue(r *request) (any, error) {
	s, err := a.Core.Status(r.by, r.name())
	return a.describeQueue(r, s), err
}

// hidesQueue reports whether s is a view of a queue that the caller has no right to. A
// view's figures are those of its whole queue, so they are not for that caller.
func (r *request) hidesQueue(s status.Node) bool {
	may := r.by.Rights.May
	return s.From != "" && !may(auth.Receive, s.From) && !may(auth.Send, s.From) && !may(auth.Define, s.From)
}

func (a *api) describeQueue(r *request, s status.Node) queueJSON {
	hidden := r.hidesQueue(s)
	if hidden {
		s.Counts = status.Counts{Consumers: s.Consumers}
	}
	if len(s.DeadLetterOf) > 0 && s.Definition == "" {
		s.DeadLetter = "" // a dead letter moves on only if a definition says so
	}
	return queueJSON{
		Name: s.Name, Kind: s.Sort, Durable: s.Durable, Temporary: s.Temporary, Types: s.Types, DefaultType: s.DefaultType,
		Definition: s.Definition, From: s.From, DeadLetter: s.DeadLetter, DeadLetterOf: s.DeadLetterOf, CountsHidden: hidden,
		SP: s.SP, OF: s.OF, Rights: r.rightsOn(s.Name), topologyJSON: a.describeTopology(r, s),
		countsJSON: describeCounts(s.Counts), Subscriptions: mapped(s.Subscriptions, describeSubscription),
	}
}

func describeSubscription(s status.Subscription) subscriptionJSON {
	return subscriptionJSON{
		ID: idText(s.ID), Name: s.Name, Container: s.Client, Durable: s.Durable, Shared: s.Shared,
		SP: s.SP, Selector: s.Selector, countsJSON: describeCounts(s.Counts),
	}
}

func describeCounts(n status.Counts) countsJSON {
	return countsJSON{
		Messages: n.Messages(), Waiting: n.Waiting, Unsettled: n.Unsettled, Scheduled: n.Scheduled, Damaged: n.Damaged,
		DeadLetters: n.DeadLetters, Bytes: n.Bytes, OldestAge: n.OldestAge.Seconds(), Consumers: n.Consumers, Producers: n.Producers,
		Totals: describeEvents(n.Totals[:]), Rates: describeEvents(n.Rates[:]),
	}
}

func describeEvents[N any](n []N) eventsJSON[N] {
	return eventsJSON[N]{n[meter.Enqueued], n[meter.Delivered], n[meter.Acknowledged], n[meter.Refused], n[meter.Died], n[meter.Expired]}
}
