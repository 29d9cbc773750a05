package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/testprovider"
)

const everyRight = `"rights": {"send": ["*"], "receive": ["*"], "define": ["*"]}`

func TestManagingUsers(t *testing.T) {
	t.Parallel()
	sink, logs := observer.New(zap.InfoLevel)
	nobody := startDefined(t, broker.Config{Logger: zap.New(sink)})
	root, ann := nobody.as("root"), nobody.as("ann")
	nobody.call("POST /users", `{"name": "root", "password": "secret", `+everyRight+`}`).ok()
	nobody.call("GET /users").fails(401, "login required")
	root.call("POST /users", `{"name": "ann", "password": "secret", "rights": {"send": ["*"], "define": ["*"]}, "limits": {"links": 3}}`).ok()
	root.call("POST /users", `{"name": "ann", "no_password": true, "rights": {}}`).fails(409, "already exists")
	for _, line := range []string{"GET /users", "DELETE /users/root"} {
		ann.call(line).fails(403, "all three rights")
	}
	for _, line := range []string{"POST /users", "PUT /users/ann"} {
		ann.call(line, "{"+everyRight+"}").fails(403, "all three rights")
	}

	root.call("PUT /users/ann", `{"rights": {"receive": ["jobs"]}}`).ok()
	ann.call("GET /overview").has("rights.send", "none", "rights.receive", "some")
	root.call("PUT /users/a%2Fb", `{"no_password": true, "rights": {}}`).ok()
	root.call("GET /users").has("0.name", "a/b", "0.has_password", "false", "1.name", "ann", "1.limits.links", "3")
	root.call("PUT /users/ann", `{"password": "changed", "rights": {}, "limits": {}}`).ok()
	nobody.as("ann:changed").call("GET /overview").ok()
	root.call("DELETE /users/ann").ok()
	root.call("DELETE /users/ann").fails(404, "no such user")

	root.call("PUT /users/root", `{"rights": {}}`).fails(409, "last user with every right").has("error.code", "unconfirmed")
	root.call("DELETE /users/root").fails(409, "last user with every right")
	root.call("DELETE /users/a%2Fb").ok()
	root.call("DELETE /users/root").fails(409, "anyone on the broker's machine")
	root.call("DELETE /users/root?confirm=true").ok()
	nobody.call("GET /users").ok()

	by := func(message, user string) int {
		return logs.FilterLoggerName("audit").FilterMessage(message).FilterField(zap.String("user", user)).Len()
	}
	if got := fmt.Sprint(by("logged in", "root"), by("added a user", "root"), by("changed a user", "root"), by("removed a user", "root")); got != "1 2 2 3" {
		t.Errorf("root's logins, additions, changes and removals in the audit: %s", got)
	}
	if all := fmt.Sprint(logs.All()); strings.Contains(all, "secret") {
		t.Errorf("the log holds a password: %s", all)
	}
}

func TestBadUsersAreRefused(t *testing.T) {
	t.Parallel()
	r := start(t, broker.Config{})
	for body, want := range map[string]string{
		`{"name": "a", "password": "x"}`:                                          "rights",
		`{"name": "a", "rights": {}}`:                                             "no_password",
		`{"name": "a", "password": "", "rights": {}}`:                             "not empty",
		`{"name": "a", "password": "x", "no_password": true, "rights": {}}`:       "either",
		`{"name": "a\u001b", "password": "x", "rights": {}}`:                      "printable",
		`{"name": "a", "password": "x", "rights": {"read": ["*"]}}`:               "read",
		`{"name": "a", "password": "x", "rights": {"send": [""]}}`:                "pattern",
		`{"name": "a", "password": "x", "rights": {}, "limits": {"links": -1}}`:   "negative",
		`{"name": "a", "password": "x", "rights": {}, "limits": {"links": "10"}}`: "links",
	} {
		r.call("POST /users", body).fails(400, want)
	}
	r.call("PUT /users/a", `{"rights": {}}`).fails(404, "no such user")
	if users := r.call("GET /users").ok().body; strings.TrimSpace(string(users)) != "[]" {
		t.Errorf("the users are %s", users)
	}
}

