//go:build linux

package main

const kib, mib = 1 << 10, 1 << 20

// A figure is one row of the results.
type figure struct{ label, unit string }

// figures holds them all, in the order of the table.
var figures []*figure

func newFigure(label, unit string) *figure {
	f := &figure{label, unit}
	figures = append(figures, f)
	return f
}

func atBothDepths(label, unit string) [2]*figure {
	return [2]*figure{newFigure(label+", 1M", unit), newFigure(label+", 10M", unit)}
}

const perSecond = "msg/s"

var (
	flowRate        = newFigure("Send and receive together", perSecond)
	brokerCPU       = newFigure("Broker CPU per message", "µs")
	generatorCPU    = newFigure("Generator CPU per message", "µs")
	protonRate      = newFigure("Send and receive with Proton C", perSecond)
	protonBrokerCPU = newFigure("Broker CPU per message, with Proton C", "µs")
	protonCPU       = newFigure("Proton C CPU per message", "µs")
	jsonRate        = newFigure("With JSON bodies", perSecond)
	selectRate      = newFigure("With an SP and an OF", perSecond)
	consumersRate   = newFigure("With 1,000 consumers, each with an equality SP", perSecond)
	rate4K          = newFigure("With messages of 4 KiB", perSecond)
	rate1M          = newFigure("With messages of 1 MiB", perSecond)
	confirmTime     = newFigure("One confirmed send at a time", "µs")
	confirmTail     = newFigure("One confirmed send at a time, 99th percentile", "µs")
	boltTime        = newFigure("A bare bbolt commit", "µs")
	transactRate    = newFigure("16 connections, one message per transaction", perSecond)
	transactCPU     = newFigure("Broker CPU per transaction", "µs")

	fillRate    = newFigure("Fill 1M", perSecond)
	fillMemory  = newFigure("Peak memory while filling", "MiB")
	restartTime = newFigure("Restart after a kill, with 1M waiting", "s")
	drainRate   = newFigure("Drain 1M (JPMQ in PCF order, the peers in FIFO)", perSecond)
	drainOFRate = newFigure("Drain 1M in OF order", perSecond)

	scanRate     = newFigure("Scan 1M for the 1% that match", perSecond)
	busyScanRate = newFigure("Scan 1M beside other links", perSecond)
	othersBefore = newFigure("Those links before the scan", perSecond)
	othersDuring = newFigure("Those links during the scan", perSecond)

	viewSmall  = newFigure("Attach to a view and take one, 1,000 waiting", "µs")
	viewLarge  = newFigure("Attach to a view and take one, 1M waiting", "µs")
	viewBuild  = newFigure("The first attach, which builds the view of 1M", "s")
	equalSmall = newFigure("Attach with a new constant and take one, 1,000 waiting", "µs")
	equalLarge = newFigure("Attach with a new constant and take one, 1M waiting", "µs")
	indexBuild = newFigure("The first attach with a constant, which scans 1M", "s")
	indexRest  = newFigure("The second, which waits for the rest of the index", "s")

	heapPlain      = newFigure("Heap with 1M waiting", "MiB")
	heapPerMessage = newFigure("Heap per waiting message", "bytes")
	heapWithViews  = newFigure("Heap with 1M waiting in four views", "MiB")
	heapPerView    = newFigure("Heap per message and view", "bytes")
	idleMemory     = newFigure("Memory per idle connection, of 10,000", "KiB")

	deepFill    = atBothDepths("Depth: fill", perSecond)
	deepDrain   = atBothDepths("Depth: drain", perSecond)
	deepMemory  = atBothDepths("Depth: peak memory", "MiB")
	deepRestart = atBothDepths("Depth: restart", "s")
)
