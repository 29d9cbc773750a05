//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

func TestVerifyFindsAWrongDequeue(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for want, takes := range map[string][]take{
		"":                 {{start: at(2), end: at(4), id: 1}, {start: at(3), end: at(5), id: 0}}, // they overlap
		"is better":        {{start: at(2), end: at(3), id: 1}, {start: at(4), end: at(5), id: 0}},
		"was taken before": {{start: at(2), end: at(3), id: 0}, {start: at(4), end: at(5), id: 0}},
	} {
		h := history{jobs: []job{{x: 1}, {id: 1, x: 2}}, confirmed: []time.Time{at(1), at(1)}, asked: make([]time.Time, 2)}
		if err := h.verify(queries[0], takes); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
