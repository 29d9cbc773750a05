package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jpmq/jpmq/broker/internal/meter"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/broker/internal/status"
	"github.com/jpmq/jpmq/internal/printable"
)

// A figure is one number of a queue's counts.
type figure struct {
	name, help string
	kind       prometheus.ValueType
	read       func(*status.Counts) float64
}

func gauge[N int | int64 | float64](name, help string, read func(*status.Counts) N) figure {
	return figure{name, help, prometheus.GaugeValue, func(n *status.Counts) float64 { return float64(read(n)) }}
}

func counter(name, help string, ev meter.Event) figure {
	return figure{name + "_total", help, prometheus.CounterValue, func(n *status.Counts) float64 { return float64(n.Totals[ev]) }}
}

var (
	// holdings are the figures of a queue, a topic and a durable subscription.
	holdings = []figure{
		gauge("waiting", "Messages that wait for a consumer.", func(n *status.Counts) int { return n.Waiting }),
		gauge("unsettled", "Messages that consumers hold.", func(n *status.Counts) int { return n.Unsettled }),
		gauge("scheduled", "Messages that wait for their delivery time or a retry.", func(n *status.Counts) int { return n.Scheduled }),
		gauge("damaged", "Messages found unreadable.", func(n *status.Counts) int { return n.Damaged }),
		gauge("bytes", "Size of all its messages.", func(n *status.Counts) int64 { return n.Bytes }),
		gauge("oldest_age_seconds", "Age of the oldest message, or 0.", func(n *status.Counts) float64 { return n.OldestAge.Seconds() }),
		gauge("consumers", "Attached consumers and browsers.", func(n *status.Counts) int { return n.Consumers }),
	}
	// traffic are those of a queue and a topic only.
	traffic = []figure{
		gauge("producers", "Attached producers.", func(n *status.Counts) int { return n.Producers }),
		counter("enqueued", "Messages that entered.", meter.Enqueued),
		counter("delivered", "Deliveries, repeated ones included.", meter.Delivered),
		counter("acknowledged", "Messages that consumers accepted.", meter.Acknowledged),
		counter("rejected", "Sends that were refused.", meter.Refused),
		counter("dead_lettered", "Messages that died here, whether kept or discarded.", meter.Died),
		counter("expired", "Messages that expired.", meter.Expired),
	}
)

// statuses is a collector of one moment. It leaves out what comes and goes with
// connections, whose names would fill a time series database.
type statuses []status.Node

// Describe describes nothing, which tells the registry to take whatever Collect gives.
func (statuses) Describe(chan<- *prometheus.Desc) {}

func (all statuses) Collect(out chan<- prometheus.Metric) {
	family := func(subject string, figures []figure, labels ...string) func(*status.Counts, ...string) {
		descs := make([]*prometheus.Desc, len(figures))
		for i, f := range figures {
			descs[i] = prometheus.NewDesc(prefix+subject+"_"+f.name, f.help, labels, nil)
		}
		return func(n *status.Counts, values ...string) {
			for i, name := range values {
				values[i] = label(name)
			}
			for i, f := range figures {
				// A label that is not UTF-8 is the only error, and the AMQP engine lets none in.
				if m, err := prometheus.NewConstMetric(descs[i], f.kind, f.read(n), values...); err == nil {
					out <- m
				}
			}
		}
	}
	node := family("queue", slices.Concat(holdings, traffic), "queue")
	subscription := family("subscription", holdings, "topic", "container", "subscription")
	for _, s := range all {
		if s.Temporary || s.Sort == rules.ViewSort {
			continue
		}
		node(&s.Counts, s.Name)
		for _, sub := range s.Subscriptions {
			if sub.Durable {
				subscription(&sub.Counts, s.Name, sub.Client, sub.Name)
			}
		}
	}
}

// label quotes a name that could steer a terminal, which the text format would pass on.
// One that only looks quoted is quoted too: two equal labels would fail the whole scrape.
func label(name string) string {
	if strings.ContainsFunc(name, printable.Unsafe) || strings.HasPrefix(name, `"`) {
		return strconv.Quote(name)
	}
	return name
}
