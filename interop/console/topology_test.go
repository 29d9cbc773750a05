package console

import "testing"

func TestFeedsAndDefaults(t *testing.T) {
	s := startShop(t)
	check(t, s.Define(`
		DEFINE DEFAULTS 'eu.#'; SET ttl = '1h'; SET dedup_window = '1m'; END;
		DEFINE QUEUE eu.billing; FROM shipments WHERE @routing_key = '<b>eu</b>'; FROM 'refunds.#'; SET max_deliveries = 5; END;`))
	p := s.open("")
	p.click("tbody a", "shipments")
	p.see("h1", "shipments") // the list before it has such a link too
	p.click("main a", "eu.billing")
	p.see("main", "Fed by shipments, 'refunds.#'.")
	p.click("[role=tab]", "Definition")
	p.see("tr", "shipments @routing_key = '<b>eu</b>'")
	p.see("tr", "max_deliveries 5 its own SET")
	p.see("tr", "No effect here, since it needs dedup_by")
	p.click("tbody a", "DEFAULTS 'eu.#'")
	p.click("button", "Drop…")
	p.click("dialog button.danger", "Drop")
	p.see("body", "Dropped the defaults eu.#.")
}
