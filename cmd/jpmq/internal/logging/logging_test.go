package logging

import (
	"encoding/json"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/internal/printable"

	"github.com/jpmq/jpmq/internal/audit"
)

func TestClientTextStaysText(t *testing.T) {
	const text = "a\nERROR forged\r\x1b[2J\u009b\x7f\u202e"
	for _, readable := range []bool{true, false} {
		var out strings.Builder
		New(&out, Options{Readable: readable}).Error("refused", zap.String("name", text))
		line := strings.TrimSuffix(out.String(), "\n")
		if strings.ContainsFunc(line, printable.Unsafe) || json.Valid([]byte(line)) == readable {
			t.Errorf("readable %v: logged %q", readable, line)
		}
		var entry struct{ Msg, Name, Stacktrace string }
		if err := json.Unmarshal([]byte(line[strings.Index(line, "{"):]), &entry); err != nil || entry.Name != text || entry.Stacktrace != "" || !readable && entry.Msg != "refused" {
			t.Errorf("readable %v: %q reads back as %+v, %v", readable, line, entry, err)
		}
	}
}

func TestTheAuditIsNotSampled(t *testing.T) {
	var out strings.Builder
	log := audit.Log(New(&out, Options{})).With(audit.By("ann", "127.0.0.1:1")...)
	for range 10 * burst {
		log.Info("logged in")
		log.Warn("login failed")
	}
	if in, failed := strings.Count(out.String(), "logged in"), strings.Count(out.String(), "failed"); in != 10*burst || failed >= in {
		t.Errorf("%d logins and %d failures were logged", in, failed)
	}
}

func TestSampling(t *testing.T) {
	const entries = 5000
	count := func(opts Options) int {
		var out strings.Builder
		log := New(&out, opts)
		for range entries {
			log.Warn("login failed")
		}
		return strings.Count(out.String(), "\n")
	}
	if n := count(Options{}); n < burst || n > entries/5 {
		t.Errorf("a flood of %d entries gave %d lines", entries, n)
	}
	if n := count(Options{Complete: true}); n != entries {
		t.Errorf("a complete log has %d of %d entries", n, entries)
	}
}
