package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"strings"
	"testing"

	"github.com/xdg-go/scram"
	"go.uber.org/zap"
)

func certified(peer Peer, name string) Peer {
	peer.Certificate = &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	return peer
}

func TestMechanisms(t *testing.T) {
	none, some := newFixture(t), newFixture(t, "ann")
	for i, c := range []struct {
		f    fixture
		peer Peer
		want string
	}{
		{none, local, "PLAIN ANONYMOUS"},
		{none, guest, "PLAIN ANONYMOUS"},
		{none, remote, "SCRAM-SHA-256 PLAIN"},
		{some, local, "SCRAM-SHA-256 PLAIN"},
		{some, guest, "SCRAM-SHA-256 PLAIN ANONYMOUS"},
		{some, certified(remote, "ann"), "EXTERNAL SCRAM-SHA-256 PLAIN"},
	} {
		if got := strings.Join(c.f.Mechanisms(c.peer), " "); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestOneStepLogins(t *testing.T) {
	none, some := newFixture(t), newFixture(t, "ann", "bob")
	must(t, some.put(Add, "device", "", allRights()))
	must(t, some.put(Add, "emoji", "🔑", allRights()))
	must(t, some.put(Add, "accent", "caf\u00e9", allRights()))
	for _, c := range []struct {
		f                   fixture
		peer                Peer
		mechanism, response string
		want                any // a name or an error
	}{
		{none, local, "ANONYMOUS", "", Anonymous},
		{none, local, "PLAIN", "\x00guest\x00guest", Anonymous},
		{none, guest, "PLAIN", "junk", Anonymous},
		{none, certified(local, "eve"), "EXTERNAL", "", Anonymous},
		{none, remote, "ANONYMOUS", "", errLoginRequired},
		{none, remote, "PLAIN", "\x00guest\x00guest", errLoginFailed},
		{some, local, "ANONYMOUS", "", errLoginRequired},
		{some, guest, "ANONYMOUS", "ann", Anonymous},
		{some, remote, "PLAIN", "\x00ann\x00secret", "ann"},
		{some, remote, "PLAIN", "ann\x00ann\x00secret", "ann"},
		{some, remote, "PLAIN", "\x00emoji\x00🔑", "emoji"},
		{some, remote, "PLAIN", "\x00accent\x00cafe\u0301", "accent"},
		{some, guest, "PLAIN", "bob\x00ann\x00secret", errLoginFailed},
		{some, guest, "PLAIN", "\x00ann\x00wrong", errLoginFailed},
		{some, guest, "PLAIN", "\x00ann\x00secret\x00", errLoginFailed},
		{some, guest, "PLAIN", "\x00eve\x00secret", errLoginFailed},
		{some, guest, "PLAIN", "\x00device\x00", errLoginFailed},
		{some, guest, "PLAIN", "junk", errLoginFailed},
		{some, certified(remote, "device"), "EXTERNAL", "", "device"},
		{some, certified(remote, "device"), "EXTERNAL", "device", "device"},
		{some, certified(guest, "device"), "EXTERNAL", "ann", errLoginFailed},
		{some, certified(guest, "eve"), "EXTERNAL", "", errLoginFailed},
		{some, guest, "EXTERNAL", "ann", errLoginFailed},
		{some, guest, "SCRAM-SHA-256", "junk", errLoginFailed},
		{some, guest, "SCRAM-SHA-256", "p=tls-unique,,n=ann,r=x", errLoginFailed},
		{some, guest, "SCRAM-SHA-256", "n,,n=ann,r=" + strings.Repeat("x", maxResponseSize), errLoginFailed},
		{some, guest, "GSSAPI", "", errLoginFailed},
	} {
		e := c.f.Start(t.Context(), c.peer, c.mechanism)
		challenge, done, err := e.Step([]byte(c.response))
		var got any = err
		if p := e.Principal(); p != nil {
			got = p.Name()
			wantMay(t, p, "orders", true)
		}
		if got != c.want || !done || challenge != nil {
			t.Errorf("%s %.40q: got %v, done %v, challenge %q; want %v", c.mechanism, c.response, got, done, challenge, c.want)
		}
		if _, _, err := e.Step([]byte("\x00ann\x00secret")); err == nil {
			t.Errorf("%s %.40q: the exchange took a second try", c.mechanism, c.response)
		}
	}
}

func TestLoginWithoutSASLUsesTheCertificate(t *testing.T) {
	f := newFixture(t, "ann")
	p, err := f.Login(t.Context(), certified(remote, "ann"))
	must(t, err)
	if p.Name() != "ann" {
		t.Errorf("logged in as %s", p.Name())
	}
	_, err = f.Login(t.Context(), certified(guest, "eve"))
	wantError(t, err, errLoginFailed)
}

func TestAbsentInitialResponse(t *testing.T) {
	f := newFixture(t, "ann")
	for mechanism, response := range map[string][]byte{
		"PLAIN": []byte("\x00ann\x00secret"), "EXTERNAL": nil, "SCRAM-SHA-256": []byte("n,,n=ann,r=x"),
	} {
		e := f.Start(t.Context(), certified(remote, "ann"), mechanism)
		if challenge, done, err := e.Step(nil); challenge == nil || len(challenge) > 0 || done || err != nil {
			t.Errorf("%s: got %q, %v, %v; want an empty challenge", mechanism, challenge, done, err)
		}
		if _, done, err := e.Step(response); err != nil || done == (mechanism == mechanismSCRAM) {
			t.Errorf("%s: got %v, %v", mechanism, done, err)
		}
	}
}

func TestSCRAM(t *testing.T) {
	for _, c := range []struct {
		name, password, authzid string
		meanwhile               func(fixture) error
		want                    error
	}{
		{name: "ann", password: "secret"},
		{name: "a=b,c", password: "secret", authzid: "a=b,c"},
		{name: "ann", password: "secret", authzid: "a=b,c", want: errLoginFailed},
		{name: "ann", password: "wrong", want: errLoginFailed},
		{name: "eve", password: "secret", want: errLoginFailed},
		{"ann", "secret", "", func(f fixture) error { return f.put(Replace, "ann", "new", Rights{}) }, errLoginFailed},
		{"ann", "secret", "", func(f fixture) error { return f.Apply(Removal("ann")) }, errLoginFailed},
	} {
		f := newFixture(t, "ann", "a=b,c")
		client, err := scram.SHA256.NewClient(c.name, c.password, c.authzid)
		must(t, err)
		conversation, e := client.NewConversation(), f.Start(t.Context(), guest, mechanismSCRAM)
		first, err := conversation.Step("")
		must(t, err)
		challenge, _, err := e.Step([]byte(first))
		must(t, err)
		proof, err := conversation.Step(string(challenge))
		must(t, err)
		if c.meanwhile != nil {
			must(t, c.meanwhile(f))
		}
		signature, _, err := e.Step([]byte(proof))
		wantError(t, err, c.want)
		if err != nil {
			if signature != nil || e.Principal() != nil {
				t.Errorf("a refusal came with %q and %v", signature, e.Principal())
			}
			continue
		}
		if _, err := conversation.Step(string(signature)); err != nil || !conversation.Valid() || e.Principal().Name() != c.name {
			t.Errorf("%s: the client does not accept the outcome: %v", c.name, err)
		}
	}
}

func TestUnknownUsersHaveLastingSalts(t *testing.T) {
	f := newFixture(t, "ann")
	salt := func(d *Directory, name string) string {
		challenge, _, err := d.Start(t.Context(), remote, mechanismSCRAM).Step([]byte("n,,n=" + name + ",r=x"))
		must(t, err)
		_, factors, _ := strings.Cut(string(challenge), ",")
		return factors
	}
	eve := salt(f.Directory, "eve")
	must(t, f.put(Add, "bob", "secret", Rights{}))
	restarted, err := Open(Config{Store: f.store, Log: zap.NewNop()})
	must(t, err)
	if again, other, known := salt(restarted, "eve"), salt(restarted, "mal"), salt(restarted, "ann"); again != eve || other == eve || len(known) != len(eve) {
		t.Errorf("eve has %s and then %s; mal has %s; ann has %s", eve, again, other, known)
	}
}

func TestFailuresAreLoggedSafely(t *testing.T) {
	f := newFixture(t, "ann")
	attempts := [][2]string{
		{"PLAIN", "\x00ann\x00hunter2"},
		{"PLAIN", "ann\x00hunter2"},
		{"PLAIN", "\x00\x1b[2J\n" + strings.Repeat("x", 5000) + "\x00hunter2"},
		{"SCRAM-SHA-256", "hunter2,,,"},
		{"\x1b\n", "hunter2"},
	}
	for _, a := range attempts {
		_, _, err := f.Start(t.Context(), remote, a[0]).Step([]byte(a[1]))
		wantError(t, err, errLoginFailed)
	}
	entries := f.logs.FilterMessage("login failed").All()
	if len(entries) != len(attempts) {
		t.Fatalf("%d entries for %d failures", len(entries), len(attempts))
	}
	for _, entry := range entries {
		line := fmt.Sprint(entry.ContextMap())
		if !printable(line) || len(line) > 300 || strings.Contains(line, "hunter2") || !strings.Contains(line, remote.Address) {
			t.Errorf("bad log entry %q", line)
		}
	}
}
