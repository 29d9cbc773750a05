package demo

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCopiesMatchTheExamples(t *testing.T) {
	for name, embedded := range map[string]string{
		"orders.jpmq": definitions, "orders.jsonl": string(orders),
		"couriers/couriers.jpmq": courierDefinitions, "couriers/pickups.jsonl": string(pickups),
	} {
		example, err := os.ReadFile("../../../../examples/" + name)
		if err != nil || string(example) != embedded {
			t.Errorf("%s is not a copy of the one in examples/ (%v)", name, err)
		}
	}
}

func TestRun(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	if err := Run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	listed := regexp.MustCompile(`(?m)^   (1\d{3}|order  )`).FindAllString(out.String(), -1)
	got := strings.Join(strings.Fields(strings.Join(listed, " ")), " ")
	want := "order 1004 1005 1002 1006 1003 1001 " + // by value
		"order 1003 1001 1002 1005 1004 1006 " + // by date
		"order 1005 1002 1001 " + // with tea
		"order 1004 1006 1003"
	if got != want || !strings.Contains(out.String(), `order 1007 rejected: OrderMessage: lines[0].price: expected REAL`) {
		t.Errorf("the demo showed:\n%s", &out)
	}
	if !regexp.MustCompile(`(?s)gets Friedrichshain.*gets Charlottenburg.*gets Potsdam`).MatchString(out.String()) {
		t.Errorf("the couriers got:\n%s", &out)
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind %v, %v", left, err)
	}
}
