package api_test

import (
	"bytes"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker"
)

func TestExportAppliesToAnEmptyBroker(t *testing.T) {
	t.Parallel()
	r := start(t, broker.Config{})
	r.call("POST /definitions?dry_run=true", definitions).ok()
	r.call("GET /definitions").has("*.name", "[]")
	r.call("POST /definitions", "\ufeff", definitions).has("defined", "[Job big events jobs plain]")
	_, err := r.session().NewSender(t.Context(), "made on first use", nil)
	ok(t, err)
	r.call("POST /definitions", `DEFINE VIEW v; FROM "made on first use"; END; DEFINE VIEW dead; FROM plain.dead; END;`).ok()
	r.call("DELETE /queues/plain").has("kind", "queue")
	r.call("GET /definitions").has("*.name", "[Job events jobs made on first use plain.dead big dead v]")

	export := r.call("GET /definitions/export").ok().body
	twin := start(t, broker.Config{})
	twin.call("POST /definitions", string(export)).ok()
	r.call("POST /definitions", string(export)).ok()
	if again := twin.call("GET /definitions/export").body; !bytes.Equal(again, export) {
		t.Errorf("got\n%s\nwant\n%s", again, export)
	}
}

func TestDefinitionsReportTheirChanges(t *testing.T) {
	t.Parallel()
	const before, after = "DEFINE QUEUE q;\n  ACCEPT Job;\nEND;\n", "DEFINE QUEUE q; ACCEPT Job; ACCEPT N; END; DEFINE MESSAGETYPE N; NODE n OPEN; END; ROOT n; END;"
	r := startDefined(t, broker.Config{})
	r.call("POST /definitions", before).has("changes.*.name", "[q]")
	r.call("POST /definitions", before).has("changes.*.name", "[]")
	r.call("GET /queues/q").has("default_type", "Job")
	for _, route := range []string{"POST /definitions?dry_run=true", "POST /definitions"} {
		r.call(route, after).has("changes.*.kind", "[type queue]", "changes.1.replaces", before,
			"changes.1.diff", "--- queue q (before)\n+++ queue q (after)\n@@ -1,3 +1,4 @@\n DEFINE QUEUE q;\n   ACCEPT Job;\n+  ACCEPT N;\n END;\n",
			"warnings.0", `the type of queue "q" is now ambiguous, so running clients that name no type will break; to keep them working, add SET default_type = Job;`)
	}
}

func TestErrorsInTextHavePositions(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("POST /definitions", "DEFINE QUEUE a; ACCEPT Jbo; END;\nDEFINE QUEUE b; SET tll = 1s; END;").fails(400, "Job").
		has("error.positions.*.source", "[definitions definitions]", "error.positions.*.line", "[2 1]")
	r.call("POST /definitions?dry_run=true", "DEFINE VIEW v; FROM jobs; SP m > 1; END;").fails(400, "view").has("error.positions.0.column", "30")
	r.call("GET /queues/jobs/messages"+query("sp", "n > nn")).fails(400, "nn").has("error.positions.0.source", "sp", "error.positions.0.column", "5")
	r.call("GET /queues/jobs/messages"+query("of", "n,")).fails(400, "").has("error.positions.0.source", "of")
}

func TestTypesAndDrops(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("GET /types").has("0.root", "job", "0.nodes.*.name", "[job part]", "0.nodes.*.fields.*.kind", "[[INTEGER STRING REFERENCE] [STRING REFERENCE]]",
		"0.nodes.0.fields.2.max", "3", "0.nodes.1.fields.1.target", "job")
	r.sendJobs("jobs", 1, 2)
	r.call("DELETE /types/Job").fails(409, "accepts it")
	r.call("DELETE /queues/big").has("kind", "view")
	receiver, _ := r.hold("jobs")
	r.call("DELETE /queues/jobs?discard=true").fails(409, "1 link")
	r.call("DELETE /queues/jobs?detach=true").fails(409, "2 messages")
	r.call("DELETE /queues/jobs?detach=true&discard=true&dry_run=true").has("messages", "2", "links", "1")
	r.call("DELETE /queues/jobs?detach=true&discard=true").ok()
	if _, err := receiver.Receive(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "was dropped") {
		t.Errorf("the consumer got %v", err)
	}
	r.call("DELETE /types/Job").has("kind", "type")
	r.call("GET /queues").has("*.name", "[events plain]")
}

