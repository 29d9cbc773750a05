package queue

import (
	"errors"
	"fmt"
	"math"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/persist"
	"github.com/jpmq/jpmq/typesys"
)

// The application properties by which a sender speaks to the broker.
const (
	typeProperty     = "jpmq_type"
	priorityProperty = "jpmq_priority"
)

// A reader is one goroutine's scratch for making sense of messages.
type reader struct {
	limits  *Limits
	message message.Message
	doc     typesys.Doc
	env     oql.Env
}

func (c *Core) newReader() *reader { return &reader{limits: &c.cfg.Limits} }

// A snapshot is what it takes to read an entry's message without the lock.
type snapshot struct {
	ref
	body     uint64
	memory   []byte
	typ      *messageType
	priority float64
	enqueued int64
}

func (c *Core) snapshot(q *queue, slot uint32) snapshot {
	e := q.entries.at(slot)
	return snapshot{ref{e.seq, slot}, e.body, q.entries.peek(e).body, c.schema.Load().byID[e.typ], e.priority, e.enqueued}
}

// parse reads a stored message into r.message: whole, or only in outline.
func (r *reader) parse(store *persist.Reader, s *snapshot, whole bool) (err error) {
	raw := s.memory
	if raw == nil {
		if raw, err = store.Get(s.body); err != nil {
			return err
		}
	}
	if whole {
		return r.message.Parse(raw)
	}
	return r.message.Outline(raw)
}

// load makes r.env ready for a view to evaluate a stored message.
func (r *reader) load(store *persist.Reader, s *snapshot, v *view) error {
	r.point(&r.message, s.typ, s.priority, s.enqueued)
	if !v.readsMessage() {
		return nil
	}
	if err := r.parse(store, s, v.index.ReadsSections()); err != nil || !v.index.ReadsBody() {
		return err
	}
	return r.doc.Reread(v.typ.def, &r.message, v.index.Fields())
}

func (r *reader) point(m *message.Message, t *messageType, priority float64, enqueued int64) {
	env := &r.env
	env.Message, env.Doc, env.Type, env.Priority, env.Enqueued, env.MaxSteps = m, &r.doc, t.name, priority, enqueued, r.limits.Steps
}

// classify finds a message's type, validates it, and makes r.env ready. accept is
// nil on an untyped queue.
func (r *reader) classify(m *message.Message, s *schema, def *defs.Queue, linkType string, now int64) (*messageType, *defs.Accept, error) {
	name, err := typeName(m, def, linkType)
	if err != nil {
		return nil, nil, err
	}
	t, err := s.typeFor(name, def)
	if err != nil {
		if len(def.Accepts) > 0 {
			err = fmt.Errorf("%s does not accept the type %s; it accepts %s", quote(def.Name), quote(name), acceptedNames(def))
		}
		return nil, nil, codedError{Invalid, err}
	}
	accept := accepts(def, name)
	if accept != nil && accept.Type != t.def {
		// Caught between two snapshots of a redefinition, and sure to be refreshed.
		t = &messageType{t.id, t.name, accept.Type}
	}
	if t == untyped {
		err = m.Check()
	} else {
		err = r.doc.Read(t.def, m, r.limits.Depth)
	}
	if errors.Is(err, codec.ErrMalformed) {
		err = codedError{Undecodable, err}
	}
	if accept == nil { // otherwise the type is the queue's own, which its users may see
		err = misfit(t, err)
	}
	r.point(m, t, math.NaN(), now)
	return t, accept, err
}

// typeName returns the type that a message claims, or "" if it may go untyped.
func typeName(m *message.Message, def *defs.Queue, linkType string) (string, error) {
	var accepted string
	if v, _ := m.AppProperty(typeProperty); !v.IsNull() {
		if len(def.Accepts) > 0 {
			accepted = "; " + quote(def.Name) + " accepts " + acceptedNames(def)
		}
		switch {
		case !v.Kind().IsText() || len(v.Bytes()) == 0:
			return "", fmt.Errorf("%s must be the name of a type, got %s%s", typeProperty, describe(v), accepted)
		case linkType != "" && !v.Is(linkType):
			return "", fmt.Errorf("%s is %s, but the link's type is %s%s", typeProperty, quote(string(v.Bytes())), quote(linkType), accepted)
		}
		return string(v.Bytes()), nil
	}
	if linkType != "" || len(def.Accepts) == 0 {
		return linkType, nil
	}
	subject := m.Property(message.Subject)
	for i := range def.Accepts {
		if name := def.Accepts[i].Type.Name; len(def.Accepts) == 1 || subject.Is(name) {
			return name, nil
		}
	}
	return "", fmt.Errorf("the message has no type: set the link's jpmq:type, the property %s or the subject to one that %s accepts: %s",
		typeProperty, quote(def.Name), acceptedNames(def))
}

// rank returns the priority of the message in r.env.
func (r *reader) rank(def *defs.Queue, accept *defs.Accept) (float64, error) {
	m := r.env.Message
	if v, given := m.AppProperty(priorityProperty); given {
		if priority, ok := finite(v); ok {
			return priority, nil
		}
		return 0, fmt.Errorf("%s must be a finite number, got %s", priorityProperty, describe(v))
	}
	header := uint8(message.DefaultPriority)
	if def.HeaderPriority {
		header = m.Header.Priority
	}
	// 0 and 4 show no intent: 4 is the standard's default, and go-amqp writes 0.
	if explicit := header != 0 && header != message.DefaultPriority; explicit || accept == nil || accept.Priority == nil {
		return float64(header), nil
	}
	priority, err := accept.Priority.Eval(&r.env)
	if err != nil {
		return 0, fmt.Errorf("the PCF of %s: %w", accept.Type.Name, err)
	}
	return priority, nil
}

func finite(v codec.Value) (float64, bool) {
	if n, ok := v.Int(); ok {
		return float64(n), true
	}
	if n, ok := v.Uint(); ok {
		return float64(n), true
	}
	f := v.Float()
	return f, (v.Kind() == codec.KindFloat || v.Kind() == codec.KindDouble) && !math.IsNaN(f) && !math.IsInf(f, 0)
}

// describe shows a value in an error.
func describe(v codec.Value) string {
	kind := v.Kind()
	switch n, isInt := v.Int(); {
	case kind.IsText():
		return kind.String() + " " + quote(string(v.Bytes()))
	case isInt:
		return fmt.Sprint(kind, " ", n)
	case kind == codec.KindFloat || kind == codec.KindDouble:
		return fmt.Sprint(kind, " ", v.Float())
	}
	return kind.String()
}

// describeID names a message by its id, if it has one.
func describeID(m *message.Message) string {
	if id := m.Property(message.MessageID); !id.IsNull() {
		return " (message-id " + describe(id) + ")"
	}
	return ""
}
