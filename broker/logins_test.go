package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/testprovider"
)

func withTokens(t *testing.T, cfg broker.Config) (*broker.Broker, *testprovider.Provider) {
	t.Helper()
	t.Parallel()
	provider := testprovider.Start(t)
	cfg.OIDCIssuer, cfg.OIDCAudience = provider.Issuer, testprovider.Audience
	return startDefined(t, cfg), provider
}

func bearing(token string) *amqp.ConnOptions {
	return &amqp.ConnOptions{SASLType: amqp.SASLTypeXOAUTH2("", token, 16<<10)}
}

func TestATokensRightsAreItsScopes(t *testing.T) {
	dir := t.TempDir()
	log, logs := observe()
	b, provider := withTokens(t, broker.Config{DataDir: dir, Logger: log, TraceFrames: true})
	for _, o := range []*amqp.ConnOptions{nil, as("guest"), bearing(provider.Token(testprovider.Claims{"sub": "anonymous"}))} {
		if _, err := tryDial(t, b.URL(), o); err == nil {
			t.Errorf("%+v got in, although there is a provider", o)
		}
	}

	ok(t, broker.AddUser(dir, "ann", "secret", everything)) // a namesake
	token := provider.Token(testprovider.Claims{"scope": "jpmq.send:pl* jpmq.receive:plain"})
	ann := dial(t, b.URL(), bearing(token))
	wantDenied(t, ann.send("jobs", text("m")), `user "ann" lacks the send right`)
	ok(t, broker.RemoveUser(dir, "ann"))
	ann.roundTrip("plain", "m")
	if all := fmt.Sprint(logs.All()); strings.Contains(all, token[len(token)-20:]) || strings.Contains(all, token[:20]) {
		t.Errorf("the log holds the token: %s", all)
	}
}

func TestAConnectionEndsWithItsToken(t *testing.T) {
	b, provider := withTokens(t, broker.Config{})
	const scope = "jpmq.send:* jpmq.receive:*"
	lasting := dial(t, b.URL(), bearing(provider.Token(testprovider.Claims{"scope": scope})))
	ok(t, lasting.send("plain", text("held")))
	expires := time.Now().Add(4 * time.Second).Truncate(time.Second)
	brief := dial(t, b.URL(), bearing(provider.Token(testprovider.Claims{"scope": scope, "exp": expires.Unix()})))
	brief.expect(brief.receiver("plain", nil), "held")

	if m := lasting.expect(lasting.receiver("plain", nil), "held"); m.Header.DeliveryCount != 0 || time.Now().Before(expires) {
		t.Errorf("it came back %v after the expiry, with the delivery-count %d", time.Since(expires), m.Header.DeliveryCount)
	}
	<-brief.conn.Done()
	wantDenied(t, brief.conn.Err(), "has expired")
}

func TestAProviderNeedsBothFlags(t *testing.T) {
	for _, cfg := range []broker.Config{{OIDCIssuer: "http://127.0.0.1:1"}, {OIDCAudience: "jpmq"}, {OIDCUserClaim: "email"}} {
		cfg.DataDir = t.TempDir()
		_, err := broker.Start(cfg)
		wantText(t, err, "both --oidc-issuer and --oidc-audience")
	}
}

func wantLimited(t *testing.T, err error, limit string) {
	t.Helper()
	wantCondition(t, err, amqp.ErrCondResourceLimitExceeded, "their limit of "+limit)
}

// withLimits gives ann her own limits, and bob the broker's.
func withLimits(t *testing.T, own broker.UserLimits, usual broker.Limits) *broker.Broker {
	t.Parallel()
	dir := t.TempDir()
	ok(t, broker.PutUser(dir, broker.UserChange{Name: "ann", Password: "old", Limits: &own}))
	ok(t, broker.ReplaceUser(dir, "ann", "secret", everything)) // which keeps them
	ok(t, broker.AddUser(dir, "bob", "secret", everything))
	return startDefined(t, broker.Config{DataDir: dir, Limits: usual})
}

