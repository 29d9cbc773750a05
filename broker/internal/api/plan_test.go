package api_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

const dryRun = `{"dry_run": true}`

// confirmation returns the body that carries out a dry run.
func (a answer) confirmation() string { return fmt.Sprintf(`{"plan": %q}`, a.ok().get("plan")) }

func (r *rig) holdsJobs(queue, want string) {
	r.t.Helper()
	r.call("GET /queues/"+queue+"/messages?type=Job&of=n+ASC").has("messages.*.body.n", want)
}

func TestAPlanSparesLaterArrivals(t *testing.T) {
	t.Parallel()
	for _, route := range []string{"POST /queues/jobs/purge", "POST /queues/big/purge", "POST /queues/jobs/move?to=plain"} {
		r := startDefined(t, broker.Config{})
		none := r.call(route, dryRun).has("done", "0")
		r.sendJobs("jobs", 3, 4, 5, 6, 7)
		five := r.call(route, dryRun).has("done", "5")
		r.sendJobs("jobs", 100, 200, 300)
		r.call(route, none.confirmation()).has("done", "0")
		r.call(route, five.confirmation()).has("done", "5", "matched", "5")
		r.holdsJobs("jobs", "[100 200 300]")
	}
}

func TestAPlanSparesWhatWasHeldAndAccountsForWhatLeft(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1, 2, 3, 4)
	receiver, m := r.hold("jobs")
	dry := r.call("POST /queues/jobs/purge", dryRun).has("done", "3", "skipped", "1")
	ok(t, receiver.ReleaseMessage(t.Context(), m))
	ok(t, receiver.Close(t.Context()))
	r.call("POST /queues/jobs/purge", `{"sp": "n = 1"}`).has("done", "1")
	r.call("POST /queues/jobs/purge", dry.confirmation()).has("done", "2", "skipped", "2", "matched", "4")
	r.holdsJobs("jobs", "[4]")
}

func TestAPlanWorksOnceForItsOwnUserAndRequest(t *testing.T) {
	t.Parallel()
	dir, all := t.TempDir(), []string{"*"}
	for _, name := range []string{"ann", "bob"} {
		ok(t, broker.AddUser(dir, name, "secret", broker.Rights{Send: all, Receive: all, Define: all}))
	}
	ann := startDefined(t, broker.Config{DataDir: dir}).as("ann")
	bob := ann.as("bob")
	ann.sendJobs("jobs", 1)
	const move = "POST /queues/jobs/move?to=plain"
	dry := ann.call(move, dryRun)
	id := dry.get("plan")

	bob.call(move, dry.confirmation()).fails(409, "no such plan")
	bob.call("GET /plans/"+id).fails(409, "no such plan")
	bob.call("DELETE /plans/"+id).fails(409, "no such plan")
	for _, other := range []string{"POST /queues/jobs/purge", "POST /queues/jobs/move?to=events", "POST /queues/big/move?to=plain"} {
		ann.call(other, dry.confirmation()).fails(400, "another request")
	}
	ann.call("DELETE /queues/jobs?discard=true&plan="+id).fails(400, "another request")
	ann.call(move, `{"plan": ""}`).fails(400, "plan is empty")
	ann.call(move, `{"plan": null}`).fails(400, "plan is empty")
	ann.call(move, `{"limit": 1, "plan": "`+id+`"}`).fails(400, "alone")
	ann.call(move, `{"dry_run": true, "plan": "`+id+`"}`).fails(400, "alone")

	const plansPerUser = 100
	bobsFirst := bob.call(move, dryRun)
	for range plansPerUser {
		bob.call(move, dryRun).ok()
	}
	bob.call(move, bobsFirst.confirmation()).fails(409, "too old")
	ann.call(move, dry.confirmation()).has("done", "1")
	ann.call(move, dry.confirmation()).fails(409, "used up").has("error.code", "stale_plan")
}

func TestAMoveTellsWhatItReplacesAndReplacesNothingElse(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	ok(t, r.broker.Define("DEFINE QUEUE latest; ACCEPT Job; SET last_value_by = note; END;"))
	send := func(to, note string, n int) {
		r.call("POST /queues/"+to+"/messages", fmt.Sprintf(`{"body": {"n": %d, "note": %q}}`, n, note)).ok()
	}
	for n, note := range []string{"counted", "twice", "twice", "arrives", "renewed", "alone"} {
		send("jobs", note, n)
	}
	send("latest", "counted", 10)
	send("latest", "renewed", 11)

	const move = "POST /queues/jobs/move?to=latest"
	dry := r.call(move, dryRun).has("done", "6", "replaced", "3")
	send("latest", "arrives", 12)
	send("latest", "renewed", 13)
	done := r.call(move, dry.confirmation()).has("done", "4", "replaced", "2", "refused", "2")
	if reason := done.get("refusals.0.reason"); !strings.Contains(reason, "did not count") {
		t.Errorf("the reason is %q", reason)
	}
	r.holdsJobs("latest", "[0 2 5 12 13]")

	r.call(move, "{}").has("done", "2", "replaced", "2")
	r.holdsJobs("latest", "[0 2 3 4 5]")
}

