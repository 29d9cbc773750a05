package api_test

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/jpmq/jpmq/broker"
)

func TestMetrics(t *testing.T) {
	t.Parallel()
	r := startDefined(t, broker.Config{})
	const odd = `a"} 1 \n`
	ok(t, r.broker.Define(`DEFINE QUEUE "a""} 1 \n"; END;`))
	r.sendJobs("jobs", 1, 2, 3, 4)
	r.call("POST /queues/jobs/messages", `{"body": 1}`).fails(400, "")
	r.killJob("bad")
	r.hold("jobs?of=-n")

	text := r.call("GET //metrics").ok().body
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	ok(t, err)
	manual, err := os.ReadFile("../../../docs/http.md")
	ok(t, err)
	values := map[string]float64{}
	for name, family := range families {
		if standard := regexp.MustCompile(`^(?:jpmq_)?((go|process)_.*)`).FindStringSubmatch(name); standard != nil {
			if families[standard[1]] == nil || families["jpmq_"+standard[1]] == nil {
				t.Errorf("%s lacks one of its two names", name)
			}
		} else if !strings.HasPrefix(name, "jpmq_") || !bytes.Contains(manual, []byte("`"+name+"`")) {
			t.Errorf("%s is misnamed, or not in docs/http.md", name)
		}
		for _, m := range family.GetMetric() {
			key := name
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	for key, want := range map[string]float64{
		"queue_waiting jobs": 2, "queue_unsettled jobs": 1, "queue_waiting jobs.dead": 1, "queue_waiting " + odd: 0,
		"queue_enqueued_total jobs": 4, "queue_rejected_total jobs": 1, "queue_dead_lettered_total jobs": 1,
		"views": 2, "view_build_duration_seconds": 1, "connections": 2, "store_full": 0,
	} {
		if got, present := values["jpmq_"+key]; !present || got != want {
			t.Errorf("%s is %v (present: %v), want %v", key, got, present, want)
		}
	}
	for _, key := range []string{"queue_bytes jobs", "commit_duration_seconds", "commit_batch_records", "view_memory_bytes", "store_bytes"} {
		if values["jpmq_"+key] <= 0 {
			t.Errorf("%s is %v", key, values["jpmq_"+key])
		}
	}
}

func TestLabelsCannotSteerATerminal(t *testing.T) {
	t.Parallel()
	r := start(t, broker.Config{})
	ok(t, r.broker.Define("DEFINE TOPIC news; END;"))
	session := r.session()
	for _, name := range []string{"\x1b[2J\u202e", `"\x1b[2J\u202e"`, `\x1b[2J\u202e`} {
		_, err := session.NewReceiver(t.Context(), "news", &amqp.ReceiverOptions{Name: name, SourceExpiryPolicy: amqp.ExpiryPolicyNever})
		ok(t, err)
	}
	text := r.call("GET //metrics").ok().body
	if bytes.ContainsAny(text, "\x1b\u202e") {
		t.Error("the scrape holds a raw control character")
	}
	if n := bytes.Count(text, []byte("\njpmq_subscription_waiting{")); n != 3 {
		t.Errorf("%d series for 3 subscriptions", n)
	}
}
