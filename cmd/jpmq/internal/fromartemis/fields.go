package fromartemis

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/typesys/source"
)

// fields are the values of an element. Reading one takes it out, so that what remains can be listed.
type fields map[string]string

func (f fields) take(name string) string {
	value := f[name]
	delete(f, name)
	return value
}

// flag leaves a value that is not a boolean to be listed.
func (f fields) flag(name string) bool {
	on := strings.EqualFold(f[name], "true")
	if on || strings.EqualFold(f[name], "false") {
		delete(f, name)
	}
	return on
}

var quantity = regexp.MustCompile(`^(?i)(-?\d+) *(?:([kmg])i?)?b?$`)

// parseNumber also reads a size, whose units are all powers of 1,024.
func parseNumber(text string) (int64, bool) {
	parts := quantity.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(parts[1], 10, 64)
	shift := map[string]int{"k": 10, "m": 20, "g": 30}[strings.ToLower(parts[2])]
	return n << shift, err == nil && n<<shift>>shift == n
}

// number leaves a value that is not a number to be listed.
func (f fields) number(name string, otherwise int64) int64 {
	n, ok := parseNumber(f[name])
	if !ok {
		return otherwise
	}
	delete(f, name)
	return n
}

// asHere has values that ask for what JPMQ does anyway.
var asHere = map[string]string{
	"durable": "true", "enabled": "true", "purge-on-no-consumers": "false", "non-destructive": "false",
	"consumers-before-dispatch": "0", "delay-before-dispatch": "-1", "group-rebalance": "false",
	"auto-create-queues": "true", "auto-create-addresses": "true", "auto-create-jms-queues": "true", "auto-create-jms-topics": "true",
	"auto-delete-queues": "false", "auto-delete-addresses": "false", "auto-delete-jms-queues": "false", "auto-delete-jms-topics": "false",
	"send-to-dla-on-no-route": "false", "page-limit-bytes": "-1", "page-limit-messages": "-1",
}

// noteRest lists the values that nobody has taken.
func (f fields) noteRest(notes *topology.Notes, where string) {
	var rest []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		switch value := f[name]; {
		case value == "":
			rest = append(rest, name)
		case value != asHere[strings.TrimPrefix(name, "default-")]:
			rest = append(rest, name+" = "+source.Quote(value))
		}
	}
	if len(rest) > 0 {
		notes.Notef("%sthere is no counterpart for %s", where, strings.Join(rest, ", "))
	}
}
