package client

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/Azure/go-amqp"
)

// go-amqp encodes only the types that it knows by name. Where it meets another in an attach
// or an outcome, it ends the whole connection. So nothing reaches it unchecked.

// deepest is beyond what any broker takes, and stops a value that holds itself.
const deepest = 10_000

var amqpPackage = reflect.TypeFor[amqp.Message]().PkgPath()

// builtIn is the unnamed type of each kind of scalar.
var builtIn = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{}
	for _, zero := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0,
	} {
		types[reflect.TypeOf(zero).Kind()] = reflect.TypeOf(zero)
	}
	return types
}()

// A converter copies values, with built-in scalars in place of named ones and pointers.
type converter struct {
	depth int
	err   error
}

func (c *converter) value(value any) any {
	c.depth++
	defer func() { c.depth-- }()
	if c.depth > deepest {
		c.err = fmt.Errorf("%w: a value holds itself, or is nested too deeply", ErrInvalid)
	}
	if value == nil || c.err != nil {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		return convertMap(c, value)
	case map[any]any:
		return convertMap(c, value)
	case []any:
		return c.list(value)
	}
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Pointer && v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
		return c.value(v.Elem().Interface())
	case builtIn[v.Kind()] != nil && !strings.HasPrefix(v.Type().PkgPath(), amqpPackage):
		return v.Convert(builtIn[v.Kind()]).Interface()
	}
	return value
}

func (c *converter) list(items []any) []any {
	converted := make([]any, len(items))
	for i, item := range items {
		converted[i] = c.value(item)
	}
	return converted
}

func convertMap[M ~map[K]any, K comparable](c *converter, m M) M {
	if m == nil {
		return nil
	}
	converted := make(M, len(m))
	for key, value := range m {
		converted[key] = c.value(value)
	}
	return converted
}

// message converts every part that can hold any value, and leaves the caller's own as they are.
func (c *converter) message(m *amqp.Message) {
	m.Value = c.value(m.Value)
	m.ApplicationProperties = convertMap(c, m.ApplicationProperties)
	m.Annotations = convertMap(c, m.Annotations)
	m.DeliveryAnnotations = convertMap(c, m.DeliveryAnnotations)
	m.Footer = convertMap(c, m.Footer)
	m.Sequence = slices.Clone(m.Sequence)
	for i, section := range m.Sequence {
		m.Sequence[i] = c.list(section)
	}
	if m.Properties != nil {
		m.Properties = new(*m.Properties)
		m.Properties.MessageID = c.value(m.Properties.MessageID)
		m.Properties.CorrelationID = c.value(m.Properties.CorrelationID)
	}
}

// encodedSize fails with ErrInvalid if go-amqp cannot encode a message. what names it in the error.
func encodedSize(what string, m *amqp.Message) (int, error) {
	encoded, err := m.MarshalBinary()
	if err != nil {
		return 0, fmt.Errorf("%w: %s has no AMQP form: %w", ErrInvalid, what, err)
	}
	return len(encoded), nil
}
