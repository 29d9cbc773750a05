// Package metrics owns the broker's Prometheus metrics. Its own are named jpmq_*.
//
// Only the histograms are kept here. The rest is read from the core at each scrape,
// so it costs nothing between scrapes and shows only what the scraper has a right to.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/server"
)

const prefix = "jpmq_"

// Metrics are those of one broker.
type Metrics struct {
	shared *prometheus.Registry // what every scraper sees

	// These are nil on a node that does not lead.
	served *prometheus.Registry
	core   *core.Core

	commitTime, commitSize, buildTime prometheus.Histogram
}

// New returns the metrics of a process that serves no queues yet.
func New(version string) *Metrics {
	histogram := func(name, help string, start, factor float64, count int) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(start, factor, count)})
	}
	m := &Metrics{
		shared:     prometheus.NewRegistry(),
		commitTime: histogram("commit_duration_seconds", "Time of a commit to the store, with its sync.", 0.000125, 2, 17),
		commitSize: histogram("commit_batch_records", "Records written or deleted by a commit. A message has two.", 1, 4, 10),
		buildTime:  histogram("view_build_duration_seconds", "Time to build a new SP/OF pair over a backlog.", 0.001, 4, 9),
	}
	prometheus.WrapRegistererWithPrefix(prefix, m.shared).MustRegister(
		m.commitTime, m.commitSize, m.buildTime,
		prometheus.NewGaugeFunc(
			prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}},
			func() float64 { return 1 }),
	)
	// Stock dashboards look for the standard names, and the first release had only the prefixed ones.
	for _, p := range []string{"", prefix} {
		prometheus.WrapRegistererWithPrefix(p, m.shared).MustRegister(
			collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	return m
}

// ObserveCommit is for persist.Options.OnCommit.
func (m *Metrics) ObserveCommit(records int, took time.Duration) {
	m.commitSize.Observe(float64(records))
	m.commitTime.Observe(took.Seconds())
}

// ObserveViewBuild is for core.Config.OnViewBuilt.
func (m *Metrics) ObserveViewBuild(took time.Duration) { m.buildTime.Observe(took.Seconds()) }

// A Store is what the metrics read of one.
type Store interface {
	Size() int64
	Room(bytes int64) error
}

// With returns these metrics together with those of a running core.
func (m *Metrics) With(core *core.Core, store Store, amqp *server.Server) *Metrics {
	more := *m
	more.core, more.served = core, prometheus.NewRegistry()
	gauge := func(name, help string, read func() float64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read)
	}
	prometheus.WrapRegistererWithPrefix(prefix, more.served).MustRegister(
		gauge("connections", "Open AMQP connections.", func() float64 { return float64(amqp.ConnectionCount()) }),
		gauge("store_bytes", "Size of the store's file and its log.", func() float64 { return float64(store.Size()) }),
		gauge("store_full", "1 while the store has no room for sends.", func() float64 { return oneIf(store.Room(0) != nil) }),
		gauge("views", "Live SP/OF pairs.", func() float64 { return float64(core.ViewUsage().Count) }),
		gauge("view_memory_bytes", "Memory of the live SP/OF pairs.", func() float64 { return float64(core.ViewUsage().Bytes) }),
		prometheus.NewCounterFunc(
			prometheus.CounterOpts{Name: "step_overruns_total", Help: "Times that an SP or OF gave NULL because of --max-steps."},
			func() float64 { return float64(core.ViewUsage().Overruns) }),
	)
	return &more
}

// Handler answers one client's scrape.
func (m *Metrics) Handler(by *access.Client) http.Handler {
	all := prometheus.Gatherers{m.shared}
	if m.core != nil {
		own := prometheus.NewRegistry()
		own.MustRegister(statuses(m.core.Statuses(by)))
		all = append(all, m.served, own)
	}
	return promhttp.HandlerFor(all, promhttp.HandlerOpts{})
}
