package egress

import (
	"bytes"
	"cmp"
	"io"
	"testing"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/annotation"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

func TestRenderAndStreamBothTellWhatTheBrokerKnows(t *testing.T) {
	const now = 1000
	sent := message.Builder{
		Header:      &message.Header{HasTTL: true, TTL: 900},
		Annotations: codec.Map{{Key: codec.Symbol(annotation.Type), Value: "Forged"}},
		Data:        []byte("body"),
	}
	stored, err := sent.Append(nil)
	if err != nil {
		t.Fatal(err)
	}
	forms := map[string]func(*Envelope) ([]byte, error){
		"rendered": func(e *Envelope) ([]byte, error) { return new(Buffer).Render(stored, e, now) },
		"streamed": func(e *Envelope) ([]byte, error) {
			stream, err := Stream(func() io.Reader { return bytes.NewReader(stored) }, e, now)
			if err != nil {
				return nil, err
			}
			return io.ReadAll(stream)
		},
	}
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			out := func(e Envelope) *message.Message {
				var m message.Message
				raw, err := form(&e)
				if err := cmp.Or(err, m.Parse(raw)); err != nil {
					t.Fatal(err)
				}
				return &m
			}

			m := out(Envelope{Type: &rules.Type{Name: "Order"}, Priority: 2.5, Expires: now + 300, Failures: 3})
			typ, _ := m.Annotation(annotation.Type)
			priority, _ := m.Annotation(annotation.Priority)
			if !typ.Is("Order") || priority.Float() != 2.5 || m.Header.TTL != 300 || m.Header.DeliveryCount != 3 {
				t.Errorf("the type is %q, the priority %v and the header %+v", typ.Bytes(), priority.Float(), m.Header)
			}

			m = out(Envelope{Type: rules.Untyped, Dead: true})
			if typ, has := m.Annotation(annotation.Type); has || m.Header.HasTTL {
				t.Errorf("an untyped dead letter has the type %q and the header %+v", typ.Bytes(), m.Header)
			}
		})
	}
}
