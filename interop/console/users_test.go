package console

import (
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/chromedp/chromedp/kb"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/testprovider"
)

func TestManagingUsers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := open(t, startBroker(t, dir).HTTPURL(), "users")
	p.see(".empty", "nobody has to log in")
	p.click("button", "Add a user…")
	p.see("dialog", "everyone must log in")
	p.photograph("first-user")
	p.enter("dialog [name=name]", "root")
	p.enter("dialog [name=password]", "secret")
	p.click("dialog button", "Add")
	p.enter(".sign-in [name=user]", "root")
	p.enter(".sign-in [name=password]", "secret")
	p.keys(kb.Enter)

	p.click("nav a", "Users")
	p.click("button", "Add a user…")
	p.enter("dialog [name=name]", "<b>ann")
	p.enter("dialog [name=send]", "orders*")
	p.enter("dialog [name=links]", "5")
	p.click("dialog button", "Add")
	p.see("dialog", "Give the user a password")
	p.enter("dialog [name=password]", "secret")
	p.click("dialog button", "Add")
	p.see("tbody tr:first-child", "5 links")
	p.see("tbody tr:first-child", "<b>ann")

	p.click("tbody tr:first-child button", "Edit…")
	p.enter("dialog [name=receive]", "invoices")
	p.click("dialog button", "Save")
	p.list("tbody tr:first-child code", "orders*", "invoices")
	p.photograph("users")
	users, err := broker.Users(dir)
	check(t, err)
	if ann := users[0]; !ann.HasPassword || ann.Limits.Links != 5 {
		t.Errorf("the change left %+v", ann)
	}

	p.click("tbody tr:first-child button", "Edit…")
	check(t, broker.ReplaceUser(dir, "<b>ann", "secret", broker.Rights{Receive: []string{"returns"}}))
	p.click("dialog button", "Save")
	p.see("dialog .facts", "returns")
	p.photograph("changed-user")
	p.click("dialog button", "Overwrite")
	p.gone("dialog button", "Save")
	p.list("tbody tr:first-child code", "orders*", "invoices")

	p.click("tbody tr:first-child button", "Remove…")
	p.click("dialog button", "Remove")
	p.list("tbody bdi", "root")
	p.click("tbody button", "Remove…")
	p.click("dialog button", "Remove")
	p.see("dialog", "is the last user")
	p.photograph("last-user")
	p.click("dialog button", "Remove anyway")
	p.see(".empty", "nobody has to log in")
}

func TestSigningInWithAToken(t *testing.T) {
	t.Parallel()
	provider := testprovider.Start(t)
	b, err := broker.Start(broker.Config{DataDir: t.TempDir(), HTTP: "127.0.0.1:0", OIDCIssuer: provider.Issuer, OIDCAudience: testprovider.Audience})
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	p := open(t, b.HTTPURL(), "users")
	p.see(".sign-in", "token")
	p.photograph("token")
	p.enter("[name=password]", provider.Token(testprovider.Claims{"scope": "jpmq.receive:*"}))
	p.click("button", "Sign in")
	p.see(".account .user", "ann")
	p.gone("nav a", "Users")
	p.visit("users")
	p.see("main", "takes all three rights")
}

func TestReplayIsOfferedOnlyWithTheRightToTheOrigin(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := &shop{Broker: startBroker(t, dir), t: t}
	s.session = s.connect("web-shop")
	s.send("payments", payment(1))
	s.kill("payments", "bank timeout")
	check(t, broker.AddUser(dir, "ann", "secret", broker.Rights{Send: []string{"orders"}, Receive: []string{"*"}}))
	p := s.open("dead-letters")
	p.enter(".sign-in [name=user]", "ann")
	p.enter(".sign-in [name=password]", "secret")
	p.keys(kb.Enter)
	p.see(".reason", "bank timeout")
	p.see("button", "Move…")
	p.gone("button", "Replay")
}

func TestAFullStoreIsShown(t *testing.T) {
	t.Parallel()
	needChromium(t)
	b, err := broker.Start(broker.Config{DataDir: t.TempDir(), HTTP: "127.0.0.1:0", Limits: broker.Limits{StoreSize: 1 << 20}})
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	s := &shop{Broker: b, t: t}
	s.session = s.connect("web-shop")
	for err == nil {
		err = s.trySend("q", amqp.NewMessage(make([]byte, 100_000)))
	}
	p := s.open("types")
	p.see(".banner", "The store is full")
	p.photograph("full-store")
}
