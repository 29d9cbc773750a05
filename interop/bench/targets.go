//go:build linux

package main

import (
	"math"
	"slices"
)

// A target is a bound on a value that follows from the medians of one run. The
// value is NaN if one of them was not measured.
type target struct {
	label     string
	value     float64
	direction string
	bound     float64
	unit      string
}

const atLeast, atMost = "at least", "at most"

func (t target) measured() bool { return !math.IsNaN(t.value) }

func (t target) met() bool {
	if t.direction == atLeast {
		return t.value >= t.bound
	}
	return t.value <= t.bound
}

func (r *results) targets() []target {
	ours := func(f *figure) float64 { return r.median(jpmq.name, f) }
	rabbit := func(f *figure) float64 { return r.median(rabbitMQ.name, f) }
	artemis := func(f *figure) float64 { return r.median(artemis.name, f) }
	fasterPeer := func(f *figure) float64 { return max(rabbit(f), artemis(f)) }
	growth := func(f [2]*figure) float64 { return ours(f[1]) / ours(f[0]) }
	heapBudget := (100+50*heapViews)*1e6*r.Scale/mib + 64

	const times = "×"
	all := []target{
		{"Send and receive, against RabbitMQ", ours(flowRate) / rabbit(flowRate), atLeast, 7, times},
		{"Send and receive, against Artemis", ours(flowRate) / artemis(flowRate), atLeast, 3.5, times},
		{"CPU per message, against RabbitMQ", ours(brokerCPU) / rabbit(brokerCPU), atMost, 1.0 / 9, times},
		{"Send and receive with Proton C, against RabbitMQ", ours(protonRate) / rabbit(protonRate), atLeast, 6, times},
		{"CPU per message with Proton C, against RabbitMQ", ours(protonBrokerCPU) / rabbit(protonBrokerCPU), atMost, 1.0 / 8, times},
		{"JSON bodies, against native", ours(jsonRate) / ours(flowRate), atLeast, 0.7, times},
		{"An SP and an OF, against neither", ours(selectRate) / ours(flowRate), atLeast, 0.7, times},
		{"1,000 consumers, against one", ours(consumersRate) / ours(flowRate), atLeast, 0.5, times},
		{"Messages of 4 KiB, against the faster peer", ours(rate4K) / fasterPeer(rate4K), atLeast, 1, times},
		{"Messages of 1 MiB, against the faster peer", ours(rate1M) / fasterPeer(rate1M), atLeast, 1, times},
		{"Time to confirm, against RabbitMQ", ours(confirmTime) / rabbit(confirmTime), atMost, 0.6, times},
		{"Time to confirm, 99th percentile, against RabbitMQ", ours(confirmTail) / rabbit(confirmTail), atMost, 1, times},
		{"Time to delivery, 99.9th percentile, against the better peer", ours(pacedTail) / min(rabbit(pacedTail), artemis(pacedTail)), atMost, 0.5, times},
		{"Time to confirm, beyond a bare bbolt commit", ours(confirmTime) - ours(boltTime), atMost, 200, " µs"},
		{"Transactions, against Artemis", ours(transactRate) / artemis(transactRate), atLeast, 2, times},
		{"Drain in PCF order, against RabbitMQ", ours(drainRate) / rabbit(drainRate), atLeast, 3, times},
		{"Drain in PCF order, against Artemis", ours(drainRate) / artemis(drainRate), atLeast, 1.2, times},
		{"Drain in OF order, against RabbitMQ", ours(drainOFRate) / rabbit(drainRate), atLeast, 3, times},
		{"Drain in OF order, against Artemis", ours(drainOFRate) / artemis(drainRate), atLeast, 1.2, times},
		{"Scan, against RabbitMQ's stream filter", ours(scanRate) / rabbit(scanRate), atLeast, 5, times},
		{"Other links during a scan, against before", ours(othersDuring) / ours(othersBefore), atLeast, 1.0 / 3, times},
		{"Time to attach to a view, 1M against 1,000", ours(viewLarge) / ours(viewSmall), atMost, 2, times},
		{"Time to attach with a new constant, 1M against 1,000", ours(equalLarge) / ours(equalSmall), atMost, 2, times},
		{"Heap for a waiting message", ours(heapPerMessage), atMost, 90, " bytes"},
		{"Heap with four views: 300 bytes a message, and 64 MiB", ours(heapWithViews), atMost, heapBudget, " MiB"},
		{"Time to restart, against RabbitMQ", ours(restartTime) / rabbit(restartTime), atMost, 0.25, times},
		{"Send rate, 10M against 1M", growth(deepFill), atLeast, 0.7, times},
		{"Receive rate, 10M against 1M", growth(deepDrain), atLeast, 0.7, times},
		{"Memory, 10M against 1M", growth(deepMemory), atMost, 10, times},
		{"Time to restart, 10M against 1M", growth(deepRestart), atMost, 10, times},
		{"Ten minutes: the slowest 10 s, against the median", ours(soakSlowest) / ours(soakMedian), atLeast, 0.7, times},
		{"Ten minutes: memory, last quarter against second", growth(soakMemory), atMost, 1.1, times},
		{"Ten minutes: disk, last quarter against second", growth(soakDisk), atMost, 1.1, times},
		{"Memory per idle connection", ours(idleMemory), atMost, 50, " KiB"},
	}
	all = slices.Concat(all, r.dequeueTargets(), r.indexTargets(), r.clusterTargets())
	for _, d := range coldDrains {
		all = append(all, target{"Drain in " + d.order + " order, file evicted against cached", ours(d.cold) / ours(d.warm), atLeast, 0.5, times})
	}
	for _, d := range disturbances {
		all = append(all, target{"Worst wait, against a plain sender: " + d.label, ours(d.wait) / ours(plainSender.wait), atMost, 3, times})
	}
	for _, s := range strains {
		all = append(all, target{"Twice the limit, and 64 MiB: " + s.label, ours(s.growth), atMost, float64(2*s.limit + 64), " MiB"})
	}
	return append(all,
		target{"Heap that the last of 500,000 keeps", ours(heapOneLeft) - ours(heapNoneLeft), atMost, 8, " MiB"},
		target{"Peak memory, against the manual's formula", ours(sizingPeak) / ours(sizingFormula), atMost, 1, times})
}