func TestSeeWhatIsStuck(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{Version: "v9"})
	r.sendJobs("jobs", 1, 4, 2, 5, 3)
	r.hold("big?sp=n < 5&of=n")
	r.call("GET /overview").has("version", "v9", "connections", "1", "user", "")
	r.call("GET /queues/jobs").has("messages", "5", "waiting", "4", "unsettled", "1", "totals.enqueued", "5", "dead_letter", "jobs.dead", "types", "[Job]")
	r.call("GET /queues").has("*.kind", "[view topic queue queue]", "*.consumers", "[1 0 1 0]")
	r.call("GET /consumers?queue=big").has("0.queue", "jobs", "0.view", "big", "0.sp", "n < 5", "0.of", "n", "0.unsettled", "1", "0.container", "app")
	r.call("GET /consumers?queue=plain").has("*.queue", "[]")
	r.call("GET /connections").has("*.consumers", "[1]", "*.container", "[app]")

	r.call("GET /queues/jobs/messages").has("messages.*.priority", "[5 4 3 2 1]", "messages.*.state", "[waiting unsettled waiting waiting waiting]")
	r.call("GET /queues/big/messages?state=waiting").has("messages.*.body.n", "[5 3]")
	page := r.call("GET /queues/jobs/messages"+query("sp", "n <> 2", "of", "n ASC", "limit", "3")).has("messages.*.body.n", "[1 3 4]", "matched", "4")
	r.call("GET /queues/jobs/messages"+query("sp", "n <> 2", "of", "n ASC", "after", page.get("next"))).has("messages.*.body.n", "[5]", "next", "<nil>")
}

func TestMessagesShowAsData(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("POST /queues/plain/messages", `{"body": {"n": 9007199254740993, "note": "<b>\u001b"}, "type": "Job", "priority": 7.5,
		"subject": "s", "message_id": "m", "application_properties": {"i": 9007199254740993, "f": 0.5, "b": true}}`).ok()
	sender, err := r.session().NewSender(t.Context(), "plain", nil)
	ok(t, err)
	never := time.UnixMilli(1 << 60)
	for _, m := range []*amqp.Message{
		{Value: map[string]any{"nan": math.NaN()}, Annotations: amqp.Annotations{"x-opt-delivery-time": int64(1 << 53)}, Properties: &amqp.MessageProperties{AbsoluteExpiryTime: &never}},
		amqp.NewMessage(make([]byte, 2<<20)),
	} {
		ok(t, sender.Send(t.Context(), m, nil))
	}
	page := r.call("GET /queues/plain/messages").has(
		"messages.0.body.n", "9007199254740993", "messages.0.body.note", "<b>\x1b", "messages.0.type", "Job", "messages.0.priority", "7.5",
		"messages.0.properties", "map[content_type:application/json message_id:m subject:s]", "messages.0.application_properties.i", "9007199254740993",
		"messages.1.body.nan", "NaN", "messages.1.state", "scheduled", "messages.1.due", "9999-12-31T23:59:59.999Z", "messages.2.body", "<nil>")
	if bytes.ContainsAny(page.body, "<\x1b") || !strings.Contains(page.get("messages.2.omitted"), "jpmq browse") {
		t.Errorf("got %s", page.body)
	}
}

func TestRejectionsShowTheReasonAndTheMessage(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.call("POST /queues/jobs/messages", `{"body": {"n": "one"}}`).fails(400, "INTEGER")
	sender, err := r.session().NewSender(t.Context(), "jobs", nil)
	ok(t, err)
	refusal := sender.Send(t.Context(), &amqp.Message{Value: map[string]any{"m": 1}}, nil)
	list := r.call("GET /rejections").has("*.container", "[app ]", "*.body", "[map[m:1] map[n:one]]")
	if refusal == nil || !strings.Contains(refusal.Error(), list.get("0.reason")) {
		t.Errorf("the sender got %v, and the list has %s", refusal, list.body)
	}
	r.call("GET /rejections?queue=plain").has("*.queue", "[]")
	r.call("GET /queues/jobs").has("totals.rejected", "2")
}

func TestAnswersCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	const controls = "\x1b\x7f\u009b\u202e"
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1)
	r.killJob(controls)
	page := r.call("GET /queues/jobs.dead/messages").has("messages.0.dead.reason", "rejected: app:bad: "+controls)
	if bytes.ContainsAny(page.body, controls) {
		t.Errorf("the answer holds a raw control character: %q", page.body)
	}
}