// flood stores count jobs, whose n counts from 0.
func (r *rig) flood(to string, count int) {
	r.t.Helper()
	ctx := r.t.Context()
	sender, err := r.session().NewSender(ctx, to, nil)
	ok(r.t, err)
	receipts := make([]amqp.SendReceipt, count)
	for n := range receipts {
		receipts[n], err = sender.SendWithReceipt(ctx, amqp.NewMessage(fmt.Appendf(nil, `{"n": %d}`, n)), nil)
		ok(r.t, err)
	}
	for _, receipt := range receipts {
		_, err := receipt.Wait(ctx)
		ok(r.t, err)
	}
}

func TestAMoveReplacesItsOwnEarlierRounds(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	ok(t, r.broker.Define("DEFINE QUEUE latest; ACCEPT Job; SET last_value_by = n > 0; END;"))
	r.flood("jobs", 1200)
	const move = "POST /queues/jobs/move?to=latest"
	dry := r.call(move, dryRun).has("done", "1200", "replaced", "1198")
	r.call(move, dry.confirmation()).has("done", "1200", "replaced", "1198")
	r.holdsJobs("latest", "[0 1199]")
}

func TestAMoveShowsProgressAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	const total = 10_000
	r := startDefined(t, broker.Config{})
	r.flood("jobs", total)

	from, to := "jobs", "plain"
	route := func() string { return "POST /queues/" + from + "/move?to=" + to }
	dry := r.call(route(), dryRun)
	r.call("GET /plans/"+dry.get("plan")).has("total", strconv.Itoa(total), "done", "0")
	r.call("DELETE /plans/" + dry.get("plan")).ok()
	r.call(route(), dry.confirmation()).has("done", "0", "cancelled", strconv.Itoa(total))

	// A move may end before it is seen under way. Then there is another, in the other direction.
	for range 20 {
		dry := r.call(route(), dryRun)
		body, plan := dry.confirmation(), "/plans/"+dry.get("plan")
		answered := make(chan answer, 1)
		go func() {
			defer close(answered)
			answered <- r.call(route(), body)
		}()
		for done := "0"; done == "0"; { // until it has moved some, or is gone
			done = r.call("GET " + plan).get("done")
		}
		r.call("DELETE " + plan)
		if result := (<-answered).ok(); result.get("cancelled") != "<nil>" {
			r.call("GET /queues/"+to).has("messages", result.get("done"))
			r.call("GET /queues/"+from).has("messages", result.get("cancelled"))
			if slices.Contains([]string{"0", strconv.Itoa(total)}, result.get("done")) {
				t.Errorf("the progress was not that of a move under way: %s", result.body)
			}
			return
		}
		from, to = to, from
	}
	t.Error("no move was stopped")
}

func TestAPlannedDropTakesOnlyWhatWasCounted(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	const drop = "DELETE /queues/plain?discard=true&detach=true"
	purgeOne := func() { r.call("POST /queues/plain/purge", `{"limit": 1}`).has("done", "1") }
	r.sendJobs("plain", 1, 2)
	for _, change := range []func(){
		func() { r.sendJobs("plain", 3) },
		func() { purgeOne(); r.sendJobs("plain", 4) }, // as many as before, but not the same
		func() { r.hold("plain") },
		func() { // a namesake
			r.call(drop).ok()
			ok(t, r.broker.Define("DEFINE QUEUE plain; END;"))
			r.sendJobs("plain", 1, 2, 3, 4)
			purgeOne()
		},
	} {
		plan := r.call(drop + "&dry_run=true").ok().get("plan")
		change()
		r.call(drop+"&plan="+plan).fails(409, "since the dry run").has("error.code", "stale_plan")
	}

	cancelled := r.call(drop + "&dry_run=true").get("plan")
	r.call("DELETE /plans/" + cancelled).ok()
	r.call(drop+"&plan="+cancelled).fails(409, "cancelled")

	plan := r.call(drop+"&dry_run=true").has("messages", "3").get("plan")
	purgeOne()
	r.call(drop+"&plan="+plan).has("messages", "2")
}

func TestAPlannedDropOfASubscription(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	_, err := r.session().NewReceiver(t.Context(), "events", &amqp.ReceiverOptions{Credit: -1})
	ok(t, err)
	drop := "DELETE /queues/events?discard=true&detach=true&subscription=" + r.call("GET /queues/events").get("subscriptions.0.id")
	plan := r.call(drop + "&dry_run=true").get("plan")
	r.sendJobs("events", 1)
	r.call(drop+"&plan="+plan).fails(409, "since the dry run")
	plan = r.call(drop + "&dry_run=true").get("plan")
	r.call(drop+"&plan="+plan).has("messages", "1")
}
