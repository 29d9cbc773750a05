//go:build unix

package main

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/jpmq/jpmq/broker"
)

func parseServe(t *testing.T, args ...string) (serveCmd, *kong.Node) {
	t.Helper()
	var cli struct {
		Serve serveCmd `cmd:""`
	}
	ctx, err := kong.Must(&cli, limitDefaults()).Parse(append([]string{"serve"}, args...))
	if err != nil {
		t.Fatal(err)
	}
	cli.Serve.fromVariables = nil
	return cli.Serve, ctx.Selected()
}

// samples returns two ways to write a value, the first of which is not its default.
func samples(v *kong.Value) (a, b string) {
	switch {
	case v.Enum != "":
		return v.EnumSlice()[0], v.Default
	case v.IsBool():
		return "true", "false"
	case v.Target.Type() == reflect.TypeFor[positiveTime](), v.Target.Type() == reflect.TypeFor[optionalTime]():
		return "7s", "8s"
	}
	return "7", "8"
}

func TestEveryServeFlagHasAVariable(t *testing.T) {
	defaults, serve := parseServe(t)
	help := shell{T: t}.run("", "serve", "--help").exits(0).stdout
	for _, v := range serve.Values() {
		t.Run(v.Name, func(t *testing.T) {
			variable, flag := "JPMQ_FILES", ""
			if v.Flag != nil {
				variable, flag = "JPMQ_"+strings.ToUpper(strings.ReplaceAll(v.Name, "-", "_")), "--"+v.Name+"="
			}
			if !strings.Contains(help, "[$"+variable+"]") {
				t.Errorf("the help lacks %s", variable)
			}
			a, b := samples(v)
			value, args := a, []string{flag + a}
			if v.IsSlice() {
				value, args = a+", "+b, append(args, flag+b)
			}
			byFlag, _ := parseServe(t, args...)
			byOtherFlag, _ := parseServe(t, flag+b)
			if reflect.DeepEqual(byFlag, defaults) {
				t.Fatalf("%q changes nothing", args)
			}
			for _, c := range []struct {
				value string
				args  []string
				want  serveCmd
			}{{value, nil, byFlag}, {"", nil, defaults}, {value, []string{flag + b}, byOtherFlag}, {",nonsense", args, byFlag}} {
				t.Setenv(variable, c.value)
				if got, _ := parseServe(t, c.args...); !reflect.DeepEqual(got, c.want) {
					t.Errorf("%s=%q with %q gives\n%+v, want\n%+v", variable, c.value, c.args, got, c.want)
				}
			}
		})
	}
}

func TestBadVariablesAreNamed(t *testing.T) {
	for _, c := range []struct {
		variable, value string
		code            int
		note            string
	}{
		{"JPMQ_MAX_LINKS", "0", 2, "JPMQ_MAX_LINKS: expected a whole number"},
		{"JPMQ_LOG_LEVEL", "loud", 2, "JPMQ_LOG_LEVEL: expected one of debug, info"},
		{"JPMQ_ALLOW_ANONYMOUS", "perhaps", 2, "JPMQ_ALLOW_ANONYMOUS: "},
		{"JPMQ_LISTEN", "127.0.0.1:0,", 2, "JPMQ_LISTEN: an item of the list is empty"},
		{"JPMQ_LISTEN", "ftp://127.0.0.1:0", 1, "--listen is set by JPMQ_LISTEN"},
		{"JPMQ_MAX_MESSAGE_SIZE", "2GiB", 1, "is set by JPMQ_MAX_MESSAGE_SIZE"},
		{"JPMQ_FILES", "missing.jpmq", 1, "is set by JPMQ_FILES"},
		{"JPMQ_HTTP", "http://ann:secret@127.0.0.1:99999", 1, "--http is set by JPMQ_HTTP"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			t.Setenv("JPMQ_LISTEN", "127.0.0.1:0")
			t.Setenv("JPMQ_HTTP", "off")
			t.Setenv(c.variable, c.value)
			if r := (shell{T: t}).run("", "serve", "--data", t.TempDir()).exits(c.code, c.note); strings.Contains(r.stderr, "secret") {
				t.Errorf("a password is shown: %s", r.stderr)
			}
		})
	}
}

func TestServeTakesTheClientsFormOfHTTP(t *testing.T) {
	for value, want := range map[string]string{
		"off": "off", ":1": ":1", "host:1": "host:1", "http://host:1/": "host:1", "ann@host:1": "host:1",
		"ann:a://b@host:1": "host:1", "HTTPS://ann:p@/ss@[::1]:1": "https://[::1]:1", "amqp://ann:secret@host:1": "amqp://host:1",
	} {
		t.Setenv("JPMQ_HTTP", value)
		if got, _ := parseServe(t); got.HTTP != want {
			t.Errorf("%q gives %q, want %q", value, got.HTTP, want)
		}
	}
}

func TestHTTPHostsReachTheBroker(t *testing.T) {
	c, _ := parseServe(t, "--http-host=a.example", "--http-host=b.example")
	if got := c.config(nil).HTTPHosts; !slices.Equal(got, []string{"a.example", "b.example"}) {
		t.Errorf("got %q", got)
	}
}

func TestABrokerRunsOnVariablesAlone(t *testing.T) {
	data := filepath.Join(t.TempDir(), "data")
	for variable, value := range map[string]string{
		"JPMQ_DATA": data, "JPMQ_LISTEN": "127.0.0.1:0", "JPMQ_HTTP": "off", "JPMQ_FILES": exampleDefinitions, "JPMQ_MAX_LINK": "1",
	} {
		t.Setenv(variable, value)
	}
	shell{T: t}.run("secret", "user", "add", "ann", "--password-stdin").exits(0)
	if users := must(broker.Users(data)); len(users) != 1 {
		t.Fatalf("JPMQ_DATA has the users %v", users)
	}
	server := shell{T: t}.start("serve")
	if line := server.line(server.stderr); !strings.Contains(line, `"variable":"JPMQ_MAX_LINK","nearest":"JPMQ_MAX_LINKS"`) {
		t.Errorf("no warning of the misspelling: %s", line)
	}
	s := shell{T: t, url: strings.Replace(server.nextURL(), "://", "://ann@", 1), password: "secret"}
	s.run("{}", "send", "orders").exits(1, "OrderMessage")
	server.signal(syscall.SIGTERM).finish().exits(0)
}

func TestOnlyTheVariableAtFaultIsBlamed(t *testing.T) {
	t.Setenv("JPMQ_HTTP", "127.0.0.1:0")
	t.Setenv("JPMQ_HTTP_HOST", "a:1")
	r := shell{T: t}.run("", "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0").exits(1, "--http-host is set by JPMQ_HTTP_HOST")
	if strings.Count(r.stderr, "is set by") != 1 {
		t.Error(r.stderr)
	}
}
