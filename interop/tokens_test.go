package interop

import (
	"testing"

	"github.com/jpmq/jpmq/internal/testprovider"
)

func TestStockClientsLogInByToken(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	provider := testprovider.Start(t)
	b := ownBroker(t, t.TempDir(), "--oidc-issuer", provider.Issuer, "--oidc-audience", testprovider.Audience)
	const scope = "jpmq.send:" + testQueues + "* jpmq.receive:" + testQueues + "* jpmq.define:" + testQueues + "*"
	for _, c := range clients {
		for _, mechanism := range []string{"PLAIN", "XOAUTH2"} {
			if mechanism == "XOAUTH2" && (c.id == "python" || c.id == "c") { // Proton leaves that to a Cyrus SASL plugin
				continue
			}
			t.Run(c.id+"/"+mechanism, func(t *testing.T) {
				c.need(t)
				trial := trial{t, c, b}
				login := dial{Scheme: "amqps", Mechanism: mechanism, User: "token", Password: provider.Token(testprovider.Claims{"scope": scope})}
				wantUser(trial.dial(login))

				login.Password = provider.Token(testprovider.Claims{"scope": scope, "aud": "other"})
				_, err := trial.tryDial(login)
				trial.wantError(err)
			})
		}
	}
}
