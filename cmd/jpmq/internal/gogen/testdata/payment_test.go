// These tests run beside generated files: see TestGeneratedCode.
package messages

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// relay sends a message through an untyped queue, where the broker checks its own type.
func relay(t *testing.T, m *amqp.Message) (*amqp.Message, error) {
	session := connect(t)
	if err := must(session.NewSender(t.Context(), t.Name(), nil)).Send(t.Context(), m, nil); err != nil {
		return nil, err
	}
	receiver := must(session.NewReceiver(t.Context(), t.Name(), nil))
	got := must(receiver.Receive(t.Context(), nil))
	if err := receiver.AcceptMessage(t.Context(), got); err != nil {
		return nil, err
	}
	return got, receiver.Close(t.Context())
}

func TestAnOpenPayloadLosesNothing(t *testing.T) {
	for digits, kept := range map[string]any{"0.1": 0.1, "0.12345678901234567890123": json.Number("0.12345678901234567890123")} {
		want := Payment{
			Total: "409.90", State: PaymentState3dSecure, Created: time.UnixMilli(1769851800250).UTC(),
			Labels: map[string]string{"tier": "gold"}, Route: [][]*float64{{new(1.5), nil}, {}},
			Extra:      map[string]any{"ids": []any{int64(9007199254740993), nil}, "none": map[string]any{}},
			Undeclared: map[string]any{"rate": kept},
		}
		var read, relayed Payment
		err := read.FromMessage(&amqp.Message{Value: `{"total": 409.90, "state": "3d-secure", "created": 1769851800.25, "labels": {"tier": "gold"},
			"route": [[1.5, null], []], "extra": {"ids": [9007199254740993, null], "none": {}}, "rate": ` + digits + "}"})
		if err == nil {
			err = relayed.FromMessage(must(relay(t, read.ToMessage())))
		}
		if err != nil || !reflect.DeepEqual(read, want) || !reflect.DeepEqual(relayed, want) {
			t.Errorf("%v\nread    %+v\nrelayed %+v\nwant    %+v", err, read, relayed, want)
		}
	}
}

func TestARequiredDateLeftAtZeroIsRefused(t *testing.T) {
	now := time.Now()
	for path, p := range map[string]Payment{
		"Payment: created: ": {Total: "1"},
		".due[1]: ":          {Total: "1", Created: now, Parts: map[string]PaymentPart{"a": {Due: []time.Time{now, {}}}}},
	} {
		_, sent := relay(t, p.ToMessage())
		for _, err := range []error{p.Validate(), sent} {
			if text := fmt.Sprint(err); !strings.Contains(text, path) || !strings.Contains(text, "left at zero") {
				t.Errorf("want a refusal at %s, got %v", path, err)
			}
		}
	}
	// An optional date has nil for "not set", so its zero is meant.
	p := Payment{Total: "1", Created: now, Parts: map[string]PaymentPart{"a": {Settled: new(time.Time)}}}
	if _, err := relay(t, p.ToMessage()); err != nil || p.Validate() != nil {
		t.Error(err, p.Validate())
	}
	p.Total = "9,80"
	if got := fmt.Sprint(p.Validate()); got != `Payment: total: expected DECIMAL, got string "9,80"` {
		t.Error(got)
	}
}

func TestAParentReadsItsSubtypes(t *testing.T) {
	refund := Refund{Total: "5", State: RefundStatePaid, Created: time.Now(), Reason: "late"}
	m := must(relay(t, refund.ToMessage()))
	m.Annotations["x-opt-jpmq-extends"] = []any{"Payment"}
	var p Payment
	if err := p.FromMessage(m); err != nil || p.State != PaymentStatePaid || p.Undeclared["reason"] != "late" {
		t.Errorf("got %+v, %v", p, err)
	}
	if got := fmt.Sprint(refund.FromMessage(must(relay(t, p.ToMessage())))); got != `Refund: the message is of type "Payment"` {
		t.Error(got)
	}
}
