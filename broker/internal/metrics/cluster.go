package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jpmq/jpmq/broker/internal/cluster"
)

// WatchCluster adds what a node knows of its cluster.
func (m *Metrics) WatchCluster(node *cluster.Node) { m.shared.MustRegister(clusterCollector{node}) }

var (
	hasLeader = prometheus.NewDesc(prefix+"cluster_has_leader", "1 while this node knows of a leader that answers.", nil, nil)
	isLeader  = prometheus.NewDesc(prefix+"cluster_is_leader", "1 while this node leads.", nil, nil)
	term      = prometheus.NewDesc(prefix+"cluster_term", "The number of the latest election that this node knows of.", nil, nil)
	reachable = prometheus.NewDesc(prefix+"cluster_member_reachable", "1 if a member answers this node.", []string{"member", "role"}, nil)
	lag       = prometheus.NewDesc(prefix+"cluster_member_lag_entries", "Committed entries of the log that a member lacks.", []string{"member"}, nil)
)

type clusterCollector struct{ node *cluster.Node }

func (clusterCollector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{hasLeader, isLeader, term, reachable, lag} {
		out <- d
	}
}

func (c clusterCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value, labels...)
	}
	status := c.node.Status(context.Background())
	gauge(hasLeader, oneIf(status.Leader != nil))
	gauge(isLeader, oneIf(status.Leader != nil && *status.Leader == c.node.Name()))
	gauge(term, float64(status.Term))
	for _, n := range status.Nodes {
		gauge(reachable, oneIf(n.Reachable), n.Name, n.Role)
		if n.Lag != nil {
			gauge(lag, float64(*n.Lag), n.Name)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
