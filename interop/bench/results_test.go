//go:build linux

package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestTargetsFollowFromMedians(t *testing.T) {
	r := &results{Scale: 1}
	for _, rate := range []float64{90_000, 400_000, 140_000} {
		r.add(jpmq.name, "flow", flowRate, rate)
	}
	r.add(rabbitMQ.name, "flow", flowRate, 20_000)
	r.add(artemis.name, "flow", flowRate, 50_500)
	r.add(jpmq.name, "restart", restartTime, 3)
	r.add(rabbitMQ.name, "restart", restartTime, 10)
	r.add(jpmq.name, "4k", rate4K, 9)
	r.add(rabbitMQ.name, "4k", rate4K, 1) // but nobody knows whether Artemis is faster

	text := strings.Join(strings.Fields(r.report()), " ")
	for _, want := range []string{
		"| 140,000 (90,000–400,000, 3 runs) | 20,000 (one run) |",
		"against RabbitMQ | 7× | at least 7× | met |",
		"against Artemis | 2.77× | at least 3.5× | **missed** |",
		"restart, against RabbitMQ | 0.3× | at most 0.25× | **missed** |",
		fmt.Sprintf("1 met, 2 missed, %d not measured", len(r.targets())-3),
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, r.report())
		}
	}

	if strings.Contains(r.tables(), "missed") {
		t.Errorf("the page's tables hold verdicts:\n%s", r.tables())
	}

	var chart struct {
		Bars []struct{} `xml:"g>rect"`
	}
	if err := xml.Unmarshal([]byte(r.chart()), &chart); err != nil || len(chart.Bars) != 7 {
		t.Errorf("the chart has %d bars, want 7; error %v", len(chart.Bars), err)
	}
}

func TestThePageHasItsMarks(t *testing.T) {
	text, err := os.ReadFile("../../" + page)
	if err != nil {
		t.Fatal(err)
	}
	for _, mark := range []string{"chart", "tables", "hardware"} {
		if filled, err := fillIn(string(text), mark, "new\n"); err != nil || !strings.Contains(filled, " -->\nnew\n<!-- /") {
			t.Errorf("%s was not filled in; error %v", mark, err)
		}
	}
}

func TestUsageCoversOnlyTheMeasuredTime(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	samples := []sample{{at(0), 0, 99}, {at(10), 5, 1}, {at(20), 7, 3}, {at(30), 9, 2}, {at(40), 50, 99}}
	if cpu, peak := between(samples, at(12), at(28)); cpu != 4 || peak != 3 {
		t.Errorf("got CPU %d and peak %v, want 4 and 3", cpu, peak)
	}
}
