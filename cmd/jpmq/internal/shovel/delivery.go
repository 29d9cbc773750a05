package shovel

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
)

const (
	// runAnnotation names the run that last moved a message, which so knows it if it comes back.
	runAnnotation = "x-opt-jpmq-shovel"
	// reasonAnnotation tells readers of the reject address what the target said.
	reasonAnnotation = "x-opt-jpmq-reject-reason"
	// subtypeAnnotation tells a JPMQ target which subtype of its own type the message had.
	subtypeAnnotation = "x-opt-jpmq-subtype"
)

// staleAnnotations describe a message's stay at the source, or would steer it at the target.
var staleAnnotations = []string{
	"x-opt-jpmq-priority", "x-opt-jpmq-type", "x-opt-jpmq-extends", reasonAnnotation,
	"x-opt-delivery-delay",                 // it has been served
	"x-opt-routing-type", "x-opt-jms-dest", // Artemis would route by them, perhaps to nothing
	"x-cc", // RabbitMQ would put copies in more queues
}

// commonChanges returns what a run changes in the annotations of every message, in the
// form that [message.Message.AppendForward] takes.
func commonChanges(run string) (set []byte) {
	for _, name := range staleAnnotations {
		set = codec.AppendNull(codec.AppendSymbol(set, name))
	}
	return codec.AppendString(codec.AppendSymbol(set, runAnnotation), run)
}

// A delivery is a message that the source has sent us, and that we have yet to settle.
type delivery struct {
	number   int // in the order of arrival, from 1
	atSource *amqp.Delivery
	// sourceLink tells the source's links apart. It is how many had ended before this one.
	sourceLink int
	format     uint32
	raw        []byte
	message    message.Message // empty unless readable
	readable   bool
	ttlStart   time.Time // from when the header's ttl counts
	name       string    // set when the message's bytes are freed

	rejection string // why the target would not have it, once that is so
	stale     bool   // the source's link has ended, so the message will come again
	suspended bool   // see [source.suspend]
	attempts
}

// attempts is a delivery's history at one destination.
type attempts struct {
	declined   int  // answers that were neither yes nor no
	inDoubt    bool // an earlier send of it may have been stored
	suspect    bool // it may be what ends links, so it is sent alone
	linkLost   bool // a link has ended with it unanswered, and the broker did not take the blame
	linksEnded int  // while it was a suspect

	// These are for a destination that reports repeats. The times are by its clock.
	identity    identity
	firstSent   time.Time
	firstStored time.Time // of the message that this one repeats
}

func byArrival(a, b *delivery) int { return a.number - b.number }

// appendTo encodes the message for its next broker. One that we cannot read goes as it
// came, for that broker to judge.
func (m *delivery) appendTo(dst, changes []byte, durable bool) []byte {
	if !m.readable {
		return append(dst, m.raw...)
	}
	if ancestors, _ := m.message.Annotation("x-opt-jpmq-extends"); !ancestors.IsNull() {
		subtype, _ := m.message.Annotation("x-opt-jpmq-type")
		changes = codec.AppendValue(codec.AppendSymbol(slices.Clip(changes), subtypeAnnotation), subtype)
	}
	old := m.message.Header
	h := message.Header{Durable: old.Durable || durable, Priority: old.Priority}
	if m.rejection == "" {
		h.HasTTL, h.TTL = old.HasTTL, remainingTTL(&m.message, time.Since(m.ttlStart))
	} else {
		// It has to last until someone looks at it.
		h.Durable = true
		changes = codec.AppendString(codec.AppendSymbol(slices.Clip(changes), reasonAnnotation), m.rejection)
	}
	return m.message.AppendForward(dst, h, changes)
}

// freePayload lets go of the bytes of a message that will not be sent again.
func (m *delivery) freePayload() {
	m.name = m.String()
	m.raw, m.message = nil, message.Message{}
}

// lastRun returns the run that last moved the message, or "".
func (m *delivery) lastRun() string {
	v, _ := m.message.Annotation(runAnnotation)
	return string(v.Bytes())
}

func (m *delivery) diedIn(queue string) bool {
	v, _ := m.message.Annotation("x-opt-jpmq-dead-from")
	return v.Is(queue)
}

// String helps a person to find the message. It shows nothing of the body, which may be private.
func (m *delivery) String() string {
	if m.name != "" {
		return m.name
	}
	name := fmt.Sprintf("message %d", m.number)
	switch id, _ := m.message.Property(message.MessageID).Decode(); id := id.(type) {
	case nil:
		return name
	case string:
		return fmt.Sprintf("%s (id %.100q)", name, id)
	case []byte:
		return fmt.Sprintf("%s (id %.50x)", name, id)
	default:
		return fmt.Sprintf("%s (id %.100s)", name, fmt.Sprint(id))
	}
}

// explain puts a broker's error in one line.
func explain(err *amqp.Error) string {
	if err == nil {
		return "no reason was given"
	}
	return strings.ToValidUTF8(strings.Join(strings.Fields(cmp.Or(err.Description, string(err.Condition))), " "), "\uFFFD")
}
