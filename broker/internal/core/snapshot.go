package core

import (
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
)

// A Snapshot is an entry as it stood for a moment, with what it takes to read its
// message without the lock.
type Snapshot struct {
	backlog.Entry
	backlog.Details
	Slot        uint32
	Blocked     bool // it waits behind an older message of its group
	MessageType *rules.Type
	Hold        *status.Hold // if a consumer has it

	topic string // of its subscription
}

func (q *queue) snapshot(slot uint32) Snapshot {
	e := q.backlog.Entry(slot)
	m := Snapshot{
		Entry: e, Details: q.backlog.Details(slot), Slot: slot,
		Blocked: e.State == backlog.Waiting && !q.backlog.Eligible(slot), MessageType: q.core.rules.Type(e.Type),
		Hold: q.holdOf(slot),
	}
	if q.sub != nil {
		m.topic = q.node.name
	}
	return m
}

// Ref names the entry.
func (m *Snapshot) Ref() backlog.Ref { return backlog.Ref{Seq: m.Seq, Slot: m.Slot} }

func (m *Snapshot) envelope() *ingest.Envelope {
	return &ingest.Envelope{
		Type: m.MessageType, Priority: m.Priority, Enqueued: m.Enqueued, Dead: m.Dead(), Annotations: m.Annotations,
		Topic: m.topic, Size: m.Size,
	}
}

// Route returns where the message was published.
func (m *Snapshot) Route() annotation.Route { return m.envelope().Route() }
