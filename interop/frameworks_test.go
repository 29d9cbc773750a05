package interop

import (
	"testing"
)

// poisonOrder is the oldest large order. Its id is no number, so both programs throw on it.
const poisonOrder = `{"id":"x","date":"2020-01-01","lines":[{"line_no":1,"amout":1,"price":1},{"line_no":2,"amout":1,"price":1}]}`

// TestFrameworkRecipes runs the programs of docs/frameworks.md.
func TestFrameworkRecipes(t *testing.T) {
	t.Parallel()
	for framework, arguments := range map[string]func(url string) []string{
		"spring": func(url string) []string {
			return []string{"--jpmq.url=" + url, "--spring.jms.listener.session.transacted=true"}
		},
		"camel": func(url string) []string { return []string{url} },
	} {
		t.Run(framework, func(t *testing.T) {
			needTool(t, framework+"/ready")
			b := exampleBroker(t, "../examples/frameworks/views.jpmq")
			c := trial{t, goAMQP, b}.connect()
			c.sender("$define").send(text("DEFINE DEFAULTS 'orders'; SET max_deliveries = 2; END;"))
			c.sender("orders").send(text(poisonOrder))

			app, err := start(command(t.Context(), append(javaIn(framework, "billing.Billing"), arguments(b.url())...)...))
			if err != nil {
				t.Fatal(err)
			}
			defer app.kill()
			defer func() {
				if t.Failed() {
					t.Log(app)
				}
			}()
			invoices := c.receiver("invoices")
			for _, want := range []value{invoice(1002, 93.5), invoice(1005, 137.5), invoice(1006, 39)} {
				if got := invoices.receive().Body; !got.Equal(want) {
					t.Errorf("the invoice is %v, want %v", got, want)
				}
			}
			c.receiver("orders.dead").take(poisonOrder)
			wantIDs(t, output(t, jpmq(), "browse", "orders", "--url", b.url()), "1004 1003 1001")
		})
	}
}
