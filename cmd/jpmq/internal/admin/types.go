package admin

import (
	"encoding/json"
	"time"
)

// These hold what the commands show of the API's schemas of the same names.

// A Queue is a queue, a topic or a view.
type Queue struct {
	Counts
	Name, Kind         string
	Durable, Temporary bool
	Types              []string
	Definition         string
	From               string
	DeadLetter         string   `json:"dead_letter"`
	DeadLetterOf       []string `json:"dead_letter_of"`
	Options            []Option
	FedBy              []Feed `json:"fed_by"`
	Feeds              []string
	Subscriptions      []Subscription
}

// An Option is one that a queue sets, or inherits from the DEFAULTS of a pattern.
type Option struct {
	Name, Value, Defaults, Unused string
}

// A Feed is a FROM clause.
type Feed struct {
	Topic, Where string
	Pattern      bool
}

// A Subscription is one of a topic's.
type Subscription struct {
	Counts
	ID, Name, Container string
	Durable, Shared     bool
	SP, Selector        string
}

// Counts says what a queue holds, and what has happened to it.
type Counts struct {
	Messages, Waiting, Unsettled, Scheduled, Damaged int
	Bytes                                            int64
	OldestAgeSeconds                                 float64 `json:"oldest_age_seconds"`
	Consumers, Producers                             int
	Hidden                                           bool `json:"counts_hidden"` // but for Consumers
	Totals, Rates                                    Events
}

// Events are totals, or rates per second.
type Events struct {
	Enqueued, Delivered, Acknowledged, Rejected, Expired float64
	DeadLettered                                         float64 `json:"dead_lettered"`
}

// A Consumer is a receiving link.
type Consumer struct {
	Queue, View, Subscription string
	Connection                int
	Remote, User              string
	Type, SP, Selector, OF    string
	Browsing                  bool
	StandsBy                  bool `json:"stands_by"`
	Groups                    int
	Credit                    int64
	Unsettled                 int
	Holdings
}

// Holdings are the messages that a consumer or a transaction holds.
type Holdings struct {
	Holding int
	Held    []struct { // the first few
		ID    string
		Since time.Time
	}
}

// A Transaction is an open one that is not empty.
type Transaction struct {
	ID, Name   string
	Connection int
	User       string
	Since      time.Time
	Queues     []Share
}

// A Share is what a transaction has done at one address.
type Share struct {
	Queue, View, Subscription string
	Sends                     int
	Holdings
}

// A Connection is an AMQP connection.
type Connection struct {
	ID                      int
	Remote, Container, User string
	Opened                  time.Time
	Consumers, Producers    int
}

// A Definition is that of a type, queue, topic or view.
type Definition struct {
	Kind, Name, Text string
}

// A Selection names the messages to purge or move.
type Selection struct {
	Type   string   `json:"type,omitempty"`
	SP     string   `json:"sp,omitempty"`
	OF     string   `json:"of,omitempty"`
	IDs    []string `json:"ids,omitempty"`
	Limit  int      `json:"limit,omitempty"`
	DryRun bool     `json:"dry_run,omitempty"`
	Plan   string   `json:"plan,omitempty"`
}

// A Tally is what a purge or a move did, or would do.
type Tally struct {
	Matched, Done, Skipped, Refused int
	Refusals                        []struct{ ID, Reason string }
	Replaced, Cancelled             int
	Plan                            string
}

// Reranked is what a rerank did, or would do.
type Reranked struct {
	Changed, Unchanged, Skipped int
}

// Progress is how far the purge or move of a plan has come.
type Progress struct {
	Done int
}

// Dropped is what a drop deleted, or would delete.
type Dropped struct {
	Kind, Name      string
	Messages, Links int
	Plan            string
}

// A Question asks for an Explanation.
type Question struct {
	Queue      string  `json:"queue"`
	Type       string  `json:"type,omitempty"`
	Expression string  `json:"expression,omitempty"`
	SP         string  `json:"sp,omitempty"`
	OF         string  `json:"of,omitempty"`
	Sample     *Sample `json:"sample,omitempty"`
}

// A Sample is a message to evaluate on.
type Sample struct {
	Body json.RawMessage `json:"body"`
}

// An Explanation says what a consumer would get, and at what cost.
type Explanation struct {
	Type   string
	Terms  []Term
	Sample *struct {
		Priority json.Number // empty for NULL
		Selected bool
	}
	Plan *struct{ Reasons []string }
}

// A Term is an expression, an SP, or one key of an OF.
type Term struct {
	Role, Text, Type string
	Many             bool
	Value            json.RawMessage // empty without a sample
}
