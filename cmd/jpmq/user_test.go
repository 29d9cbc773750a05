package main

import (
	"strings"
	"testing"

	"github.com/jpmq/jpmq/internal/testprovider"
)

func TestUsersOverHTTP(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	address := startWithAPI(t, data, "--http", "127.0.0.1:0").http
	shell{T: t}.run("secret", "user", "add", "shop", "--send", "o*", "--password-stdin", "--http", address).exits(1, "first user", "--yes")
	shell{T: t}.run("secret", "user", "add", "root", "--password-stdin", "--http", address).exits(0)
	user := func(args ...string) result {
		return shell{T: t, password: "secret"}.run("", append(append([]string{"user"}, args...), "--http", "root@"+address)...)
	}
	user("add", "robot", "--no-password", "--send", "a", "--max-links", "2").exits(0)
	user("add", "robot", "--no-password").exits(1, "already exists")
	user("add", "robot", "--no-password", "--replace", "--send", "b", "--max-connections", "3", "--max-views", "1").exits(0)
	const listed = "" +
		"NAME   LOGIN        SEND  RECEIVE  DEFINE  LIMITS\n" +
		"robot  certificate  b     -        -       connections=3, views=1\n" +
		"root   password     *     *        *       -\n"
	user("list").prints(listed)
	shell{T: t}.run("", "user", "list", "--data", data).prints(listed)
	user("list", "--data", data).exits(1, "not both")

	user("remove", "robot").exits(0)
	user("remove", "root").exits(1, "last user", "--yes")
	user("remove", "root", "--yes").exits(0)
	shell{T: t}.run("", "user", "list", "--http", address).exits(0, "has no users")
}

func TestRemovingTheLastUserOfAFolderWarns(t *testing.T) {
	t.Parallel()
	s, data := shell{T: t}, t.TempDir()
	for _, name := range []string{"ann", "bob"} {
		s.run("", "user", "add", name, "--no-password", "--data", data).exits(0)
	}
	if r := s.run("", "user", "remove", "ann", "--data", data).exits(0); strings.Contains(r.stderr, "last") {
		t.Errorf("a warning too early: %s", r.stderr)
	}
	s.run("", "user", "remove", "bob", "--data", data).exits(0, "last user")
}

func TestCommandsTakeATokenAsThePassword(t *testing.T) {
	t.Parallel()
	provider, data := testprovider.Start(t), t.TempDir()
	shell{T: t}.run("secret", "user", "add", "root", "--password-stdin", "--data", data).exits(0) // so SCRAM is offered
	o := startWithAPI(t, data, "--http", "127.0.0.1:0", "--oidc-issuer", provider.Issuer, "--oidc-audience", testprovider.Audience)
	token := provider.Token(testprovider.Claims{"scope": "jpmq.send:* jpmq.receive:* jpmq.define:*"})
	s := shell{T: t, url: strings.Replace(o.url, "://", "://token@", 1), password: token}
	s.run(`{"id": 1}`, "send", "--create", "q").exits(0)
	s.run("", "user", "remove", "root", "--yes", "--http", "token@"+o.http).exits(0)
	provider.Down.Store(true)
	provider.Rotate()
	s.password = provider.Token(nil)
	s.run("", "browse", "q").exits(1, "identity provider")
}
