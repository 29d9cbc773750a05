package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys/source"
)

// Part is a part of a message's envelope.
type Part uint8

// The parts that the broker knows without the message, then those that are in it.
const (
	Priority Part = iota
	Enqueued
	TypeName
	DeadReason
	DeadFrom
	Topic
	Size

	HeaderPriority
	Subject
	RoutingKey // or else the subject
	MessageID
	CorrelationID
	GroupID
	Property
	DecimalProperty // a Property where a DECIMAL is wanted: it keeps every digit of any AMQP number

	// These are as a JMS client shows them.
	JMSPriority
	JMSDeliveryMode
	JMSMessageID
	JMSCorrelationID
	JMSTimestamp
	JMSExpiration
	JMSGroupSeq
	JMSUserID
	JMSProperty

	// These are as Artemis shows them.
	AMQDurable
	AMQUserID
)

// InMessage reports whether reading p takes the message's bytes.
func (p Part) InMessage() bool { return p >= HeaderPriority }

type typedPart struct {
	part Part
	typ  Type
}

var envelopeFields = map[string]typedPart{
	"priority":        {Priority, Real},
	"enqueued":        {Enqueued, Date},
	"type":            {TypeName, String},
	"dead_reason":     {DeadReason, String},
	"dead_from":       {DeadFrom, String},
	"topic":           {Topic, String},
	"routing_key":     {RoutingKey, String},
	"header_priority": {HeaderPriority, Integer},
	"subject":         {Subject, String},
	"message_id":      {MessageID, Ident},
	"correlation_id":  {CorrelationID, Ident},
	"group_id":        {GroupID, String},
	"props":           {Property, Dynamic},
}

var selectorHeaders = map[string]typedPart{
	"JMSPriority":      {JMSPriority, Integer},
	"JMSDeliveryMode":  {JMSDeliveryMode, String},
	"JMSMessageID":     {JMSMessageID, String},
	"JMSCorrelationID": {JMSCorrelationID, String},
	"JMSTimestamp":     {JMSTimestamp, Integer},
	"JMSType":          {Subject, String},
	"JMSExpiration":    {JMSExpiration, Integer},
	"JMSXGroupID":      {GroupID, String},
	"JMSXGroupSeq":     {JMSGroupSeq, Integer},
	"JMSXUserID":       {JMSUserID, String},

	"AMQPriority":   {JMSPriority, Integer},
	"AMQDurable":    {AMQDurable, String},
	"AMQTimestamp":  {JMSTimestamp, Integer},
	"AMQExpiration": {JMSExpiration, Integer},
	"AMQSize":       {Size, Integer},
	"AMQUserID":     {AMQUserID, String},
}

// unselectable holds the JMS names that a selector cannot read. Taking them for
// application properties would quietly select nothing.
var unselectable = []string{"JMSRedelivered", "JMSXDeliveryCount", "JMSDestination", "JMSReplyTo", "JMSDeliveryTime"}

func (c *checker) envelope(n *syntax.Envelope) *Expr {
	name, rest := n.Steps[0].Text, n.Steps[1:]
	field, ok := envelopeFields[strings.ToLower(name)]
	switch {
	case c.isConstraint:
		return c.fail(n.Pos(), "a CHECK reads only the body, so that a message is valid or not wherever it goes")
	case !ok:
		hint := "; an application property is written @props.name"
		if nearest, ok := source.Nearest(name, slices.Collect(maps.Keys(envelopeFields))); ok {
			hint = "; did you mean @" + nearest + "?"
		}
		return c.fail(n.Pos(), "the envelope has no field %s%s", source.Quote(name), hint)
	case field.part == Priority && c.isPriority:
		return c.fail(n.Pos(), "a PCF cannot read @priority, which is its own result; the sender's is @header_priority")
	case field.part == Property && len(rest) == 0:
		return c.fail(n.Pos(), "@props needs the name of an application property, as in @props.region")
	case field.part == Property && len(rest) > 1:
		return c.fail(rest[1].Pos(), `a property has no fields; a name with a dot in it needs quotes, as in @props."a.b"`)
	case field.part == Property:
		return c.property(rest[0])
	case len(rest) > 0:
		return c.fail(rest[0].Pos(), "@%s is %s, which has no fields", name, field.typ)
	}
	return &Expr{Op: Envelope, Type: field.typ, Part: field.part}
}

// property checks what follows @props: .name or ['name'].
func (c *checker) property(step syntax.Step) *Expr {
	name := step.Text
	if step.Subscript != nil {
		key := c.scalar(step.Subscript)
		if !isStringLiteral(key) {
			return c.fail(key.pos, "the name of a property must be a string in single quotes, as in @props['a.b']")
		}
		name = string(key.Value.Bytes())
	}
	return &Expr{Op: Envelope, Type: Dynamic, Part: Property, Name: name}
}

// identifier checks a name in a selector.
func (c *checker) identifier(name syntax.Name) *Expr {
	if header, ok := selectorHeaders[name.Text]; ok {
		return &Expr{Op: Envelope, Type: header.typ, Part: header.part}
	}
	if slices.Contains(unselectable, name.Text) {
		return c.fail(name.Pos(), "a selector cannot read %s; it can read application properties and %s",
			name.Text, strings.Join(slices.Sorted(maps.Keys(selectorHeaders)), ", "))
	}
	return &Expr{Op: Envelope, Type: Dynamic, Part: JMSProperty, Name: name.Text}
}
