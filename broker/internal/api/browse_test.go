package api_test

import (
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker"
)

func TestDeadLettersOutliveTheirSource(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1, 2, 3)
	before := time.Now().Truncate(time.Millisecond)
	for _, why := range []string{"No Stock", "bad address", "no stock left"} {
		r.killJob(why)
	}
	r.call("DELETE /queues/big").ok()
	r.call("DELETE /queues/jobs").ok()
	r.call("GET /queues/jobs.dead").has("dead_letter_of", "<nil>", "dead_letters", "3")

	const browse = "GET /queues/jobs.dead/messages"
	r.call(browse+query("dead_reason", "no stock", "dead_from", "jobs")).has("messages.*.body.n", "[3 1]", "matched", "2")
	if died, err := time.Parse(time.RFC3339, r.call(browse).get("messages.0.dead.time")); err != nil || died.Before(before) || died.After(time.Now()) {
		t.Errorf("it died at %v (%v), and was alive at %v", died, err, before)
	}
	r.call(browse+query("dead_from", "job")).has("matched", "0")
	r.call("POST /queues/jobs.dead/purge", `{"dead_reason": "address"}`).has("done", "1")
	r.call("GET /queues/jobs.dead").has("dead_letters", "2")
}

func TestTheCallerLearnsItsRights(t *testing.T) {
	admin, ann, reader := startGuarded(t)
	admin.call("GET /overview").has("rights", "map[define:all receive:all send:all]")
	reader.call("GET /overview").has("rights", "map[define:none receive:some send:none]")
	ann.call("GET /queues/blind").has("rights", "map[define:true receive:false send:false]")
	reader.call("GET /definitions").has("*.may_define", "[false false]")
	admin.call("GET /queues/part").has("sp", "id > 1")
}
