//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// results are everything that a run found, as its JSON file holds it.
type results struct {
	Runs     []string          `json:"runs"` // when and how; several with -keep
	Hardware string            `json:"hardware"`
	Scale    float64           `json:"scale"`
	Versions map[string]string `json:"versions"`
	Series   []series          `json:"figures"`
	Failures []failure         `json:"failures,omitempty"`
}

// A series is every repeat of one figure on one broker.
type series struct {
	Broker string    `json:"broker"`
	Case   string    `json:"case"`
	Figure string    `json:"figure"`
	Unit   string    `json:"unit"`
	Values []float64 `json:"values"`
}

type failure struct {
	Broker string `json:"broker"`
	Case   string `json:"case"`
	Error  string `json:"error"`
}

func newResults(s *settings) (*results, error) {
	r := &results{Hardware: hardware(), Scale: s.scale, Versions: map[string]string{}}
	if s.keep != "" {
		text, err := os.ReadFile(s.keep)
		if err == nil {
			err = json.Unmarshal(text, r)
		}
		if err != nil {
			return nil, fmt.Errorf("-keep: %w", err)
		}
		if r.Scale != s.scale || r.Hardware != hardware() {
			return nil, fmt.Errorf("-keep: those results are for -scale %v on %s", r.Scale, r.Hardware)
		}
	}
	if s.repeats > 0 {
		words := append([]string{"go run ./interop/bench"}, os.Args[1:]...)
		r.Runs = append(r.Runs, fmt.Sprintf("%s, `%s`", time.Now().UTC().Format("2006-01-02 15:04 MST"), strings.Join(words, " ")))
	}
	return r, nil
}

func hardware() string {
	var memory float64
	_, _ = fmt.Sscan(procField("/proc/meminfo", "MemTotal"), &memory) // unknown is 0
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	return fmt.Sprintf("%d cores of %s (%s), %.0f GiB of memory, Linux %s", runtime.NumCPU(),
		procField("/proc/cpuinfo", "model name"), runtime.GOARCH, memory/mib, strings.TrimSpace(string(kernel)))
}

// setVersion notes what this run measures. JPMQ may change between runs whose figures
// are kept together, so each run names its own.
func (r *results) setVersion(broker, version string) {
	r.Versions[broker] = version
	if broker == jpmq.name {
		commit, _, _ := strings.Cut(version, ",")
		r.Runs[len(r.Runs)-1] += ", on JPMQ " + commit
	}
}

// forget drops what was kept of a case that is about to run again.
func (r *results) forget(broker, caseName string) {
	r.Series = slices.DeleteFunc(r.Series, func(s series) bool { return s.Broker == broker && s.Case == caseName })
	r.Failures = slices.DeleteFunc(r.Failures, func(f failure) bool { return f.Broker == broker && f.Case == caseName })
}

func (r *results) find(broker string, f *figure) int {
	return slices.IndexFunc(r.Series, func(s series) bool { return s.Broker == broker && s.Figure == f.label })
}

func (r *results) add(broker, caseName string, f *figure, value float64) {
	if i := r.find(broker, f); i >= 0 {
		r.Series[i].Values = append(r.Series[i].Values, value)
		return
	}
	r.Series = append(r.Series, series{broker, caseName, f.label, f.unit, []float64{value}})
}

func (r *results) fail(broker, caseName string, err error) {
	log.Printf("%s: %s FAILED: %v", broker, caseName, err)
	r.Failures = append(r.Failures, failure{broker, caseName, err.Error()})
}

func (r *results) values(broker string, f *figure) []float64 {
	if i := r.find(broker, f); i >= 0 {
		return r.Series[i].Values
	}
	return nil
}

// median is NaN for a figure that was not measured.
func (r *results) median(broker string, f *figure) float64 {
	if values := r.values(broker, f); len(values) > 0 {
		return median(values)
	}
	return math.NaN()
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// save writes results.json, results.md and results.svg.
func (r *results) save(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	base := filepath.Join(dir, "results")
	return errors.Join(r.writeData(base), os.WriteFile(base+".md", []byte(r.report()+"\n"+r.setup()), 0o644))
}

// writeData writes the JSON file and the chart.
func (r *results) writeData(base string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(base+".json", append(data, '\n'), 0o644), os.WriteFile(base+".svg", []byte(r.chart()), 0o644))
}
