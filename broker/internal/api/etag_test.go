package api_test

import (
	"net/http"
	"testing"

	"github.com/jpmq/jpmq/broker"
)

func TestDefinitionsReplaceOnlyWhatTheirAuthorSaw(t *testing.T) {
	t.Parallel()
	const mine, theirs = "DEFINE QUEUE plain; SET max_messages = 1; END;", "DEFINE QUEUE plain; SET max_messages = 2; END;"
	r := startDefined(t, broker.Config{})
	ifMatch := func(etag string) *rig { return r.with("If-Match", etag) }
	version := func(text string) string { return r.call("POST /definitions?dry_run=true", text).get("changes.0.etag") }
	list := r.call("GET /definitions").has("3.name", "plain")
	all, plain := list.Header.Get("ETag"), list.get("3.etag")
	if exported := r.call("GET /definitions/export").Header.Get("ETag"); exported != all || version(mine) != plain {
		t.Errorf("the versions disagree: %s, %s; %s, %s", exported, all, version(mine), plain)
	}

	ifMatch(plain).call("POST /definitions", mine, "DEFINE TOPIC events; SET max_messages = 1; END;").fails(http.StatusPreconditionFailed, `"events"`)
	ifMatch(all).call("POST /definitions", theirs).ok()
	ifMatch(all).call("POST /definitions", mine).fails(http.StatusPreconditionFailed, `"plain"`)
	ifMatch(plain).call("POST /definitions", mine).fails(http.StatusPreconditionFailed, `"plain"`).has("error.code", "changed")
	r.call("POST /definitions?dry_run=true", theirs).has("changes.*.name", "[]")

	plain = version(mine)
	r.call("POST /definitions", "DEFINE QUEUE other; END;").ok()
	ifMatch("W/"+plain).call("POST /definitions", mine).ok()

	plain = version(theirs)
	r.call("DELETE /queues/plain").ok()
	ifMatch(plain).call("POST /definitions", theirs).fails(http.StatusPreconditionFailed, "changed or dropped")
	ifMatch("abc").call("POST /definitions", theirs).fails(http.StatusBadRequest, "with their quotes")
}

func TestNewDefinitionsReplaceNothing(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	_, err := r.session().NewSender(t.Context(), "made", nil)
	ok(t, err)
	onlyNew := r.with("If-None-Match", "*")
	onlyNew.call("POST /definitions", "DEFINE QUEUE jobs; END;").fails(http.StatusPreconditionFailed, "exists already")
	onlyNew.call("POST /definitions", "DEFINE QUEUE made; ACCEPT Job; END;").fails(http.StatusPreconditionFailed, "exists already")
	onlyNew.call("POST /definitions", "DEFINE QUEUE fresh; END;").ok()
	r.with("If-None-Match", `"abc"`).call("POST /definitions", "").fails(http.StatusBadRequest, "takes only *")
}

func TestAStoredDefinitionIsNotCalledTheStore(t *testing.T) {
	t.Parallel()
	cfg := broker.Config{DataDir: t.TempDir()}
	ok(t, startDefined(t, cfg).broker.Close())
	start(t, cfg).call("POST /definitions", "DEFINE MESSAGETYPE Job; NODE job; m: INTEGER; END; ROOT job; END;").
		has("error.positions.0.source", "definitions", "error.positions.1.source", "earlier definition")
}
