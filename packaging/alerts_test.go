package packaging_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"testing"

	"github.com/jpmq/jpmq/internal/clustertest"
)

// A rule on a metric that does not exist is valid, and never fires.
func TestAlertsUseMetricsThatExist(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c := clustertest.New(t, "a") // a leader has every metric
	c.StartAll()
	b := c.Leader()
	ok(b.Define("DEFINE QUEUE q; END;"))
	response, err := http.Get(b.HTTPURL() + "/metrics")
	ok(err)
	defer response.Body.Close()
	served, err := io.ReadAll(response.Body)
	ok(err)

	rules, err := os.ReadFile("alerts.yml")
	ok(err)
	names := regexp.MustCompile(`jpmq_\w+`).FindAllString(string(rules), -1)
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range names {
		if !regexp.MustCompile(`(?m)^` + name + `[{ ]`).Match(served) {
			t.Errorf("the broker has no metric %s", name)
		}
	}
}
