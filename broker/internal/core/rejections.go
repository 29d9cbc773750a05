package core

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/meter"
)

const (
	keptRejections  = 200      // for each node
	largestKept     = 32 << 10 // refused message
	rejectionMemory = 32 << 20 // for all nodes together
)

var (
	errNotKept     = fmt.Errorf("a refused message is kept only up to %d bytes", largestKept)
	errNotReceived = errors.New("the broker refused it before it had a whole message")
)

// A Rejection is a send, or a sender's link, that the broker refused.
type Rejection struct {
	Time   time.Time
	Node   string // that it was for, which need not exist; empty if unknown
	Sender *access.Client
	Reason string
	Size   int

	Message []byte // as it was sent
	Omitted error  // why Message is nil

	cause  error // before it was worded for anyone's rights
	serial uint64
}

func (r *Rejection) memory() int {
	const overhead = 512
	return overhead + len(r.Node) + len(r.Sender.Container) + len(r.Reason) + len(r.Message)
}

// A disclosure is an error as one client may have it, and the error behind that.
type disclosure struct {
	error
	cause error
}

func (d disclosure) Unwrap() error { return d.error }

// noteRejection counts and remembers a send whose Err is final.
func (c *Core) noteRejection(s *Send) {
	if p := s.producer; p != nil {
		p.conn.noteRefusal(p.node.name, s.request.Raw, cmp.Or(s.unconcealed, s.Err))
	}
}

var errFailedElsewhere = errors.New("the transaction was rolled back; the reason is left out, since it also sent to other queues")

// noteFailure records a commit that failed though each of its sends was staged. The first
// send stands for all. It takes the lock.
func (t *Txn) noteFailure(sends []*Send, err error) {
	if len(sends) == 0 || t.refused {
		return
	}
	n := sends[0].producer.node
	if slices.ContainsFunc(sends, func(s *Send) bool { return s.producer.node != n }) {
		err = errFailedElsewhere
	}
	t.conn.NoteRefusal(n.name, sends[0].request.Raw, err)
}

// NoteRefusal counts and remembers a send to a name that was refused before it reached a
// producer. raw is nil if there was no whole message.
func (conn *Connection) NoteRefusal(name string, raw []byte, err error) {
	conn.core.lock()
	defer conn.core.unlock()
	conn.noteRefusal(name, raw, err)
}

func (conn *Connection) noteRefusal(name string, raw []byte, err error) {
	c := conn.core
	if d, ok := errors.AsType[disclosure](err); ok {
		err = d.cause
	}
	sender := *conn.client // the original would keep its whole connection in memory
	r := &Rejection{Time: time.UnixMilli(c.now), Node: name, Sender: &sender, Reason: err.Error(), Size: len(raw), Message: raw, cause: err}
	switch {
	case raw == nil:
		r.Omitted = errNotReceived
	case r.Size > largestKept:
		r.Message, r.Omitted = nil, errNotKept
	}
	n := c.directory.nodes[name]
	if n == nil {
		r.Node = strings.Clone(fault.Clip(name))
		c.rejections.add("", r) // senders can make up any number of names
		return
	}
	n.meter.Add(meter.Refused, c.now)
	c.rejections.add(name, r)
}

// Rejections returns the latest refusals at the names that by may receive from, newest
// first: those at one name, or with an empty name at all of them. If that makes too many,
// each name has its latest among them.
func (c *Core) Rejections(by *access.Client, name string) []Rejection {
	var all []*Rejection
	c.lock()
	for _, log := range c.rejections.bySize {
		all = append(all, log.entries...)
	}
	rs := c.rules
	c.unlock()
	all = slices.DeleteFunc(all, func(r *Rejection) bool { return name != "" && r.Node != name || !by.MayInspect(r.Node) })

	var shown []Rejection
	for _, r := range shareOut(all) {
		copied := *r
		copied.Reason = rs.Conceal(by, r.cause).Error()
		shown = append(shown, copied)
	}
	return shown
}

// shareOut returns the newest rejections of each name, and about equally many of each.
func shareOut(all []*Rejection) []*Rejection {
	newestFirst := func(a, b *Rejection) int { return cmp.Compare(b.serial, a.serial) }
	slices.SortFunc(all, newestFirst)
	var rounds [][]*Rejection // the newest of each name, then the second newest, and so on
	seen := map[string]int{}
	for _, r := range all {
		round := seen[r.Node]
		seen[r.Node]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], r)
	}
	chosen := slices.Concat(rounds...)
	chosen = chosen[:min(len(chosen), max(keptRejections, len(seen)))]
	slices.SortFunc(chosen, newestFirst)
	return chosen
}

// rejectionLogs keep the latest rejections of each node. When they take too much memory
// together, the largest gives up its oldest, so a noisy node costs a quiet one nothing.
type rejectionLogs struct {
	byName map[string]*rejectionLog
	bySize largestFirst
	memory int
	serial uint64
}

type rejectionLog struct {
	name    string
	entries []*Rejection // oldest first
	memory  int
	place   int // in bySize
}

func (logs *rejectionLogs) add(name string, r *Rejection) {
	log := logs.byName[name]
	if log == nil {
		if logs.byName == nil {
			logs.byName = map[string]*rejectionLog{}
		}
		log = &rejectionLog{name: name}
		logs.byName[name] = log
		heap.Push(&logs.bySize, log)
	}
	logs.serial++
	r.serial = logs.serial
	log.entries = append(log.entries, r)
	logs.charge(log, r.memory())
	if len(log.entries) > keptRejections {
		logs.dropOldest(log)
	}
	for logs.memory > rejectionMemory {
		logs.dropOldest(logs.bySize[0])
	}
}

func (logs *rejectionLogs) dropOldest(log *rejectionLog) {
	logs.charge(log, -log.entries[0].memory())
	log.entries[0], log.entries = nil, log.entries[1:]
	if len(log.entries) == 0 {
		heap.Remove(&logs.bySize, log.place)
		delete(logs.byName, log.name)
	}
}

func (logs *rejectionLogs) charge(log *rejectionLog, bytes int) {
	log.memory += bytes
	logs.memory += bytes
	heap.Fix(&logs.bySize, log.place)
}

// largestFirst is a heap.
type largestFirst []*rejectionLog

func (h largestFirst) Len() int           { return len(h) }
func (h largestFirst) Less(i, j int) bool { return h[i].memory > h[j].memory }

func (h largestFirst) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *largestFirst) Push(item any) {
	log := item.(*rejectionLog)
	log.place = len(*h)
	*h = append(*h, log)
}

func (h *largestFirst) Pop() any {
	last := len(*h) - 1
	log := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return log
}
