package typetest

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
)

// Meaning prints what the broker's validator reads in a body, which must be valid. Two bodies
// have the same meaning if no expression can tell them apart.
func Meaning(tb testing.TB, t *typesys.Type, m *message.Message) string {
	tb.Helper()
	var r reading
	if err := r.Read(t, m, 0); err != nil {
		tb.Fatalf("%v\n%s", err, t)
	}
	text, err := json.Marshal(r.node(t.Root, r.Root()))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

type reading struct{ typesys.Doc }

func (r *reading) node(n *typesys.Node, v typesys.Value) map[string]any {
	fields := map[string]any{}
	for slot, f := range n.Fields {
		fields[f.Name] = r.value(&f, r.Field(v, slot))
	}
	return fields
}

func (r *reading) value(f *typesys.Field, v typesys.Value) any {
	switch {
	case v.IsNull():
		return nil
	case f.Item != nil:
		return r.collection(f.Item, v)
	case f.Kind == typesys.Any && v.Kind() == typesys.Any:
		return r.collection(f, v)
	case f.Kind == typesys.Any:
		return []any{v.Kind().String(), r.value(&typesys.Field{Kind: v.Kind()}, v)}
	case f.Kind == typesys.Reference:
		nodes := []any{}
		for _, node := range r.Items(v) {
			nodes = append(nodes, r.node(f.Target, node))
		}
		return nodes
	case f.Kind == typesys.Decimal:
		return r.Decimal(v).String()
	case v.IsText():
		return fmt.Sprintf("%q", r.Bytes(v))
	}
	return v.Int() // the bits of any number
}

func (r *reading) collection(item *typesys.Field, v typesys.Value) any {
	values := []any{}
	for _, value := range r.Items(v) {
		values = append(values, r.value(item, value))
	}
	if !v.IsMap() {
		return values
	}
	members := map[string]any{}
	for i, key := range r.Keys(v) {
		members[string(r.Bytes(key))] = values[i]
	}
	return members
}
