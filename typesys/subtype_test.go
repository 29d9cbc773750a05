package typesys_test

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

const paymentText = `DEFINE MESSAGETYPE Payment;
  NODE payment;
    total: DECIMAL;
    parts: MAP OF LIST OF REFERENCE TO part;
  END;
  NODE part;
    share: REAL;
    whole: REFERENCE TO payment [0..1];
  END;
  ROOT payment;
  CHECK total >= 0;
END;
`

func TestSubtype(t *testing.T) {
	parent := mustParse(t, paymentText)
	const text = `DEFINE MESSAGETYPE Refund EXTENDS Payment;
  NODE payment;
    reason: STRING;
  END;
  NODE part OPEN;
    by: REFERENCE TO clerk;
  END;
  NODE clerk;
  END;
  CHECK reason <> '--;';
END;
`
	refund, err := typesys.ParseSubtype(source.New("", strings.Replace(text, "<> ", "<> -- why\n\t", 1)), parent)
	if err != nil {
		t.Fatal(err)
	}
	if refund.String() != text || parent.String() != paymentText || !refund.Is("Payment") || parent.Is("Refund") {
		t.Errorf("got\n%s%s", parent, refund)
	}
	if c := refund.Checks; len(c) != 2 || c[0].Type != parent || c[1].Source.String() != "reason <> -- why\n\t'--;'" {
		t.Errorf("the checks are %+v", c)
	}

	// What was made for the parent reads the subtype.
	var fields typesys.Projection
	parts := &parent.Root.Fields[1]
	fields.Add(parts)
	fields.Add(&parts.Target.Fields[0])
	for _, m := range []*message.Message{
		jsonBody(t, `{"reason":"late","total":5,"parts":{"a":[{"by":{},"share":0.5,"more":1}]}}`),
		native(t, object("reason", "late", "total", "5", "parts", object("a", []any{object("by", object(), "share", 0.5, "more", true)}))),
	} {
		var doc typesys.Doc
		check(t, "the parent", "", doc.Read(parent, m, 0), `!unknown field "reason"`)
		err := doc.Read(refund, m, 0)
		check(t, "whole", showNode(&doc, parent.Root, doc.Root()), err, `{total=5 parts={"a":[[{share=0.5}]]}}`)
		err = doc.Reread(refund, m, &fields)
		check(t, "in part", showNode(&doc, refund.Root, doc.Root()), err, `{parts={"a":[[{share=0.5}]]}}`)
	}
}

func TestSubtypeErrors(t *testing.T) {
	parent := mustParse(t, strings.Replace(paymentText, "[0..1]", "[1..1]", 1))
	for text, want := range map[string]string{
		"R EXTENDS Payment; NODE payment; total: REAL; END;":                 `1:53: node "payment" already has a field "total", from "Payment"`,
		"R EXTENDS Payment; ROOT part;":                                      `keeps the ROOT of its parent, which is "payment"`,
		"R EXTENDS Payment; NODE part; END; NODE part; END;":                 "defined twice",
		"R EXTENDS Payment; NODE payment; p: REFERENCE TO part [1..1]; END;": "1:74: every",
		"R EXTENDS Other;":         `unknown message type "Other"`,
		"Payment EXTENDS Payment;": "would extend itself",
		"R; NODE n; END; ROOT n;":  `expected a type that EXTENDS "Payment"`,
	} {
		_, err := typesys.ParseSubtype(source.New("", "DEFINE MESSAGETYPE "+text+" END;"), parent)
		check(t, text, "", err, "!"+want)
	}
	_, err := typesys.Parse(source.New("", "DEFINE MESSAGETYPE R EXTENDS Payment; END;"))
	check(t, "no parent", "", err, `!unknown message type "Payment"`)
}