func TestAUsersConnectionsAreLimited(t *testing.T) {
	b := withLimits(t, broker.UserLimits{Connections: 2}, broker.Limits{UserConnections: 1})
	first := dial(t, b.URL(), as("ann"))
	dial(t, b.URL(), as("ann"))
	dial(t, b.URL(), as("bob"))
	for user, limit := range map[string]string{"ann": "2 connections", "bob": "1 connection"} {
		_, err := tryDial(t, b.URL(), as(user))
		wantText(t, err, "their limit of "+limit)
	}
	ok(t, first.conn.Close())
	dial(t, b.URL(), as("ann")).roundTrip("plain", "m")
}

func TestAUsersLinksAreLimitedOverAllConnections(t *testing.T) {
	b := withLimits(t, broker.UserLimits{Links: 2}, broker.Limits{})
	one, two := dial(t, b.URL(), as("ann")), dial(t, b.URL(), as("ann"))
	wantCondition(t, one.attach("unknown?create=false", nil), amqp.ErrCondNotFound, "") // which leaves no trace
	one.sender("plain")
	receiver := two.receiver("plain", nil)
	wantLimited(t, two.attach("jobs", nil), "2 links")
	wantLimited(t, one.send("plain", text("m")), "2 links")
	dial(t, b.URL(), as("bob")).roundTrip("q", "m")

	ok(t, receiver.Close(two.ctx))
	ok(t, one.conn.Close())
	two.sender("plain")
	two.sender("plain")
	wantLimited(t, two.attach("plain", nil), "2 links")
}

func TestAUsersViewsAreLimited(t *testing.T) {
	b := withLimits(t, broker.UserLimits{Views: 1}, broker.Limits{})
	ann := dial(t, b.URL(), as("ann"))
	const mine, another = "jobs?of=name", "jobs?of=COUNT(parts)"
	first, second := ann.receiver(mine, nil), ann.receiver(mine, nil)
	for _, free := range []string{"jobs", "jobs.simple", "events"} {
		ok(t, ann.attach(free, nil))
	}
	ok(t, dial(t, b.URL(), as("bob")).attach(another, nil))
	ok(t, first.Close(ann.ctx))
	for _, address := range []string{another, "events?of=@priority ASC"} {
		wantLimited(t, ann.attach(address, nil), "1 distinct SP/OF pair")
	}
	ok(t, second.Close(ann.ctx))
	ok(t, ann.attach(another, nil))
}

func TestTheAuditSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	log, logs := observe()
	ok(t, broker.AddUser(dir, "ann", "secret", everything))
	b := start(t, broker.Config{DataDir: dir, Logger: log})
	ann := dial(t, b.URL(), as("ann"))
	ok(t, ann.send("$define", text("DEFINE TOPIC news; END;")))
	ann.roundTrip("new", "m")
	ok(t, ann.receiver("news", durably()).Close(ann.ctx))
	ok(t, broker.ReplaceUser(dir, "ann", "other", everything))
	ok(t, broker.RemoveUser(dir, "ann"))

	var got []string
	for _, line := range logs.FilterLoggerName("audit").All() {
		fields := line.ContextMap()
		host, _, _ := strings.Cut(fmt.Sprint(fields["client"]), ":")
		got = append(got, fmt.Sprintf("%s: %s at %s", line.Message, fields["user"], host))
	}
	const want = `added a user:  at the data folder
logged in: ann at 127.0.0.1
applied definitions: ann at 127.0.0.1
created on first use: ann at 127.0.0.1
subscribed: ann at 127.0.0.1
unsubscribed: ann at 127.0.0.1
changed a user:  at the data folder
removed a user:  at the data folder`
	if all := strings.Join(got, "\n"); all != want {
		t.Errorf("the audit is:\n%s", all)
	}
}
