package defs_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	payment = "DEFINE MESSAGETYPE Payment; NODE p; total: REAL; END; ROOT p; END;\n"
	// Each subtype comes before its parent.
	payments = "DEFINE MESSAGETYPE Chargeback EXTENDS Reversal; NODE p; bank: STRING; END; END;\n" +
		"DEFINE MESSAGETYPE Reversal EXTENDS Payment; NODE p; reason: STRING; END; END;\n" + payment + orderType
)

// only returns the access of a user who has every right to these names, and none to others.
func only(names ...string) defs.Access {
	sees := func(name string) bool { return slices.Contains(names, name) }
	return defs.Access{Sees: sees, Check: func(_ auth.Right, name string) error {
		if !sees(name) {
			return errors.New("no right")
		}
		return nil
	}}
}

func TestRedefiningAParentRebuildsItsSubtypes(t *testing.T) {
	old := mustApply(t, &defs.Catalog{}, payments+"DEFINE QUEUE q; ACCEPT Chargeback PRIORITY total; END;")
	c := mustApply(t, old, strings.Replace(payment, "total:", "fee: OPTIONAL REAL; total:", 1))
	chargeback := c.Types["Chargeback"]
	if got := fmt.Sprint(chargeback.Root.FieldNames()); got != "[fee total reason bank]" || chargeback.Parent.Parent != c.Types["Payment"].Type {
		t.Errorf("Chargeback has the fields %s", got)
	}
	if c.Queues["q"].Accepts[0].Type != chargeback.Type || chargeback.Text != old.Types["Chargeback"].Text || c.Types["Order"] != old.Types["Order"] {
		t.Error("the queue is stale, or too much has changed")
	}
	if again := mustApply(t, old, payments); again.Types["Chargeback"] != old.Types["Chargeback"] || again.Queues["q"] != old.Queues["q"] {
		t.Error("the same text made new objects")
	}
	if got := len(c.Family("Reversal")); got != 2 {
		t.Errorf("Reversal has a family of %d", got)
	}
}

func TestSubtypeErrors(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, payments+"DEFINE QUEUE q; ACCEPT Payment; SET default_type = Reversal; END;")
	var chain, fan strings.Builder
	for i := range 40 {
		fmt.Fprintf(&chain, "DEFINE MESSAGETYPE T%d EXTENDS T%d; END;\n", i+1, i)
		fmt.Fprintf(&fan, "DEFINE MESSAGETYPE T%d EXTENDS Big; END;\n", i)
	}
	for text, want := range map[string]string{
		"DEFINE MESSAGETYPE A EXTENDS Paymnt; END;":                                                                          `1:30: unknown message type "Paymnt"; did you mean "Payment"?`,
		"DEFINE MESSAGETYPE A EXTENDS A; END;":                                                                               `1:30: type "A" would extend itself`,
		"DEFINE MESSAGETYPE A EXTENDS B; END; DEFINE MESSAGETYPE B EXTENDS A; END;":                                          `type "B" would extend itself`,
		"DEFINE MESSAGETYPE Payment EXTENDS Chargeback; END;":                                                                `1:36: type "Payment" would extend itself`,
		"DEFINE MESSAGETYPE A EXTENDS Reversal; END; DEFINE MESSAGETYPE Payment EXTENDS Chargeback; END;":                    `type "Payment" would extend itself`,
		strings.Replace(payment, "total:", "bank:", 1):                                                                       `1:20: this change breaks the subtype "Chargeback"`,
		"DEFINE MESSAGETYPE Reversal EXTENDS Order; END;":                                                                    `this change to type "Reversal" breaks queue "q"`,
		chain.String() + "DEFINE MESSAGETYPE T0 EXTENDS Payment; END;":                                                       "at most 32 ancestors",
		fan.String() + "DEFINE MESSAGETYPE Big; NODE n; e: ENUM ('" + strings.Repeat("x", 200_000) + "'); END; ROOT n; END;": "--max-definition-size",
		"DEFINE QUEUE r; ACCEPT Reversal; SET default_type = Payment; END;":                                                  `1:38: queue "r" has no ACCEPT for its default_type; add ACCEPT Payment;`,
		"DEFINE QUEUE r; SET default_type = Payment; END;":                                                                   "has no ACCEPT for its default_type",
		"DEFINE QUEUE r; ACCEPT Order; SET default_type = Ordr; END;":                                                        `unknown message type "Ordr"; did you mean "Order"?`,
		"DEFINE QUEUE r; ACCEPT Order; SET default_type = Order, Payment; END;":                                              "default_type: expected the name of a type",
	} {
		_, err := apply(c, text)
		wantError(t, text, err, want)
	}
	all := only("Payment", "Reversal", "Chargeback", "q")
	wantError(t, "drop", c.CanDropType(all, "Payment"), `the type "Reversal" extends "Payment"`)
	wantError(t, "drop", c.WithoutType("Chargeback").CanDropType(all, "Reversal"), `"Reversal" is the default_type of queue "q"`)
	if err := c.CanDropType(all, "Chargeback"); err != nil {
		t.Error(err)
	}
}

