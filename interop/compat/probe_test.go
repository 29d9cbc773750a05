package compat

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const user, password = "admin", "secret"

// A probe uses the jpmq binary as a script would, and notes what it finds.
type probe struct {
	t     *testing.T
	ctx   context.Context // ends a probe that hangs, and its processes
	found surface
	// described holds the answers' fields that the OpenAPI file names.
	described surface

	binary, dir      string
	env              []string
	amqpURL, httpURL string
}

func newProbe(t *testing.T) *probe {
	p := &probe{t: t, found: surface{}, described: surface{}, dir: t.TempDir()}
	p.binary = filepath.Join(p.dir, "jpmq.exe")
	if out, err := exec.Command("go", "build", "-o", p.binary, "github.com/jpmq/jpmq/cmd/jpmq").CombinedOutput(); err != nil {
		t.Fatalf("building jpmq: %v\n%s", err, out)
	}
	var cancel context.CancelFunc
	p.ctx, cancel = context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	p.env = slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "JPMQ_") })
	return p
}

func (p *probe) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.ctx, p.binary, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

// run returns the standard output of a command that must end with this exit code.
func (p *probe) run(code int, stdin string, args ...string) []byte {
	p.t.Helper()
	var stderr bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		p.t.Errorf("jpmq %q should exit with %d: %v\n%s", args, code, err, &stderr)
	}
	return out
}

// startBroker configures the broker and its clients by variables alone. The broker has
// a user, so no later step works unless the variables for passwords do.
func (p *probe) startBroker() {
	check(p.t, os.WriteFile(filepath.Join(p.dir, "all.jpmq"), []byte(definitions), 0o600))
	p.env = append(p.env, "JPMQ_DATA=data", "JPMQ_FILES=all.jpmq", "JPMQ_LISTEN=127.0.0.1:0", "JPMQ_HTTP=127.0.0.1:0")
	p.run(0, password, "user", "add", user, "--password-stdin")

	serve := p.command("serve")
	log, err := serve.StderrPipe()
	check(p.t, err)
	check(p.t, serve.Start())
	p.t.Cleanup(func() { _ = serve.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(log); p.amqpURL == "" || p.httpURL == ""; {
		var entry struct{ URL, Console string }
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &entry) != nil {
			p.t.Fatalf("the broker did not start: %s", lines.Text())
		}
		p.amqpURL, p.httpURL = cmp.Or(p.amqpURL, entry.URL), cmp.Or(p.httpURL, entry.Console)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()

	amqpLogin := strings.Replace(p.amqpURL, "://", "://"+user+"@", 1)
	p.env = append(p.env,
		"JPMQ_URL="+amqpLogin, "JPMQ_HTTP="+strings.Replace(p.httpURL, "://", "://"+user+"@", 1), "JPMQ_PASSWORD="+password,
		"JPMQ_FROM="+amqpLogin+"/spare", "JPMQ_FROM_PASSWORD="+password,
		"JPMQ_TO="+amqpLogin+"/plain", "JPMQ_TO_PASSWORD="+password)
}

// addJSON notes the path and kind of each field in a series of JSON texts.
func (p *probe) addJSON(origin string, texts []byte) {
	p.t.Helper()
	for decoder := json.NewDecoder(bytes.NewReader(texts)); ; {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			p.t.Errorf("%s gave no JSON: %v\n%s", origin, err, texts)
			return
		}
		p.addValue(origin, "$", value)
	}
}

func (p *probe) addValue(origin, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		p.found.add("json", origin, path, "object")
		for name, field := range value {
			p.addValue(origin, path+"."+name, field)
		}
	case []any:
		p.found.add("json", origin, path, "array")
		for _, item := range value {
			p.addValue(origin, path+"[]", item)
		}
	case string:
		p.found.add("json", origin, path, "string")
	case float64:
		p.found.add("json", origin, path, "number")
	case bool:
		p.found.add("json", origin, path, "boolean")
	}
}