func TestReplayMoveAndPurge(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1, 2)
	r.killJob("no stock")
	r.killJob("no stock")
	r.call("GET /queues/jobs.dead").has("dead_letter_of", "[jobs]", "dead_letter", "<nil>")
	dead := r.call("GET /queues/jobs.dead/messages").has("messages.0.dead.from", "jobs", "messages.0.dead.reason", "rejected: app:bad: no stock")
	r.call("POST /queues/jobs.dead/move", `{"dry_run": true}`).has("done", "2")
	r.call("POST /queues/jobs.dead/move", `{"ids": ["`, dead.get("messages.1.id"), `"]}`).has("matched", "1", "done", "1")
	r.call("GET /queues/jobs/messages").has("messages.*.body.n", "[1]", "messages.0.dead", "<nil>")

	r.sendJobs("plain", 3, 4)
	r.call("POST /queues/plain/messages", `{"body": [1]}`).ok()
	r.call("POST /queues/plain/move?to=jobs", `{}`).has("matched", "3", "done", "2", "refused", "1")
	r.call("GET /queues/plain/messages").has("messages.*.body", "[[1]]")
	r.hold("jobs")
	r.call("POST /queues/jobs/purge", `{"sp": "n > 1", "of": "n ASC", "limit": 5}`).has("done", "1", "skipped", "1")
	r.call("GET /queues/jobs/messages").has("messages.*.priority", "[4 1]")
}

func TestSubscriptionsGoByID(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	receiver, err := r.session().NewReceiver(t.Context(), "events?sp=@priority > 1", &amqp.ReceiverOptions{
		Name: "audit", Credit: -1, SourceDurability: amqp.DurabilityUnsettledState, SourceExpiryPolicy: amqp.ExpiryPolicyNever,
	})
	ok(t, err)
	r.sendJobs("events", 1, 2)
	id := r.call("GET /queues/events").has("waiting", "2", "subscriptions.0.name", "audit", "subscriptions.0.sp", "@priority > 1").get("subscriptions.0.id")
	r.call("GET /consumers").has("0.subscription", id)
	r.call("GET /queues/events/messages").fails(400, "subscriptions")
	r.call("GET /queues/plain/messages?subscription="+id).fails(404, "no subscription")
	r.call("POST /queues/events/move?to=plain&subscription="+id, `{"limit": 1}`).has("done", "1")
	r.call("GET /queues/events/messages?subscription="+id).has("messages.*.body.n", "[2]")
	if metrics := r.call("GET //metrics").body; !bytes.Contains(metrics, []byte(`jpmq_subscription_waiting{container="app",subscription="audit",topic="events"} 1`)) {
		t.Errorf("the metrics lack the subscription:\n%s", metrics)
	}
	r.call("DELETE /queues/events?discard=true&detach=true&subscription="+id).has("kind", "subscription", "messages", "1")
	if _, err := receiver.Receive(t.Context(), nil); err == nil {
		t.Error("the consumer lives on")
	}
}

func TestAnyNameFitsInAPath(t *testing.T) {
	t.Parallel()
	r := start(t, broker.Config{})
	for _, name := range []string{"a/b", "100%", "..", "a/messages", "é #&"} {
		r.call("POST /definitions", `DEFINE QUEUE "`+name+`"; END;`).ok()
		r.call("GET /queues/"+strings.ReplaceAll(url.PathEscape(name), ".", "%2E")).has("name", name)
	}
}

func TestBadInputGetsAJSONErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{Limits: broker.Limits{MessageSize: 1000, DefinitionSize: 1000}})
	r.sendJobs("jobs", 1)
	const purge, send = "POST /queues/jobs/purge", "POST /queues/jobs/messages"
	for _, c := range []struct {
		line, body string
		status     int
		text       string
	}{
		{"GET /nothing", "", 404, "no route"},
		{"GET //api/v2/queues", "", 404, "no route"},
		{"PUT /queues", "", 405, "only GET"},
		{"GET /queues/jbos", "", 404, `"jobs"`},
		{"GET /consumers?queue=jbos", "", 404, `"jobs"`},
		{"POST /queues/new/messages", `{"body": 1}`, 404, "no queue"},
		{"GET /queues/jobs/messages?limti=1", "", 400, "limit"},
		{"GET /queues/jobs/messages?limit=1001", "", 400, "1 to 1000"},
		{"GET /queues/jobs/messages?sp=TRUE&sp=FALSE", "", 400, "twice"},
		{"GET /queues/jobs/messages?sp=%zz", "", 400, "malformed"},
		{"GET /queues/jobs/messages?state=stuck", "", 400, "state must be"},
		{"GET /queues/jobs/messages?after=1", "", 400, "cursor"},
		{"DELETE /queues/plain?dry_run=yes", "", 400, "true or false"},
		{"DELETE /queues/plain?dry_run", "", 400, "no value"},
		{"DELETE /queues/events?subscription=0", "", 400, "not the id"},
		{purge + "?dry_run=true", "{}", 400, "unknown query parameter"},
		{purge, "", 400, "JSON object"},
		{purge, "null", 400, "JSON object"},
		{purge, `{"sp": null}`, 400, "sp is empty"},
		{purge, `{"sp": " "}`, 400, "sp is empty"},
		{purge, `{"ids": []}`, 400, "ids is empty"},
		{purge, `{"ids": [1]}`, 400, "ids"},
		{purge, `{"ids": ["x"]}`, 400, "not the id"},
		{purge, `{"limit": 0}`, 400, "at least 1"},
		{purge, `{"dry_run": null}`, 400, "dry_run is empty"},
		{purge, `{"dryrun": true}`, 400, "unknown field"},
		{purge, `{} {"sp": "FALSE"}`, 400, "goes on"},
		{purge, `{"sp": `, 400, "EOF"},
		{purge, `{"sp": "FALSE", "sp": "TRUE"}`, 400, `gives "sp" twice`},
		{purge, `{"dry_run": true, "Dry_Run": false}`, 400, "twice"},
		{send, `{"body": {"n": 1}, "body": {"n": 2}}`, 400, "twice"},
		{"DELETE /queues/plain", `{"dry_run": true}`, 400, "takes no body"},
		{"GET /queues/jobs/messages", "sp=FALSE", 400, "takes no body"},
		{"POST /queues//purge", "{}", 404, "no route"},
		{send, `{}`, 400, `no "body"`},
		{send, "{\"body\": \"\xff\"}", 400, "UTF-8"},
		{send, `{"body": {"n": 1}, "priority": "high"}`, 400, "priority"},
		{send, `{"body": {"n": 1}, "type": "Jbo"}`, 404, "Job"},
		{send, `{"body": {"n": 1}, "application_properties": {"a": []}}`, 400, "must be a string"},
		{send, `{"body": {"n": 1}, "application_properties": {"a": 99999999999999999999}}`, 400, "64 bits"},
		{send, `{"body": "` + strings.Repeat("x", 1000) + `"}`, 413, "--max-message-size"},
		{"POST /definitions", strings.Repeat(" ", 1001), 413, "--max-definition-size"},
	} {
		r.call(c.line, c.body).fails(c.status, c.text)
	}
	r.call("GET /queues").has("*.messages", "[1 0 1 0]")
}

func TestBackupAndOpenAPIDownload(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	r.sendJobs("jobs", 1)
	restored, err := broker.Restore(t.Context(), bytes.NewReader(r.call("GET /backup").ok().body), t.TempDir())
	if ok(t, err); restored.Messages != 1 {
		t.Errorf("restored %+v", restored)
	}
	if a := r.call("GET /openapi.yaml"); a.StatusCode != http.StatusOK || !bytes.HasPrefix(a.body, []byte("openapi:")) {
		t.Errorf("%s %.50s", a.Status, a.body)
	}
}

func TestTheLogSaysWhatWasChanged(t *testing.T) {
	t.Parallel()
	core, logs := observer.New(zap.InfoLevel)
	r := start(t, broker.Config{Logger: zap.New(core)})
	r.call("POST /definitions", definitions).ok()
	r.sendJobs("jobs", 1, 2)
	r.call("POST /queues/jobs/move?to=plain", `{"sp": "n = 2"}`).has("done", "1")
	for _, field := range []zap.Field{
		zap.Strings("names", []string{"Job", "big", "events", "jobs", "plain"}), zap.String("sp", "n = 2"), zap.String("to", "plain"),
	} {
		if logs.FilterField(field).FilterFieldKey("user").Len() != 1 {
			t.Errorf("no entry has the %s: %v", field.Key, logs.All())
		}
	}
}

func TestSlowReadersOfAnExplanationHoldUpNoBrowse(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{Limits: broker.Limits{IdleTimeout: time.Hour}})
	// Escapes make each answer 12 MB, which is more than the sockets hold.
	question := `{"queue": "jobs", "expression": "note", "sample": {"body": {"n": 1, "note": "` + strings.Repeat("<", 2<<20) + `"}}}`
	for range 2 {
		unread, err := http.Post(r.broker.HTTPURL()+"/api/v1/explain", "application/json", strings.NewReader(question))
		ok(t, err)
		t.Cleanup(func() { unread.Body.Close() })
		if unread.StatusCode != http.StatusOK {
			t.Fatal(unread.Status)
		}
	}
	page, err := (&http.Client{Timeout: 20 * time.Second}).Get(r.broker.HTTPURL() + "/api/v1/queues/jobs/messages")
	ok(t, err)
	ok(t, page.Body.Close())
}
