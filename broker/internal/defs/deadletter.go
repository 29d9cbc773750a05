package defs

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/typesys/source"
)

// checkDeadLetters checks every queue of the new catalog, since a text can
// spoil an older queue by redefining where its dead letters go.
func (ch *change) checkDeadLetters() {
	const advice = "; SET dead_letter to another queue, or to '' to discard"
	walked := map[string]bool{}
	for _, name := range inOrder(ch.next.Queues) {
		q := ch.next.Queues[name]
		var flaw string
		switch target := ch.next.Queues[q.DeadLetter]; {
		case ch.next.Views[q.DeadLetter] != nil:
			flaw = "is a view"
		case target != nil && target.Topic:
			flaw = "is a topic"
		case target != nil && q.Durable && !target.Durable:
			flaw = "has durable = FALSE, so that a restart would lose durable messages"
		}
		if flaw != "" {
			if !ch.author.Sees(q.DeadLetter) {
				flaw = "cannot take them"
			}
			from := ch.author.Describe(name, q.title())
			ch.errorf(ch.culprit(name, q.DeadLetter), "the dead letters of %s go to %s, which %s%s", from, source.Quote(q.DeadLetter), flaw, advice)
		} else if cycle := ch.deadLetterCycle(q, walked); cycle != nil {
			ch.errorf(ch.culprit(cycle...), "dead_letter settings form a cycle: %s", ch.showCycle(cycle))
		}
	}
}

// deadLetterCycle follows explicit dead_letter settings from q, which are the
// only ones that move a dead letter again. It returns a cycle not found before.
func (ch *change) deadLetterCycle(q *Queue, walked map[string]bool) []string {
	var path []string
	for ; q != nil && q.DeadLetterSet; q = ch.next.Queues[q.DeadLetter] {
		if walked[q.Name] {
			if start := slices.Index(path, q.Name); start >= 0 {
				return path[start:]
			}
			break
		}
		walked[q.Name], path = true, append(path, q.Name)
	}
	return nil
}

func (ch *change) showCycle(cycle []string) string {
	const most = 6
	var steps []string
	for _, name := range cycle[:min(len(cycle), most)] {
		steps = append(steps, ch.author.Describe(name, source.Quote(name)))
	}
	steps = slices.Compact(steps)
	if len(cycle) > most {
		steps = append(steps, "...")
	}
	return strings.Join(append(steps, steps[0]), " -> ")
}

// culprit returns the place of the first of these objects that the text
// defines. The old catalog was sound, so a new flaw among them involves one.
func (ch *change) culprit(names ...string) Place {
	for _, name := range names {
		if at, ok := ch.nodes[name]; ok {
			return at
		}
	}
	return ch.at(ch.src.Start)
}
