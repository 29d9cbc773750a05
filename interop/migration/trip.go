//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"

	"github.com/jpmq/jpmq/amqp/message"
)

const tableHead = `| From | To | Messages | Kills | Sent again | Lost | Changed | There twice | Out of order | Seconds |
|---|---|--:|--:|--:|--:|--:|--:|--:|--:|
`

// A trip takes the backlog from one peer to JPMQ and back.
type trip struct {
	*settings
	*backlog
	peer          *peer
	dir           string
	random        *rand.Rand
	foreign, jpmq *server
	rows          string
}

func (t *trip) run(ctx context.Context) (rows string, err error) {
	version, err := t.peer.install(ctx)
	if err != nil {
		return "", err
	}
	log.Printf("%s %s", t.peer.name, version)
	t.foreign, t.jpmq = &server{name: t.peer.name, prefix: t.peer.prefix}, &server{name: "JPMQ"}
	defer t.foreign.stop()
	defer t.jpmq.stop()
	if err := t.foreign.setUp(ctx, t.dir, t.peer.create); err != nil {
		return "", err
	}
	if err := t.jpmq.setUp(ctx, t.dir, t.createJPMQ); err != nil {
		return "", err
	}
	for _, p := range t.peer.pitfalls {
		log.Print("checking ", p.name)
		if err := p.check(t, ctx); err != nil {
			return "", fmt.Errorf("%s: %w", p.name, err)
		}
	}
	log.Printf("filling it with %d messages, of which %d break the type", len(t.encoded), len(t.broke))
	if err := t.foreign.fill(ctx, firstQueue, t.encoded); err != nil {
		return "", err
	}
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{{"moving to JPMQ", t.moveIn}, {"moving the rejected", t.moveRejected}, {"moving back", t.moveBack}} {
		log.Print(step.name)
		if err := step.run(ctx); err != nil {
			return "", fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return t.rows, nil
}

func (t *trip) legIn(logName string, flags ...string) *leg {
	return &leg{
		binary: t.binary, logFile: filepath.Join(t.dir, logName), flags: flags,
		source: t.foreign, from: t.foreign.prefix + firstQueue, target: t.jpmq, to: firstQueue + "?type=Purchase",
	}
}

// moveIn names no reject address, so the broken messages have to outlast every kill at the source.
func (t *trip) moveIn(ctx context.Context) error {
	l := t.legIn("in.log")
	l.messages, l.plan = len(t.encoded), planKills(len(t.encoded), t.random)
	if err := l.run(ctx); err != nil {
		return err
	}
	got, err := t.jpmq.read(ctx, firstQueue, true)
	if err != nil {
		return err
	}
	found := t.tally(t.sound, got)
	t.record(l, found)
	return errors.Join(found.check(false), l.ended(1, fmt.Sprintf("; %d rejected, still at the source", len(t.broke))))
}

func (t *trip) moveRejected(ctx context.Context) error {
	l := t.legIn("rejected.log", "--reject", rejectQueue)
	if err := l.run(ctx); err != nil {
		return err
	}
	got, err := t.jpmq.read(ctx, rejectQueue, true)
	if err != nil {
		return err
	}
	for _, encoded := range got {
		var m message.Message
		if err := m.Parse(encoded); err != nil {
			return err
		}
		if reason, _ := m.Annotation("x-opt-jpmq-reject-reason"); !bytes.Contains(reason.Bytes(), []byte("total: expected REAL")) {
			return fmt.Errorf("a rejected message gives the reason %q", reason.Bytes())
		}
	}
	return errors.Join(t.tally(t.broke, got).check(false), t.checkEmpty(ctx, t.foreign),
		l.ended(1, fmt.Sprintf("moved 0 messages; %d rejected, now at the reject address", len(t.broke))))
}

func (t *trip) moveBack(ctx context.Context) error {
	l := &leg{
		binary: t.binary, logFile: filepath.Join(t.dir, "back.log"),
		source: t.jpmq, from: firstQueue, target: t.foreign, to: t.foreign.prefix + lastQueue,
		messages: len(t.sound), plan: planKills(len(t.sound), t.random),
	}
	if err := l.run(ctx); err != nil {
		return err
	}
	got, err := t.foreign.read(ctx, lastQueue, false)
	if err != nil {
		return err
	}
	found := t.tally(t.sound, got)
	t.record(l, found)
	return errors.Join(found.check(true), t.checkEmpty(ctx, t.jpmq), l.ended(0, " messages"))
}

func (t *trip) checkEmpty(ctx context.Context, s *server) error {
	left, err := s.read(ctx, firstQueue, false)
	if len(left) > 0 {
		return fmt.Errorf("%d messages are still in %s", len(left), s.name)
	}
	return err
}

func (t *trip) record(l *leg, found tally) {
	row := fmt.Sprintf("| %s | %s | %d | %d | %d | %d | %d | %d | %d | %.0f |\n", l.source.name, l.target.name,
		len(t.sound), len(l.landed), l.repeats, found.lost, found.changed, found.twice, found.late, l.took.Seconds())
	log.Print(row)
	t.rows += row
}
