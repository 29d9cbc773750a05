package topology

import (
	"strconv"
	"time"

	"github.com/jpmq/jpmq/internal/grammar"
)

// Options maps an option to its value, as a SET writes it. An option that is absent has its built-in value.
type Options map[string]string

// options lists those that an import can set, in the order in which they are printed.
var options = []struct{ name, builtIn string }{
	{"header_priority", "TRUE"},
	{"single_consumer", "FALSE"},
	{"ack_timeout", "NULL"},
	{"ttl", "NULL"},
	{"max_deliveries", "NULL"},
	{"retry_delay", "NULL"},
	{"retry_delay_max", "NULL"},
	{"dead_letter", ""}, // it depends on the name
	{"max_messages", "NULL"},
	{"max_bytes", "NULL"},
	{"when_full", "'reject'"},
	{"group_by", "NULL"},
	{"group_affinity", "FALSE"},
	{"dedup_by", "NULL"},
	{"last_value_by", "NULL"},
}

// MaxMillis is the longest duration of an option, which is a hundred years.
const MaxMillis = int64(36_500 * 24 * time.Hour / time.Millisecond)

// SetMillis sets a duration, which must be above zero.
func (o Options) SetMillis(option string, ms int64) {
	ms = min(ms, MaxMillis)
	for _, unit := range []struct {
		name string
		ms   int64
	}{{"d", 86_400_000}, {"h", 3_600_000}, {"m", 60_000}, {"s", 1000}, {"ms", 1}} {
		if ms%unit.ms == 0 {
			o[option] = "'" + strconv.FormatInt(ms/unit.ms, 10) + unit.name + "'"
			return
		}
	}
}

// SetCount sets a number, which must be above zero.
func (o Options) SetCount(option string, n int64) { o[option] = strconv.FormatInt(min(n, 1<<62), 10) }

// SetDeadLetter names a queue of the plan, or none to discard.
func (o Options) SetDeadLetter(queue string) { o["dead_letter"] = grammar.SpellText(queue) }
