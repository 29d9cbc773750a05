package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// mostOffenders is how many messages a refusal names for each of its causes.
const mostOffenders = 5

// objections are the stored messages that a plan would make invalid. They belong to the
// goroutine of the survey.
type objections map[cause]*objection

// A cause is the part of a plan that a message does not fit. One of its fields is set.
type cause struct {
	narrowed *rules.Type
	adopter  *defs.Queue
}

type objection struct {
	seqs  []uint64   // of all its offenders; a survey can meet one twice
	first []offender // by arrival
}

type offender struct {
	queue     *queue
	seq       uint64
	messageID string
	reason    error
}

func describeID(m *message.Message) string {
	if id := m.Property(message.MessageID); !id.IsNull() {
		return " (message-id " + fault.Describe(id) + ")"
	}
	return ""
}

func (all objections) add(why cause, o offender) {
	if all[why] == nil {
		all[why] = &objection{}
	}
	obj := all[why]
	obj.seqs = append(obj.seqs, o.seq)
	i, known := slices.BinarySearchFunc(obj.first, o.seq, func(o offender, seq uint64) int { return cmp.Compare(o.seq, seq) })
	if !known && i < mostOffenders {
		obj.first = slices.Insert(obj.first, i, o)
		obj.first = obj.first[:min(len(obj.first), mostOffenders)]
	}
}

// err returns the refusal of the plan, if there are objections. It does not need the lock.
func (all objections) err(p *plan) error {
	v := verdict{author: p.by, text: p.src}
	oldestFirst := func(a, b cause) int { return cmp.Compare(all[a].first[0].seq, all[b].first[0].seq) }
	for _, why := range slices.SortedFunc(maps.Keys(all), oldestFirst) {
		obj := all[why]
		count := len(slices.Compact(slices.Sorted(slices.Values(obj.seqs))))
		misfits := fault.Plural(count, "stored message") + " would not fit"
		if slices.ContainsFunc(obj.first, func(o offender) bool { return !p.by.Sees(o.queue.node.name) }) {
			misfits = defs.Hidden + " holds messages that would not fit"
		}
		misfits += obj.describe(p, count)
		if def := why.adopter; def != nil {
			v.refuse(def.At, "%s cannot adopt its backlog: %s", obj.first[0].queue.node, misfits)
		} else {
			v.refuse(p.next.Catalog.Types[why.narrowed.Name].At, "cannot change the type %s: %s", why.narrowed.Name, misfits)
		}
	}
	return v.err()
}

// describe lists those of the first offenders that the plan's author may look at.
func (obj *objection) describe(p *plan, count int) string {
	var shown []string
	for _, o := range obj.first {
		if p.by.MayInspect(o.queue.node.name) {
			shown = append(shown, fmt.Sprintf("message %d%s of %s: %v", o.seq, o.messageID, o.queue, p.old.Conceal(p.by, o.reason)))
		}
	}
	switch {
	case len(shown) == 0:
		return "; seeing why takes the receive right"
	case len(shown) < count:
		return ". The first: " + strings.Join(shown, "; ")
	}
	return ": " + strings.Join(shown, "; ")
}
