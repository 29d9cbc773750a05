package interop

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"time"

	"github.com/Azure/go-amqp"
)

// goScalars has a zero of each type that fmt reads and writes as a value's text.
var goScalars = map[string]any{
	"boolean": false, "float": float32(0), "double": float64(0),
	"ubyte": uint8(0), "ushort": uint16(0), "uint": uint32(0), "ulong": uint64(0),
	"byte": int8(0), "short": int16(0), "int": int32(0), "long": int64(0),
}

// toGo returns what go-amqp encodes as v. It panics on a value that the cases should not have made.
func toGo(v value) any {
	items := make([]any, len(v.Items))
	for i, item := range v.Items {
		items[i] = toGo(item)
	}
	switch v.Type {
	case "null":
		return nil
	case "string":
		return v.Text
	case "symbol":
		return amqp.Symbol(v.Text)
	case "binary", "data":
		return must(hex.DecodeString(v.Text))
	case "uuid":
		return amqp.UUID(must(hex.DecodeString(v.Text)))
	case "timestamp":
		return time.UnixMilli(toGo(scalar("long", v.Text)).(int64))
	case "list", "sequence":
		return items
	case "map":
		entries := map[any]any{}
		for i := 0; i < len(items); i += 2 {
			entries[items[i]] = items[i+1]
		}
		return entries
	case "array":
		array := reflect.Zero(reflect.SliceOf(reflect.TypeOf(items[0])))
		for _, item := range items {
			array = reflect.Append(array, reflect.ValueOf(item))
		}
		return array.Interface()
	}
	x := reflect.New(reflect.TypeOf(goScalars[v.Type]))
	must(fmt.Sscan(v.Text, x.Interface()))
	return x.Elem().Interface()
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// fromGo describes what go-amqp decoded.
func fromGo(x any) value {
	switch x := x.(type) {
	case nil:
		return value{Type: "null"}
	case string:
		return str(x)
	case []byte:
		return octets("binary", x)
	case amqp.UUID:
		return octets("uuid", x[:])
	case time.Time:
		return scalar("timestamp", x.UnixMilli())
	}
	var items []value
	switch r := reflect.ValueOf(x); r.Kind() {
	case reflect.Map:
		for key, item := range r.Seq2() {
			items = append(items, fromGo(key.Interface()), fromGo(item.Interface()))
		}
		return compound("map", items...)
	case reflect.Slice:
		for _, item := range r.Seq2() {
			items = append(items, fromGo(item.Interface()))
		}
		if _, ok := x.([]any); ok {
			return compound("list", items...)
		}
		return compound("array", items...)
	}
	for name, zero := range goScalars {
		if reflect.TypeOf(zero) == reflect.TypeOf(x) {
			return scalar(name, x)
		}
	}
	return scalar(fmt.Sprintf("%T", x), x)
}

func composeGo(spec *message) *amqp.Message {
	optional := func(text string) *string {
		if text == "" {
			return nil
		}
		return &text
	}
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: uint8(spec.Priority)},
		Properties: &amqp.MessageProperties{
			To: optional(spec.To), Subject: optional(spec.Subject), ReplyTo: optional(spec.ReplyTo), GroupID: optional(spec.GroupID),
		},
	}
	if !spec.Expires.IsZero() {
		m.Properties.AbsoluteExpiryTime = &spec.Expires
	}
	if spec.CorrelationID != "" {
		m.Properties.CorrelationID = spec.CorrelationID
	}
	if spec.Properties != nil {
		m.ApplicationProperties = map[string]any{}
	}
	for key, v := range spec.Properties {
		m.ApplicationProperties[key] = toGo(v)
	}
	if spec.Annotations != nil {
		m.Annotations = amqp.Annotations{}
	}
	for key, v := range spec.Annotations {
		m.Annotations[key] = toGo(v)
	}
	switch body := toGo(spec.Body); spec.Body.Type {
	case "data":
		m.Data = [][]byte{body.([]byte)}
	case "sequence":
		m.Sequence = [][]any{body.([]any)}
	default:
		m.Value = body
	}
	return m
}

func describeGo(m *amqp.Message) message {
	spec := message{Body: fromGo(m.Value), Properties: map[string]value{}, Annotations: map[string]value{}}
	switch {
	case m.Data != nil:
		spec.Body = octets("data", m.GetData())
	case m.Sequence != nil:
		spec.Body = compound("sequence", fromGo(m.Sequence[0]).Items...)
	}
	if h := m.Header; h != nil {
		spec.Priority, spec.DeliveryCount = int(h.Priority), int(h.DeliveryCount)
	}
	if p := m.Properties; p != nil {
		text := func(s *string) string {
			if s == nil {
				return ""
			}
			return *s
		}
		spec.To, spec.Subject, spec.ReplyTo, spec.GroupID = text(p.To), text(p.Subject), text(p.ReplyTo), text(p.GroupID)
		spec.CorrelationID, _ = p.CorrelationID.(string)
	}
	for key, x := range m.ApplicationProperties {
		spec.Properties[key] = fromGo(x)
	}
	for key, x := range m.Annotations {
		spec.Annotations[fmt.Sprint(key)] = fromGo(x)
	}
	return spec
}
