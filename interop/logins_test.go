package interop

import (
	"os/exec"
	"strings"
	"testing"
)

// TestLoginsWorkOrAreWarnedOf holds jpmq user add to its word: each client logs in by the best
// mechanism that it has, unless a warning says to use PLAIN, or that this client cannot.
func TestLoginsWorkOrAreWarnedOf(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	logins := []dial{
		{User: "base64", Password: "c2VjcmV0+/=="},
		{User: "tab", Password: "a\tb"},
		{User: "comma", Password: "a,b"},
		{User: "cn=ann,o=shop", Password: testPassword},
		{User: "team:ann", Password: testPassword},
		{User: "ann@example.com", Password: ` !"#$%&'()*+-./:;<>?@[\]^_{|}~`},
		{User: "zoë", Password: testPassword},
		{User: "umlaut", Password: "grüße"},
		{User: "emoji", Password: "🐇"},
	}
	data, warnings := t.TempDir(), map[string]string{}
	for _, login := range logins {
		add := exec.Command(jpmq(), "user", "add", login.User, "--data", data, "--password-stdin")
		add.Stdin = strings.NewReader(login.Password)
		out, err := add.CombinedOutput()
		if err != nil {
			t.Fatalf("jpmq user add: %v\n%s", err, out)
		}
		warnings[login.User] = string(out)
	}
	b := ownBroker(t, data)
	for _, c := range clients {
		t.Run(c.id, func(t *testing.T) {
			c.need(t)
			for _, login := range logins {
				warning := warnings[login.User]
				if strings.Contains(warning, c.title+" cannot log in") {
					continue
				}
				login.Scheme, login.Mechanism = "amqps", "SCRAM-SHA-256"
				if strings.Contains(warning, "use PLAIN") || !c.can("SASL SCRAM-SHA-256") {
					login.Mechanism = "PLAIN"
				}
				conn, err := trial{t, c, b}.tryDial(login)
				if err != nil {
					t.Fatalf("%q by %s: %v", login.User, login.Mechanism, err)
				}
				conn.close()
			}
		})
	}
}
