package rejection

import (
	"container/heap"
	"strings"

	"github.com/jpmq/jpmq/broker/internal/fault"
)

// A Log keeps the latest rejections of each node. When they take too much memory
// together, the largest gives up its oldest, so a noisy node costs a quiet one nothing.
// The zero value is ready. The caller guards it with a lock.
type Log struct {
	byName map[string]*nodeLog
	bySize largestFirst
	memory int
	serial uint64
}

type nodeLog struct {
	name    string
	entries []*Entry // oldest first
	memory  int
	index   int // in bySize
}

// Add keeps a rejection at a queue or topic that exists.
func (l *Log) Add(node string, r *Entry) {
	r.Node = node
	l.add(node, r)
}

// AddUnknown is Add for a name that nothing has. Senders can make up any number of those,
// so they all count as one node.
func (l *Log) AddUnknown(name string, r *Entry) {
	r.Node = strings.Clone(fault.Clip(name))
	l.add("", r)
}

// All returns the entries in no order. They never change, so Show needs no lock.
func (l *Log) All() (all []*Entry) {
	for _, log := range l.bySize {
		all = append(all, log.entries...)
	}
	return all
}

func (l *Log) add(name string, r *Entry) {
	log := l.byName[name]
	if log == nil {
		if l.byName == nil {
			l.byName = map[string]*nodeLog{}
		}
		log = &nodeLog{name: name}
		l.byName[name] = log
		heap.Push(&l.bySize, log)
	}
	l.serial++
	r.serial = l.serial
	log.entries = append(log.entries, r)
	l.charge(log, r.memory())
	if len(log.entries) > KeptPerNode {
		l.dropOldest(log)
	}
	for l.memory > mostMemory {
		l.dropOldest(l.bySize[0])
	}
}

func (l *Log) dropOldest(log *nodeLog) {
	l.charge(log, -log.entries[0].memory())
	log.entries[0], log.entries = nil, log.entries[1:]
	if len(log.entries) == 0 {
		heap.Remove(&l.bySize, log.index)
		delete(l.byName, log.name)
	}
}

func (l *Log) charge(log *nodeLog, bytes int) {
	log.memory += bytes
	l.memory += bytes
	heap.Fix(&l.bySize, log.index)
}

// largestFirst is a heap.
type largestFirst []*nodeLog

func (h largestFirst) Len() int { return len(h) }

func (h largestFirst) Less(i, j int) bool { return h[i].memory > h[j].memory }

func (h largestFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *largestFirst) Push(item any) {
	log := item.(*nodeLog)
	log.index = len(*h)
	*h = append(*h, log)
}

func (h *largestFirst) Pop() any {
	last := len(*h) - 1
	log := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return log
}
