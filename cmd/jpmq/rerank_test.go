package main

import "testing"

func TestParamFlag(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "DEFINE VIEW around; FROM orders; SP date >= $from; OF ABS(COUNT(lines) - $lines) ASC, id; END;")
	near := []string{"around", "--param", "from=DATE '2026-01-01'", "--param", "$lines=0"}
	o.api(append([]string{"explain"}, near...)...).shows("needs a new index", "share an index on (")
	o.api(append([]string{"purge", "--dry-run", "-n", "2"}, near...)...).shows("would purge 2 messages")

	read := func(args ...string) result { return o.run("", args...) }
	read("receive", "orders", "--sp", "id IN ($a, $b)", "--of", "id", "--param", "a=1002", "--param", "b='1004'").printsIDs("1004 1002")
	read("browse", "around").exits(1, `"$from" has no value`)
	read("browse", "orders", "--param", "x=1&sp=TRUE").exits(2, "not one literal")
	read("browse", "orders", "--param", "x").exits(2, "expected NAME=VALUE")
}

func TestRerank(t *testing.T) {
	t.Parallel()
	o := startOperated(t, "")
	o.run("DEFINE QUEUE orders; ACCEPT OrderMessage PRIORITY -CAST(id AS INTEGER); END;", "define", "-").exits(0)
	o.api("rerank", "orders", "--dry-run").shows(`would rerank 6 messages in "orders"; 0 unchanged`)
	o.api("rerank", "orders").shows(`reranked 6 messages in "orders"`)
	o.api("rerank", "orders", "--json").shows(`"unchanged": 6`)
	o.run("", "receive", "orders", "-n", "2").printsIDs("1001 1002")
	o.api("rerank", "ordres").exits(1, `did you mean "orders"`)
}
