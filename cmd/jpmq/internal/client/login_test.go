package client

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
)

func TestChoiceOfMechanism(t *testing.T) {
	all := []codec.Symbol{"ANONYMOUS", "PLAIN", "SCRAM-SHA-256", "EXTERNAL"}
	for _, c := range []struct {
		login   login
		offered []codec.Symbol
		want    codec.Symbol // empty for an error
	}{
		{login{user: "u", password: "p"}, all, "SCRAM-SHA-256"},
		{login{user: "u", password: "p"}, all[:2], "PLAIN"},
		{login{user: "u", password: "p"}, all[:1], ""},
		{login{user: "u"}, all, "EXTERNAL"},
		{login{user: "u"}, all[:3], ""},
		{login{}, all[:3], "ANONYMOUS"},
		{login{}, all[1:3], ""},
	} {
		_, err := c.login.start(c.offered)
		if (err != nil) != (c.want == "") || err == nil && c.login.mechanism != c.want {
			t.Errorf("%+v of %v: %v, want %q", c.login, c.offered, err, c.want)
		}
	}
}

func TestABrokerMustProveThatItKnowsThePassword(t *testing.T) {
	for _, proof := range []string{"", "v=AAAA"} {
		l := login{user: "u", password: "p"}
		first, err := l.start([]codec.Symbol{"SCRAM-SHA-256"})
		if err != nil {
			t.Fatal(err)
		}
		_, nonce, _ := strings.Cut(first, ",r=")
		if _, err := l.answer([]byte("r=" + nonce + "x,s=c2FsdA==,i=4096")); err != nil {
			t.Fatal(err)
		}
		if l.finish(&amqp.SASLFrame{Code: amqp.SASLOK, Data: []byte(proof)}) == nil {
			t.Errorf("the proof %q was taken", proof)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, url := range []string{"amqp://u:secret%zz@h", "amqp://u:1/secret@h", "ws://u:1#secret@h", "amqp://u:secret", "http://u:secret@h", "amqp://:secret@h", "amqp://u:secret@h/x"} {
		if _, err := parseURL(Config{URL: url}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", url, err)
		}
	}
	l := login{user: "u", password: "secret\x07"}
	if first, err := l.start([]codec.Symbol{"SCRAM-SHA-256"}); err != nil || strings.Contains(first, "secret") {
		t.Errorf("a password that SASLprep forbids: %q, %v", first, err)
	}
}
