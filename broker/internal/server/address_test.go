package server

import (
	"maps"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
)

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{
		"", "orders", "/queues/a/b", "topic://events?type=T", "queue://", "?create=false", "q?&", "q?sp=a = 'x&of=y'&of=\"a&b\" ASC",
		"q?sp=a&sp=b", "q?sp='open&of=x", "q?type=T&sp=x?y=z", "q?\x1b[2J=\xff", "q?create=maybe",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, address string) {
		base := options{"type": "T"}
		d, err := parseAddress(address, core.AnyKind, base)
		if !maps.Equal(base, options{"type": "T"}) {
			t.Fatalf("the link's options became %v", base)
		}
		if err != nil {
			if text := err.Error(); len(text) > 2000 || strings.ContainsAny(text, "\x00\x1b\r\n") {
				t.Fatalf("the error is unfit for a terminal: %q", text)
			}
			return
		}
		name, query, _ := strings.Cut(address, "?")
		if !strings.HasSuffix(name, d.Name) || (d.Name == name) != (d.Kind == core.AnyKind) || d.Type != "T" {
			t.Fatalf("got %+v", d)
		}
		// Nothing may be dropped: the query is made of exactly the options that were read.
		for query != "" {
			longest := ""
			for key, value := range d.options {
				if pair := key + "=" + value; strings.HasPrefix(query+"&", pair+"&") && len(pair) > len(longest) {
					longest = pair
				}
			}
			if longest == "" {
				t.Fatalf("the options %v do not account for %q", d.options, query)
			}
			query = strings.TrimPrefix(query[len(longest):], "&")
		}
	})
}
