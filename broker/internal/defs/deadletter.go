package defs

import (
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// checkDeadLetters checks every queue of the new catalog, since a text can
// spoil an older queue by redefining where its dead letters go.
func (ch *change) checkDeadLetters() {
	const refusal = "the dead letters of %s go to %s, which %s; SET dead_letter to another queue, or to '' to discard"
	for _, pattern := range inOrder(ch.next.Defaults) {
		d := ch.next.Defaults[pattern]
		if flaw := ch.deadLetterFlaw(d.DeadLetter, true); flaw != "" {
			from, at := Hidden, ch.culprit(d.DeadLetter)
			if ch.author.SeesPattern(pattern) {
				from = d.title()
			}
			if place, inText := ch.defaults[pattern]; inText {
				at = place
			}
			ch.errorf(at, refusal, from, source.Quote(d.DeadLetter), flaw)
		}
	}
	if len(ch.errs) > 0 {
		return // each queue that inherits them would say the same
	}
	walked := map[string]bool{}
	suspect := func(q *Queue) bool { return q.DeadLetterSet || ch.deadLetterFlaw(q.DeadLetter, q.Durable) != "" }
	for _, name := range ch.queuesInOrder(suspect) {
		q := ch.next.Queues[name]
		if flaw := ch.deadLetterFlaw(q.DeadLetter, q.Durable); flaw != "" {
			from := ch.author.Describe(name, q.title())
			ch.errorf(ch.culprit(name, q.DeadLetter), refusal, from, source.Quote(q.DeadLetter), flaw)
		} else if cycle := ch.deadLetterCycle(q, walked); cycle != nil {
			ch.errorf(ch.culprit(cycle...), "dead_letter settings form a cycle: %s", ch.showCycle(cycle))
		}
	}
}

// warnOfUntypedDeadLetters catches RabbitMQ's way of delaying messages, by a queue that lets them expire
// into another. They would wait there unranked, and hidden from the consumers who name a type.
func (ch *change) warnOfUntypedDeadLetters() {
	suspect := func(q *Queue) bool {
		target := ch.next.Queues[q.DeadLetter]
		if !q.DeadLetterSet || len(q.Accepts) > 0 || target == nil || len(target.Accepts) == 0 {
			return false
		}
		_, newSource := ch.nodes[q.Name]
		_, newTarget := ch.nodes[target.Name]
		return (newSource || newTarget) && ch.author.Sees(q.Name) && ch.author.Sees(target.Name)
	}
	for _, name := range ch.queuesInOrder(suspect) {
		q := ch.next.Queues[name]
		ch.warnf("the dead letters of %s may enter %s untyped, where no PCF ranks them and no SP on the body selects them; give both the same ACCEPT",
			q.title(), ch.next.Queues[q.DeadLetter].title())
	}
}

// deadLetterFlaw says why the named object cannot take dead letters, or returns "".
func (ch *change) deadLetterFlaw(name string, durable bool) (flaw string) {
	switch target := ch.next.Queues[name]; {
	case ch.next.Views[name] != nil:
		flaw = "is a view"
	case target != nil && target.Topic:
		flaw = "is a topic"
	case target != nil && durable && !target.Durable:
		flaw = "has durable = FALSE, so that a restart would lose durable messages"
	}
	if flaw != "" && !ch.author.Sees(name) {
		return "cannot take them"
	}
	return flaw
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
// defines. The old catalog was sound, so a new flaw among them involves one, or its DEFAULTS.
func (ch *change) culprit(names ...string) Place {
	for _, name := range names {
		if at, ok := ch.nodes[name]; ok {
			return at
		}
	}
	for _, text := range inOrder(ch.defaults) {
		if slices.ContainsFunc(names, func(name string) bool { return pattern.Match(text, name) }) {
			return ch.defaults[text]
		}
	}
	return ch.at(ch.src.Start)
}