func TestChecksAreCompiled(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, payments+"DEFINE MESSAGETYPE Big EXTENDS Payment; CHECK total > 100; END; DEFINE MESSAGETYPE Huge EXTENDS Big; END;")
	if c.Types["Payment"].Checks != nil || c.Types["Huge"].Checks == nil {
		t.Error("a check belongs to its type and to the subtypes")
	}
	for text, want := range map[string]string{
		"DEFINE MESSAGETYPE Big EXTENDS Payment;\nCHECK totl > 1; END;": `2:7: node "p" of Big has no field "totl"`,
		strings.Replace(payment, "REAL", "BOOLEAN", 1):                  `this change breaks the subtype "Big"`,
	} {
		_, err := apply(c, text)
		wantError(t, text, err, want)
	}
}

func TestSubtypesAndRights(t *testing.T) {
	c := mustApply(t, &defs.Catalog{}, payments+"DEFINE QUEUE q; ACCEPT Reversal; END;")
	if got := fmt.Sprint(c.VisibleTypes(only("q"))); got != "[Chargeback Payment Reversal]" {
		t.Errorf("a user of the queue sees %s", got)
	}
	_, err := c.ApplyAs(only("Mine"), source.New("", "DEFINE MESSAGETYPE Mine EXTENDS Payment; END;"), defs.Limits{})
	wantError(t, "a hidden parent", err, `unknown message type "Payment"`)

	_, err = c.ApplyAs(only("Payment"), source.New("", strings.Replace(payment, "total:", "bank:", 1)), defs.Limits{})
	err = errors.Join(err, c.CanDropType(only("Payment"), "Payment"))
	if text := err.Error(); strings.Count(text, defs.Hidden) != 2 || strings.Contains(text, "Chargeback") || strings.Contains(text, "Reversal") {
		t.Errorf("hidden subtypes: %s", text)
	}
}

func TestAcceptedAndImpliedTypes(t *testing.T) {
	types := mustApply(t, &defs.Catalog{}, payments+"DEFINE QUEUE q; ACCEPT Payment; END;")
	for _, c := range []struct{ clauses, forChargeback, implied string }{
		{"", "", ""},
		{"ACCEPT Order;", "", "Order"},
		{"ACCEPT Payment;", "Payment", "Payment"},
		{"ACCEPT Reversal; ACCEPT Payment;", "Reversal", "Payment"},
		{"ACCEPT Order; ACCEPT Payment;", "Payment", ""},
		{"ACCEPT Order; ACCEPT Payment; SET default_type = Order;", "Payment", "Order"},
		{`ACCEPT Payment; SET default_type = "Reversal";`, "Payment", "Reversal"},
		{"ACCEPT Payment; SET default_type = 'Reversal';", "Payment", "Reversal"},
	} {
		next := mustApply(t, types, "DEFINE QUEUE q; "+c.clauses+" END;")
		q := mustApply(t, &defs.Catalog{}, stored(next)).Queues["q"]
		var forChargeback, implied string
		if a := q.AcceptFor(next.Types["Chargeback"].Type); a != nil {
			forChargeback = a.Type.Name
		}
		if typ := q.ImpliedType(); typ != nil {
			implied = typ.Name
		}
		if forChargeback != c.forChargeback || implied != c.implied {
			t.Errorf("%s takes a Chargeback as %q, and implies %q", c.clauses, forChargeback, implied)
		}
		warnings := strings.Join(next.Warnings, "\n")
		if ambiguous := c.clauses != "" && c.implied == ""; ambiguous != strings.HasSuffix(warnings, "add SET default_type = Payment;") {
			t.Errorf("%s warns %q", c.clauses, warnings)
		}
		if again := mustApply(t, next, q.Text); len(again.Warnings) > 0 {
			t.Errorf("%s warns again: %q", c.clauses, again.Warnings)
		}
	}
}

func TestCommentsAreKept(t *testing.T) {
	texts := []string{
		"-- Money in.\nDEFINE MESSAGETYPE Payment;\n  NODE p; total: REAL; END; -- in euros\n  ROOT p;\nEND; -- that is all\n",
		"DEFINE QUEUE q;\n  -- Big ones first.\n  ACCEPT Payment PRIORITY total;\nEND;\n",
		"-- For the auditors.\nDEFINE VIEW v; FROM q; END;\n",
	}
	c := mustApply(t, &defs.Catalog{}, strings.ReplaceAll(strings.Join(texts, "\n"), "\n", "\r\n"))
	if got := []string{c.Types["Payment"].Text, c.Queues["q"].Text, c.Views["v"].Text}; !slices.Equal(got, texts) {
		t.Errorf("got %q", got)
	}
	next := mustApply(t, c, payment)
	if now := next.Types["Payment"]; now.Type != c.Types["Payment"].Type || now.Text != now.Canonical || next.Queues["q"] != c.Queues["q"] {
		t.Errorf("dropping the comments changed more than the text, which is\n%s", now.Text)
	}
}
