package auth

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestScopes(t *testing.T) {
	rights, ignored := rightsOf(strings.Fields("openid jpmq.send:orders* jpmq.send:a:b jpmq.receive:* jpmq.define:x jpmq.send jpmq.read:* jpmq.define: xjpmq.send:*"))
	if diff := cmp.Diff(Rights{Send: []string{"orders*", "a:b"}, Receive: []string{"*"}, Define: []string{"x"}}, rights); diff != "" {
		t.Error(diff)
	}
	if got := strings.Join(ignored, " "); got != "jpmq.send jpmq.read:* jpmq.define:" {
		t.Errorf("ignored %s", got)
	}
}

func FuzzXOAUTH2(f *testing.F) {
	f.Add("user=ann\x01auth=Bearer e30.e30.e30\x01\x01")
	f.Add("auth=Bearer")
	d := newFixture(f, "ann")
	f.Fuzz(func(t *testing.T, response string) {
		e := d.Start(t.Context(), remote, mechanismXOAUTH2)
		if _, done, err := e.Step([]byte(response)); e.Principal() != nil || done != (err != nil) {
			t.Errorf("a broker with no provider answers %v, %v", done, err)
		}
		d.logs.TakeAll()
	})
}
