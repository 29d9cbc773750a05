package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/predicate"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// The application properties by which a sender speaks to the broker.
const (
	typeProperty     = "jpmq_type"
	priorityProperty = "jpmq_priority"
)

// Limits bound the work on one message.
type Limits struct {
	Depth, Steps int
}

// A Reader is one goroutine's scratch space. It has one message at a time, and Env is
// ready to evaluate expressions on that.
type Reader struct {
	Limits  Limits
	Env     oql.Env
	Message message.Message // of Load

	typ *rules.Type
	doc typesys.Doc

	// Scratch space.
	views               []*predicate.Entry[*View]
	filters             []*predicate.Entry[routeFilter]
	feeds               []*predicate.Entry[int]
	positions, branches []int
	fairBytes           []byte
}

// An Envelope is what expressions can read of a stored message without its bytes.
type Envelope struct {
	Type        *rules.Type
	Priority    float64 // NaN for NULL
	Enqueued    int64
	Dead        bool
	Annotations annotation.Set
	Topic       string // of its subscription, if it is in one
	Size        uint32
}

// Route returns where the message was published.
func (e *Envelope) Route() annotation.Route {
	route := e.Annotations.Route()
	route.Topic = cmp.Or(route.Topic, e.Topic)
	return route
}

// SetOrigin gives expressions what the next messages' bytes do not say. Prepare and Load call it themselves.
func (r *Reader) SetOrigin(route annotation.Route, size int) {
	r.Env.Topic, r.Env.RoutingKey, r.Env.Size = route.Topic, route.Key, size
}

func (r *Reader) begin(m *message.Message, t *rules.Type, priority float64, enqueued int64) {
	r.typ = t
	env := &r.Env
	env.Message, env.Doc, env.MaxSteps = m, &r.doc, r.Limits.Steps
	env.Type, env.Priority, env.Enqueued, env.DeadReason, env.DeadFrom = t.Name, priority, enqueued, "", ""
}

// Load reads as much of a stored message as a view needs. raw may be nil if the view
// does not read the message.
func (r *Reader) Load(raw []byte, e *Envelope, v *View) error {
	r.begin(&r.Message, e.Type, e.Priority, e.Enqueued)
	var route annotation.Route
	if v.Fair != nil || v.Index != nil && v.Index.ReadsRoute() {
		route = e.Route()
	}
	r.SetOrigin(route, int(e.Size))
	if e.Dead && (v.Fair != nil || v.Index != nil && v.Index.ReadsDeadLetter()) {
		death, _ := e.Annotations.CutDeath()
		r.Env.DeadReason, r.Env.DeadFrom = death.Reason, death.From
	}
	if !v.ReadsMessage() {
		return nil
	}
	if v.Fair != nil {
		return r.loadWhole(raw)
	}
	parse := r.Message.Outline
	if v.Index.ReadsSections() {
		parse = r.Message.Parse
	}
	if err := parse(raw); err != nil || !v.Index.ReadsBody() {
		return err
	}
	return r.doc.Reread(e.Type.Def, &r.Message, v.Index.Fields())
}

func (r *Reader) loadWhole(raw []byte) error {
	if err := r.Message.Parse(raw); err != nil || r.typ == rules.Untyped {
		return err
	}
	return r.doc.Reread(r.typ.Def, &r.Message, nil)
}

// Validate checks a message against a type.
func (r *Reader) Validate(m *message.Message, t *rules.Type, now int64) error {
	r.begin(m, t, math.NaN(), now)
	var err error
	if t == rules.Untyped {
		err = m.Check()
	} else {
		err = r.doc.Read(t.Def, m, r.Limits.Depth)
	}
	if err == nil {
		return t.Checks.Verify(&r.Env)
	}
	if errors.Is(err, codec.ErrMalformed) {
		return fault.Wrap(fault.Undecodable, err)
	}
	return err
}

// Ranked is what a queue makes of a valid message.
type Ranked struct {
	Type     *rules.Type
	Priority float64 // NaN for NULL

	keys *defs.Keys
}

