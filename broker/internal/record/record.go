// Package record is the broker's half of the disk format: what the records
// that it hands to the store mean, and how they are encoded.
//
// Every record is immutable and complete in itself. Its sequence number,
// priority and times are fixed before it is proposed, so replaying the same
// records always gives the same state. A change is a new record and the
// deletion of the old one, in one batch.
package record

import (
	"encoding/json"
	"fmt"
)

// The kinds of record. The numbers are on disk and never change.
const (
	KindBody         byte = 1 // a message exactly as it was sent
	KindEntry        byte = 2
	KindDedup        byte = 3
	KindSuperseded   byte = 4 // only read: format 1 wrote it
	KindType         byte = 5
	KindNode         byte = 6
	KindView         byte = 7
	KindSubscription byte = 8
	KindFile         byte = 9
	KindRun          byte = 10
	KindUncommitted  byte = 11
	KindDefaults     byte = 12
	KindUser         byte = 13 // package auth encodes it
)

// A Type is a message type's definition. Entries name it by ID, which outlives
// redefinitions.
type Type struct {
	ID   uint16 `json:"id"`
	Name string `json:"name"`
	Text string `json:"text"`
}

// Origin says how a queue or topic came to be.
type Origin string

// The origins. A temporary node has no record, nor has a pattern.
const (
	Defined   Origin = "defined"
	Automatic Origin = "automatic"
	Generated Origin = "generated" // a dead-letter queue, made on first use
	Temporary Origin = "temporary"
	Pattern   Origin = "pattern" // a receiver's address with wildcards, while it has subscriptions
)

// A Node is a queue or topic. Its ID is never reused and outlives redefinitions.
type Node struct {
	ID     uint64 `json:"id"`
	Name   string `json:"name"`
	Origin Origin `json:"origin"`
	Topic  bool   `json:"topic,omitempty"`
	Text   string `json:"text,omitempty"` // when Defined
	// AdoptThrough is set from when a queue gains an ACCEPT until the entries up to
	// this Seq have been rewritten with their types and priorities.
	AdoptThrough uint64 `json:"adopt_through,omitempty"`
}

// A View is a defined view.
type View struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Defaults are the options for the names that match a pattern.
type Defaults struct {
	Pattern string `json:"pattern"`
	Text    string `json:"text"`
}

// A Subscription is a durable subscription. Its record's id is the id of its queue.
type Subscription struct {
	Client   string `json:"client,omitempty"` // empty when it is global
	Name     string `json:"name"`
	Shared   bool   `json:"shared,omitempty"`
	Topic    string `json:"topic"`
	Type     string `json:"type,omitempty"`
	SP       string `json:"sp,omitempty"`
	Selector string `json:"selector,omitempty"`
	NoLocal  bool   `json:"no_local,omitempty"`
	Pattern  bool   `json:"pattern,omitempty"` // Topic is one
}

// A File remembers what a definition file held when it was last applied at start.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// A Run is written when the broker starts and replaced when it stops cleanly.
// Deliveries are not logged, so after a crash any stored message may have been
// seen by a consumer.
type Run struct {
	Stopped bool `json:"stopped,omitempty"`
	// Suspect is the last sequence number before the latest crash.
	Suspect uint64 `json:"suspect,omitempty"`
}

// Rare lists the records that are few enough to be stored as JSON.
type Rare interface {
	Type | Node | View | Defaults | Subscription | File | Run
}

// Encode returns the stored form of r.
func Encode[R Rare](r R) []byte {
	data, _ := json.Marshal(r) // strings, integers and booleans always marshal
	return data
}

// Decode is the reverse of Encode.
func Decode[R Rare](data []byte) (r R, err error) {
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("malformed %T: %w", r, err)
	}
	return r, nil
}
