package server

import (
	"errors"
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/typesys/source"
)

// reportDefinitions is the capability by which a sender asks what its definitions
// change. The accepted outcome has no fields to say so.
const reportDefinitions codec.Symbol = "jpmq:report-definitions"

const (
	changesAnnotation  codec.Symbol = "x-opt-jpmq-changes"
	warningsAnnotation codec.Symbol = "x-opt-jpmq-warnings"
)

// define handles a message to $define or $dry-run. The connection's later frames wait
// for it, so a client can define a queue and attach to it without a round trip between.
func (l *inLink) define(d *amqp.Delivery, dryRun bool) {
	c := l.conn
	act := c.core.Define
	if dryRun {
		act = c.core.Rehearse
	}
	var report core.Report
	text, err := definitionText(l.conn.message.Body())
	if err == nil {
		c.withoutEngine(func() { report, err = act(c.ctx, &c.client, source.New("", text)) })
	}
	if err == nil && !dryRun {
		c.client.Audit(c.server.cfg.Log).Info("applied definitions", zap.Strings("names", report.Defined))
	}
	if err != nil || !l.reportsDefinitions {
		c.synced(err, func() { l.answer(d, err) })
		return
	}
	// The names of the annotations stand in for an error's condition.
	room := c.engine.DescriptionRoom(amqp.Condition(changesAnnotation + warningsAnnotation))
	var outcome amqp.State
	c.withoutEngine(func() { outcome = reportOutcome(report, room) })
	d.Settle(outcome)
	l.renewCredit()
}

// reportOutcome puts a report in at most room bytes of text. The differences give way first.
func reportOutcome(report core.Report, room int) amqp.State {
	var warnings, changes strings.Builder
	for _, warning := range report.Warnings {
		warnings.WriteString(warning + "\n")
	}
	for _, change := range report.Changes {
		changes.WriteString(change.String() + "\n")
	}
	for _, change := range report.Changes {
		if change.Before != "" && changes.Len() <= room {
			changes.WriteString("\n" + change.Diff())
		}
	}
	shownWarnings := cutLines(warnings.String(), room/2)
	return amqp.State{Kind: amqp.StateModified, Annotations: codec.Map{
		{Key: changesAnnotation, Value: cutLines(changes.String(), room-len(shownWarnings))},
		{Key: warningsAnnotation, Value: shownWarnings},
	}}
}

// cutLines keeps the whole lines that fit in room, and says so if that is not all.
func cutLines(text string, room int) string {
	const notice = "(the rest does not fit in an AMQP frame)\n"
	if len(text) <= room {
		return text
	}
	kept := text[:room-len(notice)] // the smallest frame leaves room for the notice
	return kept[:strings.LastIndexByte(kept, '\n')+1] + notice
}

func definitionText(body message.Body) (string, error) {
	switch v := body.Value(); {
	case body.Kind == message.BodyData:
		return source.Decode(body.Data(nil))
	case v.Kind().IsText() || v.Kind() == codec.KindBinary:
		return source.Decode(v.Bytes())
	}
	return "", errors.New("the body of a message to " + defineAddress + " must be definition text: a string, a binary or data sections")
}