// Rank finds a message's type, validates it, and computes its priority. It follows SetOrigin. linkType may be empty.
func (r *Reader) Rank(m *message.Message, rs *rules.Rules, def *defs.Queue, linkType string, now int64) (Ranked, error) {
	name, err := typeName(m, rs, def, linkType)
	if err != nil {
		return Ranked{}, err
	}
	t, err := rs.TypeFor(subtypeOf(m, rs, name), def)
	if err != nil && len(def.Accepts) > 0 {
		return Ranked{}, rules.NotAccepted(name, def)
	} else if err != nil {
		return Ranked{}, fault.Wrap(fault.Invalid, err)
	}
	ranked, accept := Ranked{Type: t, keys: &def.Untyped}, def.AcceptFor(t.Def)
	err = r.Validate(m, t, now)
	if accept == nil { // otherwise the type is the queue's own, which its users may see
		err = rules.Mismatch(t, err)
	} else {
		ranked.keys = &accept.Keys
	}
	if err != nil {
		return Ranked{}, err
	}
	if topic := r.originalTopic(rs, def); topic != nil {
		def, accept = topic, topic.AcceptFor(t.Def)
	}
	ranked.Priority, err = r.priority(def, accept)
	r.Env.Priority = ranked.Priority
	return ranked, err
}

// originalTopic returns the defined topic from which the message came, if def is a pattern's. That has no PCF of its own.
func (r *Reader) originalTopic(rs *rules.Rules, def *defs.Queue) *defs.Queue {
	if !def.Topic || r.Env.Topic == def.Name {
		return nil
	}
	return rs.Catalog.Queues[r.Env.Topic]
}

// typeName returns the type that a message claims, or "" if it may go untyped.
func typeName(m *message.Message, rs *rules.Rules, def *defs.Queue, linkType string) (string, error) {
	if v, _ := m.AppProperty(typeProperty); !v.IsNull() {
		name, err := typeOfProperty(v, rs, linkType)
		if err != nil && len(def.Accepts) > 0 {
			err = fmt.Errorf("%w; %s accepts %s", err, source.Quote(def.Name), rules.ListAccepted(def))
		}
		return name, err
	}
	if linkType != "" || len(def.Accepts) == 0 {
		return linkType, nil
	}
	if subject := m.Property(message.Subject); subject.Kind().IsText() {
		if t := rs.Named(string(subject.Bytes())); t != nil && rules.Takes(def, t) {
			return t.Name, nil
		}
	}
	if implied := def.ImpliedType(); implied != nil {
		return implied.Name, nil
	}
	return "", fmt.Errorf("the message has no type: set the link's jpmq:type, the property %s or the subject to one that %s accepts: %s",
		typeProperty, source.Quote(def.Name), rules.ListAccepted(def))
}

// subtypeOf returns the subtype of a type that the shovel found a message to have, or else the type.
func subtypeOf(m *message.Message, rs *rules.Rules, name string) string {
	v, given := m.Annotation(annotation.Subtype)
	if !given || name == "" {
		return name
	}
	if t := rs.Named(string(v.Bytes())); t != nil && t.Def.Is(name) {
		return t.Name
	}
	return name
}

// typeOfProperty reads jpmq_type, which may name the link's type or a subtype of it.
func typeOfProperty(v codec.Value, rs *rules.Rules, linkType string) (string, error) {
	if !v.Kind().IsText() || len(v.Bytes()) == 0 {
		return "", fmt.Errorf("%s must be the name of a type, got %s", typeProperty, fault.Describe(v))
	}
	t := rs.Named(string(v.Bytes()))
	if t != nil && (linkType == "" || t.Def.Is(linkType)) {
		return t.Name, nil
	}
	name := string(v.Bytes())
	if linkType != "" && name != linkType {
		return "", fmt.Errorf("%s is %s, but the link's type is %s", typeProperty, source.Quote(name), source.Quote(linkType))
	}
	return name, nil
}

// priority returns the priority of the message that the reader has validated. accept is
// nil on an untyped queue.
func (r *Reader) priority(def *defs.Queue, accept *defs.Accept) (float64, error) {
	m := r.Env.Message
	if v, given := m.AppProperty(priorityProperty); given {
		if priority, ok := oql.PriorityOf(v); ok {
			return priority, nil
		}
		return 0, fmt.Errorf("%s must be a finite number, got %s", priorityProperty, fault.Describe(v))
	}
	header := uint8(message.DefaultPriority)
	if def.HeaderPriority {
		header = m.Header.Priority
	}
	// 0 and 4 show no intent: 4 is the standard's default, and go-amqp writes 0.
	explicit := header != 0 && header != message.DefaultPriority
	if explicit || accept == nil || accept.Priority == nil {
		return float64(header), nil
	}
	priority, err := accept.Priority.Eval(&r.Env)
	if err != nil {
		return 0, fmt.Errorf("the PCF of %s: %w", accept.Type.Name, err)
	}
	return priority, nil
}
