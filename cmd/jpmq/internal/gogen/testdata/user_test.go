// These tests run beside generated files: see TestGeneratedCode.
package messages

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker/client"
)

type body interface {
	ToMessage() *amqp.Message
	FromMessage(*amqp.Message) error
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T) *amqp.Session {
	conn := must(amqp.Dial(t.Context(), url, nil))
	t.Cleanup(func() { conn.Close() })
	return must(conn.NewSession(t.Context(), nil))
}

func TestRelay(t *testing.T) {
	session := connect(t)
	for i, newBody := range bodies {
		receiver := must(session.NewReceiver(t.Context(), fmt.Sprint("in", i), &amqp.ReceiverOptions{Credit: bodiesPerType}))
		sender := must(session.NewSender(t.Context(), fmt.Sprint("out", i), nil))
		for range bodiesPerType {
			v := newBody()
			if err := v.FromMessage(must(receiver.Receive(t.Context(), nil))); err != nil {
				t.Fatal(err)
			}
			if err := sender.Send(t.Context(), v.ToMessage(), nil); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRoundTrip(t *testing.T) {
	session := connect(t)
	sent := Order{
		ID: "017", ID_2: new(int64(-300)), ShipTo: new(""), Type: new(false), ToMessage_2: []byte{},
		Date: new(time.UnixMilli(-1500).UTC()), ItemIDs: []int64{}, Lines: []OrderLine{{Price: 9.8}},
	}
	// On an untyped queue, the message's own type is checked.
	if err := must(session.NewSender(t.Context(), "untyped", nil)).Send(t.Context(), sent.ToMessage(), nil); err != nil {
		t.Fatal(err)
	}
	got := Order{Tags: []string{"left over"}}
	if err := got.FromMessage(must(must(session.NewReceiver(t.Context(), "untyped", nil)).Receive(t.Context(), nil))); err != nil {
		t.Fatal(err)
	}
	sent.Lines[0].Item = OrderType_2{X名前: []time.Time{}, Hash: []byte{}} // nil is sent as empty where a field is required
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v\nsent %+v", got, sent)
	}
}

func TestTheGoHelper(t *testing.T) {
	c := must(client.Config{URLs: []string{url}, Create: true}.Dial(t.Context()))
	defer c.Close()
	sent := Order{ID: "7", ShipTo: new("Graz"), Lines: []OrderLine{{Price: 9.8}}}
	for _, body := range []any{sent, &sent} {
		if err := c.Enqueue(t.Context(), "helped", body); err != nil {
			t.Fatal(err)
		}
		var got Order
		must(c.Dequeue(t.Context(), client.Query{Queue: "helped", Type: OrderType, SP: "SUM(lines.price) > 9"}, &got))
		if got.ID != "7" || *got.ShipTo != "Graz" {
			t.Errorf("got %+v", got)
		}
	}
}

func TestArraysAndUnknownFields(t *testing.T) {
	var m amqp.Message
	if err := m.UnmarshalBinary(must((&amqp.Message{Value: map[string]any{
		"id": amqp.UUID{}, "itemIds": []uint16{1, 2}, "tags": []amqp.Symbol{"a"}, "added later": 1,
		"lines": []map[any]any{{"price": 1, "item": map[string]any{"名前": []time.Time{time.Unix(0, 0)}, "hash": []byte{1}}}},
	}}).MarshalBinary())); err != nil {
		t.Fatal(err)
	}
	var got Order
	err := got.FromMessage(&m)
	if want := "00000000-0000-0000-0000-000000000000 [1 2] [a] [{1 {[1970-01-01 00:00:00 +0000 UTC] [1]}}]"; err != nil ||
		fmt.Sprint(got.ID, " ", got.ItemIDs, got.Tags, got.Lines) != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestErrors(t *testing.T) {
	const item = `{"名前":[],"hash":""}`
	for want, m := range map[string]amqp.Message{
		`Order: lines[1].price: expected REAL, got string "9,80"`:         {Value: `{"id":1,"lines":[{"price":1,"item":` + item + `},{"price":"9,80"}]}`},
		`Order: lines.item.名前[0]: expected DATE, got string "2026-02-30"`: {Value: `{"id":1,"lines":{"price":1,"item":{"名前":["2026-02-30"]}}}`},
		`Order: lines.item: expected one node, got 2`:                     {Value: `{"id":1,"lines":{"price":1,"item":[` + item + "," + item + `]}}`},
		`Order: lines.item: expected one node, got 0`:                     {Value: `{"id":1,"lines":{"price":1,"item":[]}}`},
		`Order: ID: expected INTEGER, got number 9007199254740992.5`:      {Value: `{"id":1,"ID":9007199254740992.5}`},
		`Order: ID: expected INTEGER, got uint64`:                         {Value: map[string]any{"id": 1, "ID": uint64(1 << 63)}},
		`Order: ship-to: expected STRING, got number 1`:                   {Value: `{"id":1,"ship-to":1}`},
		`Order: itemIds: expected a list, got []uint8`:                    {Value: map[string]any{"id": 1, "itemIds": []byte{1}}},
		`Order: id: expected IDENT, got nothing`:                          {Value: `{}`},
		`Order: expected a map, got int`:                                  {Value: 7},
		`Order: the body is neither a map nor JSON`:                       {},
		`Order: invalid JSON: unexpected EOF`:                             {Value: `{"id":`},
		`Order: invalid JSON: there is more after the first value`:        {Value: `{} {}`},
		`Order: the message is of type "Invoice"`:                         {Value: `{}`, Annotations: amqp.Annotations{"x-opt-jpmq-type": "Invoice"}},
	} {
		v := Order{ID: "kept"}
		if err := v.FromMessage(&m); err == nil || err.Error() != want || v.ID != "kept" {
			t.Errorf("got %v and the id %q, want %s", err, v.ID, want)
		}
	}
}