func TestTokensOverHTTP(t *testing.T) {
	t.Parallel()
	provider, dir := testprovider.Start(t), t.TempDir()
	ok(t, broker.AddUser(dir, "ann", "secret", broker.Rights{}))
	r := startDefined(t, broker.Config{DataDir: dir, OIDCIssuer: provider.Issuer, OIDCAudience: testprovider.Audience})
	bearing := func(token string) *rig { return r.with("Authorization", "Bearer "+token) }
	token := provider.Token(testprovider.Claims{"scope": "jpmq.send:plain"})
	for _, ann := range []*rig{bearing(token), r.as("any:" + token), r.as(":" + token)} {
		ann.call("GET /overview").has("user", "ann")
		ann.call("POST /queues/plain/messages", `{"body": 1}`).ok()
		ann.call("GET /queues/plain/messages").fails(403, "receive")
	}

	namesake, err := amqp.Dial(t.Context(), r.broker.URL(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("ann", "secret")})
	ok(t, err)
	defer namesake.Close()
	id := r.as("ann").call("GET /connections").get("0.id")
	bearing(token).call("DELETE /connections/"+id).fails(404, "no open connection")

	refusal := bearing(provider.Token(testprovider.Claims{"aud": "other"})).call("GET /overview").fails(401, "token")
	if got := refusal.Header.Values("WWW-Authenticate"); len(got) != 2 || !strings.HasPrefix(got[1], "Bearer") {
		t.Errorf("the challenges are %q", got)
	}
	provider.Down.Store(true)
	provider.Rotate()
	bearing(provider.Token(nil)).call("GET /overview").fails(503, "provider does not answer")
	bearing(token).call("GET /overview").ok()
	r.as("ann").call("GET /overview").ok()

	start(t, broker.Config{}).with("Authorization", "Bearer "+token).call("GET /overview").fails(401, "--oidc-issuer")
}

func TestAChangeToAUserCanNameItsVersion(t *testing.T) {
	t.Parallel()
	nobody := start(t, broker.Config{})
	nobody.call("POST /users", `{"name": "ann", "password": "secret", "rights": {}}`).fails(409, "first user").has("error.code", "unconfirmed")
	nobody.call("POST /users", `{"name": "root", "password": "secret", `+everyRight+`}`).ok()
	root := nobody.as("root")
	root.with("If-None-Match", "*").call("PUT /users/ann", `{"password": "secret", "rights": {"send": ["a", "b"]}}`).ok()
	root.with("If-None-Match", "*").call("PUT /users/ann", `{"rights": {}}`).fails(412, "exists already")

	seen := root.with("If-Match", root.call("GET /users").get("0.etag"))
	seen.call("PUT /users/ann", `{"rights": {"send": ["a"]}}`).ok()
	seen.call("PUT /users/ann", `{"rights": {"send": ["a", "b", "c"]}}`).fails(412, "since been changed")
	seen.call("DELETE /users/ann").fails(412, "since been changed")
	root.call("GET /users").has("0.rights.send", "[a]")
	root.call("DELETE /users/ann").ok()
	seen.call("PUT /users/ann", `{"password": "secret", "rights": {}}`).fails(412, "since been removed")
}

func TestATokenClosesNoConnectionByItsNameAlone(t *testing.T) {
	t.Parallel()
	provider := testprovider.Start(t)
	r := start(t, broker.Config{OIDCIssuer: provider.Issuer, OIDCAudience: testprovider.Audience})
	strong := provider.Token(testprovider.Claims{"scope": "jpmq.send:* jpmq.receive:* jpmq.define:*"})
	conn, err := amqp.Dial(t.Context(), r.broker.URL(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("any", strong)})
	ok(t, err)
	defer conn.Close()
	weak := r.as(":" + provider.Token(nil))
	id := weak.call("GET /connections").has("0.may_close", "false").get("0.id")
	weak.call("DELETE /connections/"+id).fails(403, "token")
	r.as(":" + strong).call("DELETE /connections/" + id).ok()
}

func TestFailedLoginsNameTheirUser(t *testing.T) {
	t.Parallel()
	sink, logs := observer.New(zap.InfoLevel)
	provider := testprovider.Start(t)
	r := start(t, broker.Config{Logger: zap.New(sink), OIDCIssuer: provider.Issuer, OIDCAudience: testprovider.Audience})
	r.call("GET /overview").fails(401, "login required")
	r.as(":"+provider.Token(testprovider.Claims{"exp": 1})).call("GET /overview").fails(401, "expired")
	r.as("bob").call("GET /overview").fails(401, "login failed")
	var users []any
	for _, entry := range logs.FilterMessage("login failed").All() {
		users = append(users, entry.ContextMap()["user"])
	}
	if got := fmt.Sprint(users); got != "[ann bob]" {
		t.Errorf("the failed logins are those of %s", got)
	}
}

func TestTheOverviewSaysWhileTheStoreIsFull(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{Limits: broker.Limits{StoreSize: 1 << 20}})
	r.call("GET /overview").has("store_full", "false")
	for full := false; !full; {
		full = r.call("POST /queues/plain/messages", `{"body": "`+strings.Repeat("x", 50_000)+`"}`).StatusCode >= 300
	}
	r.call("GET /overview").has("store_full", "true")
	r.call("POST /queues/plain/purge", "{}").ok()
	r.call("GET /overview").has("store_full", "false")
}
