package api_test

import (
	"testing"

	"github.com/jpmq/jpmq/broker"
)

func TestParams(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("POST /definitions", "DEFINE VIEW near; FROM jobs; SP n <> $not; OF ABS(n - $x) ASC; END;").ok()
	r.sendJobs("jobs", 1, 2, 3, 4, 5)

	r.call("GET /queues/near/messages"+query("$x", "3.9", "$not", "4")).has("messages.*.body.n", "[3 5 2 1]")
	r.call("GET /queues/jobs/messages"+query("sp", "@enqueued <= NOW() AND n < $x", "$x", "2")).has("matched", "1")
	r.call("GET /queues/near/messages"+query("$x", "1")).fails(400, `"$not" has no value`)
	r.call("GET /queues/jobs/messages"+query("$x", "1")).fails(400, "no SP or OF uses it")
	r.call("GET /queues/jobs/messages"+query("sp", "n = $x", "$x", "1 OR TRUE")).fails(400, "not one literal")
	r.call("GET /queues"+query("$x", "1")).fails(400, "unknown query parameter")

	explain := func(body string) answer { return r.call("POST /explain", body) }
	explain(`{"queue": "near", "expression": "n * $y", "params": {"x": 1, "not": 2, "y": 2.5}, "sample": {"body": {"n": 2}}}`).
		has("terms.0.value", "5", "sample.selected", "false", "plan.strategy", "scan", "plan.index", "an index on (n)")
	explain(`{"queue": "jobs", "sp": "note = $s", "params": {"s": "' OR ''='"}}`).has("terms.0.text", "note = ''' OR ''''='''")
	explain(`{"queue": "jobs", "sp": "n = $x", "params": {"x": "1"}}`).fails(400, `the value of "$x"`)
	explain(`{"queue": "jobs", "sp": "n = $x", "params": {"x": 1, "x": 2}}`).fails(400, "given twice")
	explain(`{"queue": "jobs", "sp": "n = $x", "params": {"x": [1]}}`).fails(400, "must be a number")
	explain(`{"queue": "jobs", "sp": "n = $x", "params": 1}`).fails(400, "must be an object")
	explain(`{"queue": "events", "sp": "@enqueued < NOW()"}`).fails(400, "can read NOW()")

	plan := r.call("POST /queues/near/purge", `{"limit": 2, "params": {"x": 1, "not": 1}, "dry_run": true}`).has("done", "2").get("plan")
	r.call("POST /queues/near/purge", `{"plan": "`+plan+`"}`).has("done", "2")
	r.call("GET /queues/jobs/messages").has("messages.*.body.n", "[5 4 1]")
}

func TestRerank(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 0, 1, 2)
	r.call("POST /definitions", "DEFINE QUEUE jobs; ACCEPT Job PRIORITY -n; END;").ok()

	r.call("POST /queues/jobs/rerank?dry_run=true").has("changed", "2", "unchanged", "1", "skipped", "0")
	r.call("POST /queues/jobs/rerank", `{"dry_run": true}`).fails(400, "takes no body")
	r.call("GET /queues/jobs/messages").has("messages.*.body.n", "[2 1 0]")
	r.call("POST /queues/jobs/rerank").has("changed", "2")
	r.call("GET /queues/jobs/messages").has("messages.*.body.n", "[0 1 2]")
	r.call("POST /queues/big/rerank").fails(400, "is a view")
	r.call("POST /queues/nowhere/rerank").fails(404, "nowhere")
}

func TestRerankTakesTheRightsToDefineAndReceive(t *testing.T) {
	_, ann, reader := startGuarded(t)
	reader.call("POST /queues/orders/rerank").fails(403, "define right")
	ann.call("POST /queues/blind/rerank").fails(403, "receive right")
	ann.call("POST /queues/ann.inbox/rerank").ok()
}
