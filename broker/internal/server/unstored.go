package server

import (
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// reportUnstored is the capability by which a sender asks to be told of the sends
// that succeed without being stored. The accepted outcome has no fields to say so.
const reportUnstored codec.Symbol = "jpmq:report-unstored"

const (
	unstoredAnnotation    codec.Symbol = "x-opt-jpmq-unstored"
	firstStoredAnnotation codec.Symbol = "x-opt-jpmq-first-stored"
)

// unstoredReport returns the outcome that says why a send that succeeded was not
// stored, if it was not.
func unstoredReport(s *core.Send) (_ amqp.State, unstored bool) {
	var why codec.Map
	switch {
	case s.RepeatOf != 0:
		why = codec.Map{{Key: unstoredAnnotation, Value: "repeat"}, {Key: firstStoredAnnotation, Value: time.UnixMilli(s.RepeatOf)}}
	case s.Unrouted:
		why = codec.Map{{Key: unstoredAnnotation, Value: "no-subscriber"}}
	}
	return amqp.State{Kind: amqp.StateModified, Annotations: why}, why != nil
}
