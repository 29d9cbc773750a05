package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// exampleBroker starts a broker with the examples' definitions and orders, as docs/clients.md says to.
func exampleBroker(t *testing.T, more ...string) *broker {
	t.Helper()
	needJPMQ(t)
	definitions := append([]string{"../examples/orders.jpmq", "../examples/clients/invoices.jpmq"}, more...)
	b := ownBroker(t, t.TempDir(), definitions...)
	output(t, jpmq(), "send", "orders", "../examples/orders.jsonl", "--url", b.url())
	return b
}

// wantIDs checks the ids of orders that were printed one a line.
func wantIDs(t *testing.T, printed, want string) {
	t.Helper()
	var ids []string
	for _, match := range regexp.MustCompile(`(?m)^\{"id":(\d+),.*\}$`).FindAllStringSubmatch(printed, -1) {
		ids = append(ids, match[1])
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("got the orders %q, want %q, in:\n%s", got, want, printed)
	}
}

func invoice(order int, total float64) value {
	return compound("map", str("order_id"), scalar("long", order), str("total"), scalar("double", total))
}

func TestExamples(t *testing.T) {
	t.Parallel()
	for _, c := range clients {
		t.Run(c.id, func(t *testing.T) {
			c.need(t)
			b := exampleBroker(t)
			wantIDs(t, output(t, append(c.example(), b.url())...), "1002 1005")
			wantIDs(t, output(t, jpmq(), "browse", "orders", "--url", b.url()), "1004 1006 1003 1001")
		})
	}
}

func TestTransactionExamples(t *testing.T) {
	t.Parallel()
	for c, argv := range map[*client][]string{
		goAMQP:       {filepath.Join(binaries, "invoice")},
		protonPython: python("../examples/clients/python/invoice.py"),
	} {
		t.Run(c.id, func(t *testing.T) {
			c.need(t)
			b := exampleBroker(t)
			wantOutput(t, output(t, append(argv, b.url())...), "invoiced order 1004\n")
			wantIDs(t, output(t, jpmq(), "browse", "orders", "--url", b.url()), "1005 1002 1006 1003 1001")

			invoices := trial{t, goAMQP, b}.connect().receiver("invoices")
			want := invoice(1004, 249)
			if got := invoices.receive().Body; !got.Equal(want) {
				t.Errorf("the invoice is %v, want %v", got, want)
			}
			invoices.wantNothing()
		})
	}
}

func TestCourierExample(t *testing.T) {
	t.Parallel()
	needJPMQ(t)
	b := ownBroker(t, t.TempDir(), "../examples/couriers/couriers.jpmq")
	output(t, jpmq(), "send", "pickups", "../examples/couriers/pickups.jsonl", "--url", b.url())
	wantOutput(t, output(t, "go", "run", "../examples/couriers", b.url()), `east rides to Friedrichshain for 5.00
west rides to Charlottenburg for 9.00
east rides to Kreuzberg for 8.00
west rides to Zoo for 7.00
east rides to Alexanderplatz for 6.00
west finds nothing within reach
east finds nothing within reach
`)
}

func TestGoHelperExample(t *testing.T) {
	t.Parallel()
	b := exampleBroker(t)
	wantOutput(t, output(t, filepath.Join(binaries, "helper"), b.url()), "invoiced order 1004\n")
	wantIDs(t, output(t, jpmq(), "browse", "orders", "--url", b.url()), "1005 1002 1006 1003 1001")
	wantOutput(t, output(t, jpmq(), "browse", "invoices", "--url", b.url()), `{"order_id":1004,"total":249}`+"\n")
}

// TestPagesShowExamples holds the manual to the files in examples.
func TestPagesShowExamples(t *testing.T) {
	languages := map[string]string{".go": "go", ".py": "python", ".js": "js", ".java": "java", ".c": "c", ".jpmq": "sql"}
	for _, topic := range []string{"clients", "frameworks", "tutorial"} {
		err := filepath.WalkDir("../examples/"+topic, func(path string, _ os.DirEntry, err error) error {
			name := strings.TrimPrefix(filepath.ToSlash(path), "../")
			language, ok := languages[filepath.Ext(path)]
			onlyLinked := name == "examples/clients/invoices.jpmq" || strings.Contains(strings.ToLower(name), "relay")
			if err != nil || !ok || onlyLinked {
				return err
			}
			source, err := os.ReadFile(path)
			checkPage(t, "../docs/"+topic+".md", name, fmt.Sprintf("[%s](../%[1]s)\n\n```%s\n%s```\n", name, language, source))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
