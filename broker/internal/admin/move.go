package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/backlog"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/ingest"
	"github.com/jpmq/jpmq/typesys/source"
)

// mostLeftovers is how many refusals a tally gives the reasons for.
const mostLeftovers = 100

// A Leftover is a message that stayed because its target refused it.
type Leftover struct {
	ID     uint64
	Reason error
}

// A move moves one selection.
type move struct {
	conn    *core.Connection
	core    *core.Core
	from    *core.Source
	mover   *core.Mover
	to      string
	dryRun  bool
	targets map[destination]target
	Tally
}

// A destination is a queue or topic, or one of a topic's subscriptions.
type destination struct {
	name         string
	subscription uint64
}

type target struct {
	producer *core.Producer
	err      error
}

// Move sends a selection to a queue or topic and removes it from its own, atomically for
// each message. With no target, dead letters go back to where they died. After an error,
// the tally says how far it got.
func Move(ctx context.Context, c *core.Core, by *access.Client, sel Selection, to string, dryRun bool) (Tally, error) {
	from, refs, err := choose(ctx, c, by, sel)
	if err != nil {
		return Tally{}, err
	}
	var mayReplace *[]uint64
	if sel.Confirmed != nil {
		mayReplace = &sel.Confirmed.Replaced
	}
	m := &move{
		conn: c.Connect(by), core: c, from: from, mover: from.NewMover(dryRun, mayReplace),
		to: to, dryRun: dryRun, targets: map[destination]target{},
	}
	defer m.close()
	if to != "" {
		err = m.target(destination{name: to}).err
	}
	for len(refs) > 0 && err == nil {
		if err = ctx.Err(); err == nil {
			refs, err = m.round(refs)
			sel.report(m.Tally)
		}
	}
	m.Replaced, m.Counted.Replaced = m.mover.Replaced()
	return m.Tally, err
}

func (m *move) close() {
	for _, t := range m.targets {
		if t.producer != nil {
			t.producer.Close()
		}
	}
}

func (m *move) target(to destination) target {
	if _, known := m.targets[to]; !known {
		producer, err := m.open(to)
		m.targets[to] = target{producer, err}
	}
	return m.targets[to]
}

func (m *move) open(to destination) (*core.Producer, error) {
	name := to.name
	switch {
	case name == "":
		return nil, errors.New("it is not a dead letter, so it has nowhere to go back to: name a target")
	case to.subscription != 0:
		return m.conn.OpenSubscription(name, to.subscription)
	case name == m.from.Def.Name:
		return nil, fmt.Errorf("the source and the target are both %s", source.Quote(name))
	case access.IsTemporary(name):
		return nil, fmt.Errorf("%s is temporary, so what is moved there could be lost", source.Quote(name))
	}
	p, err := m.conn.OpenExisting(core.Address{Name: name})
	if err == nil && m.to == "" && p.Node().Topic {
		err = fmt.Errorf("it died in %s, which is a topic, and names no subscription; to publish it to all of them, name the topic as the target", source.Quote(name))
	}
	return p, err
}

const (
	roundMessages = 512
	roundBytes    = 4 << 20
)

// round moves some of refs, and returns the rest.
func (m *move) round(refs []backlog.Ref) ([]backlog.Ref, error) {
	found, used := m.from.Fetch(refs[:min(len(refs), roundMessages)], roundBytes, func(s *core.Snapshot) int { return int(s.Size) })
	m.Skipped += used - len(found)
	bodies, errs := make([][]byte, len(found)), make([]error, len(found))
	err := m.from.Read(func(body func(*core.Snapshot) ([]byte, error)) {
		for i := range found {
			bodies[i], errs[i] = body(&found[i])
			bodies[i] = bytes.Clone(bodies[i])
		}
	})
	if err != nil {
		return nil, err
	}
	transfers := make([]core.Transfer, len(found))
	for i := range found {
		transfers[i] = core.Transfer{From: found[i].Ref(), Send: m.prepare(&found[i], bodies[i], errs[i])}
	}
	for len(transfers) > 0 {
		n, err := m.mover.Move(transfers)
		m.count(transfers[:n])
		if err != nil {
			return nil, err
		}
		transfers = transfers[n:]
	}
	return refs[used:], nil
}

// prepare returns the send that takes a message to its target.
func (m *move) prepare(s *core.Snapshot, raw []byte, readErr error) *core.Send {
	to, moved := m.to, &ingest.Moved{Type: s.MessageType, Due: s.Due, Annotations: s.Annotations}
	if s.Dead() {
		var death annotation.Death
		death, moved.Annotations = moved.Annotations.CutDeath()
		moved.Type = cmp.Or(m.from.Rules.Named(death.Type), moved.Type)
		if to == "" {
			to, moved.Subscription = death.From, death.SubscriptionID
			moved.Unfiltered = strings.HasPrefix(death.Reason, ingest.InvalidReason)
		}
	}
	moved.Annotations = moved.Annotations.WithRoute(annotation.Route{Topic: s.Route().Topic})
	t := m.target(destination{to, moved.Subscription})
	var parsed message.Message
	err := cmp.Or(readErr, t.err)
	if err == nil {
		err = parsed.Parse(raw)
	}
	if err == nil && ingest.HasLapsed(&parsed, m.core.Now()) {
		raw = ingest.WithoutExpiry(&parsed)
		err = parsed.Parse(raw)
	}
	if err != nil {
		return core.Refused(nil, nil, err)
	}
	return t.producer.PrepareMoved(raw, &parsed, moved)
}

func (m *move) count(transfers []core.Transfer) {
	for _, t := range transfers {
		switch {
		case t.Gone:
			m.Skipped++
		case t.Send.Err != nil:
			m.Refused++
			if len(m.Refusals) < mostLeftovers {
				m.Refusals = append(m.Refusals, Leftover{t.From.Seq, t.Send.Err})
			}
		default:
			m.Done++
			if m.dryRun {
				m.Counted.Taken = append(m.Counted.Taken, t.From.Seq)
			}
		}
	}
}
