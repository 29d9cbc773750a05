//go:build linux

package packaging_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/internal/clustertest"
)

type dashboard struct {
	Templating struct {
		List []struct{ Type, Query string }
	}
	Panels []struct {
		Title   string
		Targets []struct{ Expr, LegendFormat string }
	}
}

// A panel on a metric or label that does not exist is valid, and stays empty.
func TestTheDashboardAsksForWhatIsServed(t *testing.T) {
	served := scrapeLabels(t)
	var d dashboard
	if err := json.Unmarshal(must(os.ReadFile("grafana.json")), &d); err != nil || len(d.Panels) == 0 {
		t.Fatalf("%d panels, and the error %v", len(d.Panels), err)
	}
	for _, variable := range d.Templating.List {
		if variable.Type == "query" {
			checkQuery(t, served, variable.Query, "")
		}
	}
	for _, panel := range d.Panels {
		if len(panel.Targets) == 0 {
			t.Errorf("%s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			checkQuery(t, served, target.Expr, target.LegendFormat)
		}
	}
}

var (
	notNames  = regexp.MustCompile(`"[^"]*"|\$\w+`)
	names     = regexp.MustCompile(`[a-z_]\w*`)
	inLegend  = regexp.MustCompile(`{{\w+}}`)
	promQL    = strings.Fields("sum max topk by rate histogram_quantile label_values")
	labelName = regexp.MustCompile(`(\w+)="`)
)

// checkQuery wants every name to be PromQL's own, one served metric, or a label of that.
func checkQuery(t *testing.T, served map[string][]string, query, legend string) {
	t.Helper()
	used := names.FindAllString(notNames.ReplaceAllString(query, "")+strings.Join(inLegend.FindAllString(legend, -1), ""), -1)
	i := slices.IndexFunc(used, func(name string) bool { return served[name] != nil })
	if i < 0 {
		t.Errorf("%s: the broker serves no such metric", query)
		return
	}
	metric := used[i]
	for _, name := range used {
		if name != metric && !slices.Contains(promQL, name) && !slices.Contains(served[metric], name) {
			t.Errorf("%s: %s has no label %s", query, metric, name)
		}
	}
	if counts := strings.HasSuffix(metric, "_total") || strings.HasSuffix(metric, "_bucket"); counts != slices.Contains(used, "rate") {
		t.Errorf("%s: a counter needs a rate, and nothing else does", query)
	}
}

// scrapeLabels returns the labels of each metric, with those that Prometheus adds.
func scrapeLabels(t *testing.T) map[string][]string {
	c := clustertest.New(t, "a") // a leader has every metric
	c.StartAll()
	b := c.Leader()
	conn := must(amqp.Dial(t.Context(), b.URL(), nil))
	defer conn.Close()
	durably := &amqp.ReceiverOptions{Name: "audit", SourceExpiryPolicy: amqp.ExpiryPolicyNever}
	must(must(conn.NewSession(t.Context(), nil)).NewReceiver(t.Context(), "topic://news", durably))

	response := must(http.Get(b.HTTPURL() + "/metrics")) //nolint:bodyclose // the next line does
	defer response.Body.Close()
	served := map[string][]string{}
	for line := range strings.Lines(string(must(io.ReadAll(response.Body)))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		labels := []string{"job", "instance"}
		for _, match := range labelName.FindAllStringSubmatch(line, -1) {
			labels = append(labels, match[1])
		}
		served[names.FindString(line)] = labels
	}
	return served
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
