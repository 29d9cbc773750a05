package typesys_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// failer is what testing.TB and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustParse(t failer, text string) *typesys.Type {
	t.Helper()
	typ, err := typesys.Parse(source.New("", text))
	if err != nil {
		t.Fatalf("%v", err)
	}
	return typ
}

// typeOf returns the type T whose root r has these fields. They may refer to
// r itself, and to a node with one optional field.
func typeOf(t failer, fields string) *typesys.Type {
	t.Helper()
	return mustParse(t, "DEFINE MESSAGETYPE T; NODE r; "+fields+"; END; NODE leaf; n: OPTIONAL INTEGER; END; ROOT r; END;")
}

func object(pairs ...any) codec.Map {
	m := codec.Map{}
	for i := 0; i < len(pairs); i += 2 {
		m = append(m, codec.Pair{Key: pairs[i], Value: pairs[i+1]})
	}
	return m
}

func encode(t failer, b message.Builder) []byte {
	t.Helper()
	raw, err := b.Append(nil)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return raw
}

func parseMessage(t failer, raw []byte) *message.Message {
	t.Helper()
	var m message.Message
	if err := m.Parse(raw); err != nil {
		t.Fatalf("%v", err)
	}
	return &m
}

func native(t failer, body any) *message.Message {
	t.Helper()
	return parseMessage(t, encode(t, message.Builder{Value: body}))
}

func jsonBody(t failer, text string) *message.Message {
	t.Helper()
	return native(t, []byte(text))
}

// read validates m, and prints all that the accessors give.
func read(typ *typesys.Type, m *message.Message) (string, error) {
	var doc typesys.Doc
	if err := doc.Read(typ, m, 0); err != nil {
		return "", err
	}
	return showNode(&doc, typ.Root, doc.Root()), nil
}

func showNode(doc *typesys.Doc, n *typesys.Node, node typesys.Value) string {
	var fields []string
	for slot, f := range n.Fields {
		if v := doc.Field(node, slot); !v.IsNull() {
			fields = append(fields, f.Name+"="+show(doc, &f, v))
		}
	}
	return "{" + strings.Join(fields, " ") + "}"
}

func show(doc *typesys.Doc, f *typesys.Field, v typesys.Value) string {
	var items []string
	switch {
	case v.IsNull():
		return "null"
	case f.Map:
		for _, key := range doc.Keys(v) {
			items = append(items, fmt.Sprintf("%q:%s", doc.Bytes(key), show(doc, f.Item, doc.Lookup(v, doc.Bytes(key)))))
		}
		return "{" + strings.Join(items, " ") + "}"
	case f.List:
		for _, item := range doc.Items(v) {
			items = append(items, show(doc, f.Item, item))
		}
		return fmt.Sprint(items)
	case f.Kind == typesys.Reference:
		for _, node := range doc.Items(v) {
			items = append(items, showNode(doc, f.Target, node))
		}
		return fmt.Sprint(items)
	case f.Kind == typesys.Any:
		return showAny(doc, f, v)
	case v.IsText():
		return strconv.Quote(string(doc.Bytes(v)))
	case f.Kind == typesys.Decimal:
		return doc.Decimal(v).String()
	case f.Kind == typesys.Real:
		return fmt.Sprint(v.Float())
	case f.Kind == typesys.Boolean:
		return fmt.Sprint(v.Bool())
	}
	return fmt.Sprint(v.Int())
}

func showAny(doc *typesys.Doc, f *typesys.Field, v typesys.Value) string {
	switch {
	case v.IsList() || v.IsMap():
		return show(doc, &typesys.Field{List: v.IsList(), Map: v.IsMap(), Item: f}, v)
	case v.Kind() == typesys.Any:
		return "opaque"
	}
	return v.Kind().String() + " " + show(doc, &typesys.Field{Kind: v.Kind()}, v)
}

// check holds a result against want, which is the printed Doc, or "!" and a
// part of the error.
func check(t *testing.T, input any, got string, err error, want string) {
	t.Helper()
	part, wantErr := strings.CutPrefix(want, "!")
	if wantErr && (err == nil || !strings.Contains(err.Error(), part)) || !wantErr && (err != nil || got != want) {
		t.Errorf("%.200v\n got %s, error %v\nwant %s", input, got, err, want)
	}
}
