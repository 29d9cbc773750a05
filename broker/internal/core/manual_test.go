package core_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/fault"
)

// TestManual applies the definitions of the page on delivery, and tries those
// that it says are refused.
func TestManual(t *testing.T) {
	r := newRig(t, "")
	page, err := os.ReadFile("../../../docs/delivery.md")
	r.must(err)
	var examples string
	for _, block := range regexp.MustCompile("(?s)```sql\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		r.define(block[1])
		examples += block[1]
	}
	// The error for an unknown option lists them all.
	listed := regexp.MustCompile(`the options are (.*)`).FindStringSubmatch(r.tryDefine("DEFINE QUEUE q; SET x = 1; END;").Error())
	for option := range strings.SplitSeq(listed[1], ", ") {
		if !strings.Contains(examples, "SET "+option+" = ") {
			t.Errorf("the page has no example of %s", option)
		}
	}

	refusals := regexp.MustCompile("(?m)^\\| `(SET .*?)` \\| `(.*?)` \\|").FindAllStringSubmatch(string(page), -1)
	if len(refusals) == 0 {
		t.Error("the page shows no refusals")
	}
	for _, row := range refusals {
		r.refused(r.tryDefine("DEFINE QUEUE q; "+row[1]+" END;"), fault.Invalid, row[2])
	}
}
