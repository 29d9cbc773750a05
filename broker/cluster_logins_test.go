package broker_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"go.uber.org/zap/zaptest/observer"

	"github.com/jpmq/jpmq/internal/clustertest"
	"github.com/jpmq/jpmq/internal/testprovider"
)

const everyScope = "jpmq.send:* jpmq.receive:* jpmq.define:*"

// clusterWithTokens returns running nodes that share a log.
func clusterWithTokens(t *testing.T) (*clustertest.Cluster, *testprovider.Provider, *observer.ObservedLogs) {
	t.Helper()
	t.Parallel()
	provider := testprovider.Start(t)
	log, logs := observe()
	c := clustertest.New(t, "a", "b", "c")
	for _, n := range c.Nodes {
		n.Config.OIDCIssuer, n.Config.OIDCAudience, n.Config.Logger = provider.Issuer, testprovider.Audience, log
	}
	c.StartAll()
	return c, provider, logs
}

// callWithToken returns an answer as get does, and the address that the request came from.
func callWithToken(t *testing.T, token, method, url, body string) (answer, from string) {
	t.Helper()
	trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { from = c.Conn.LocalAddr().String() }}
	request := must(http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), method, url, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	ok(t, err)
	defer response.Body.Close()
	return fmt.Sprintf("%d %s", response.StatusCode, must(io.ReadAll(response.Body))), from
}

func wantAudited(t *testing.T, logs *observer.ObservedLogs, what, user, from string) {
	t.Helper()
	lines := logs.FilterLoggerName("audit").FilterMessage(what).All()
	for _, line := range lines {
		if fields := line.ContextMap(); fields["user"] == user && fields["client"] == from {
			return
		}
	}
	t.Errorf("no %q by %s at %s in %v", what, user, from, lines)
}

func TestTokensWorkThroughAStandbyAndAFailover(t *testing.T) {
	c, provider, logs := clusterWithTokens(t)
	standby := c.Standbys()[0]
	token := provider.Token(testprovider.Claims{"scope": everyScope, "groups": strings.Repeat("g", 8000)})
	socket := must(net.Dial("tcp", strings.TrimPrefix(standby.URL(), "amqp://")))
	ann, err := connect(t, func(ctx context.Context) (*amqp.Conn, error) { return amqp.NewConn(ctx, socket, bearing(token)) })
	ok(t, err)
	ok(t, ann.send("q", text("kept")))
	wantAudited(t, logs, "logged in", "ann", socket.LocalAddr().String())
	wantAudited(t, logs, "created on first use", "ann", socket.LocalAddr().String())

	foreign := provider.Token(testprovider.Claims{"scope": everyScope, "aud": "other"})
	if _, err := tryDial(t, standby.URL(), bearing(foreign)); err == nil {
		t.Error("a token for another audience got in")
	}
	for _, path := range []string{"/metrics", "/api/v1/queues"} { // the standby answers the first itself
		answer, _ := callWithToken(t, token, http.MethodGet, standby.HTTPURL()+path, "")
		wantAnswer(t, answer, "200", "")
		answer, _ = callWithToken(t, foreign, http.MethodGet, standby.HTTPURL()+path, "")
		wantAnswer(t, answer, "401", "not for this broker")
		wantAnswer(t, get(standby.HTTPURL()+path, nil), "401", "login required")
	}

	brief := dial(t, standby.URL(), bearing(provider.Token(testprovider.Claims{"exp": time.Now().Add(3 * time.Second).Unix()})))
	<-brief.conn.Done()
	wantDenied(t, brief.conn.Err(), "has expired")

	provider.Down.Store(true)
	c.Leader().Stop()
	plain := &amqp.ConnOptions{SASLType: amqp.SASLTypePlain("token", provider.Token(testprovider.Claims{"scope": everyScope}))}
	dial(t, c.Standbys()[0].URL(), plain).take("q", "kept")
}

func TestUsersChangeThroughAStandbyAndOutliveTheLeader(t *testing.T) {
	c, provider, logs := clusterWithTokens(t)
	token := provider.Token(testprovider.Claims{"sub": "root", "scope": everyScope})
	changeUser := func(what, method, name, body string) {
		t.Helper()
		answer, from := callWithToken(t, token, method, c.Standbys()[0].HTTPURL()+"/api/v1/users/"+name, body)
		wantAnswer(t, answer, "204", "")
		wantAudited(t, logs, what, "root", from)
	}
	const rights = `"password": "secret", "rights": {"send": ["q"], "receive": ["q"], "define": ["q"]}`
	changeUser("added a user", http.MethodPut, "ann", `{`+rights+`, "limits": {"connections": 2}}`)
	changeUser("added a user", http.MethodPut, "bob", `{`+rights+`}`)

	bob := dial(t, c.Standbys()[1].URL(), as("bob"))
	changeUser("removed a user", http.MethodDelete, "bob", "")
	<-bob.conn.Done()
	wantDenied(t, bob.conn.Err(), "was removed")

	c.Leader().Stop()
	leader, standby := c.Leader(), c.Standbys()[0]
	if _, err := tryDial(t, standby.URL(), as("bob")); err == nil {
		t.Error("the removed user is back")
	}
	dial(t, leader.URL(), as("ann")).roundTrip("q", "m")
	wantDenied(t, dial(t, standby.URL(), as("ann")).send("other", text("m")), `user "ann" lacks`)
	_, err := tryDial(t, standby.URL(), as("ann"))
	wantText(t, err, "their limit of 2 connections")

	changeUser("changed a user", http.MethodPut, "ann", `{"password": "new", "rights": {}}`)
	metricsFor := func(password string) string {
		return get(strings.Replace(standby.HTTPURL(), "://", "://ann:"+password+"@", 1)+"/metrics", nil)
	}
	eventually(t, "the standby knows the new password", func() bool { return strings.Contains(metricsFor("new"), "\ngo_goroutines ") })
	wantAnswer(t, metricsFor("secret"), "401", "login failed")
}
