package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Result is the outcome of an import.
type Result struct {
	Definitions    string   // with the notes as comments
	Notes          []string // each after the name of what it is about
	Queues, Topics int
}

// Sample returns a name that a pattern matches, and no narrower one is likely to. The options of
// its DEFAULTS are those that the other broker would give that name.
func Sample(text string) string {
	const unlikely = "\x00"
	words := strings.Split(text, ".")
	for i, word := range words {
		switch word {
		case "*":
			words[i] = unlikely
		case "#":
			words[i] = unlikely + strings.Repeat("."+unlikely, 7)
		}
	}
	return strings.Join(words, ".")
}

// Print writes the definitions. Each sets just what it would not inherit, so the queues and
// topics get their Options exactly, however the two brokers rank their patterns.
func (p *Plan) Print() Result {
	var r Result
	var b strings.Builder
	for _, note := range p.lines.items {
		b.WriteString("-- NOTE: " + note + "\n")
		r.Notes = append(r.Notes, note)
	}
	write := func(n *Node, own Options) {
		if b.Len() > 0 {
			b.WriteByte('\n')
		}
		n.format(&b, own)
		for _, note := range n.lines.items {
			r.Notes = append(r.Notes, strings.ToLower(string(n.Kind))+" "+source.Quote(n.Name)+": "+note)
		}
	}

	var printed pattern.Index[*Node]
	broadestFirst := func(a, b *Node) int { return pattern.Compare(b.Name, a.Name) }
	for _, d := range slices.SortedFunc(maps.Values(p.defaults), broadestFirst) {
		own := p.difference(d, inherited(&printed, Sample(d.Name)))
		if len(own) > 0 || len(d.lines.items) > 0 {
			printed.Set(d.Name, &Node{Name: d.Name, Options: own})
			write(d, own)
		}
	}

	p.breakCycles()
	topicsFirst := func(a, b *Node) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name)) }
	for _, n := range slices.SortedFunc(maps.Values(p.nodes), topicsFirst) {
		write(n, p.difference(n, inherited(&printed, n.Name)))
		if n.Kind == Topic {
			r.Topics++
		} else {
			r.Queues++
		}
	}
	r.Definitions = b.String()
	return r
}

func inherited(defaults *pattern.Index[*Node], name string) Options {
	all := Options{}
	for _, d := range slices.SortedFunc(defaults.Matching(name), func(a, b *Node) int { return pattern.Compare(b.Name, a.Name) }) {
		maps.Copy(all, d.Options)
	}
	return all
}

// difference returns what a node must set to have its Options.
func (p *Plan) difference(n *Node, inherited Options) Options {
	own := Options{}
	for _, o := range options {
		want := cmp.Or(n.Options[o.name], o.builtIn)
		if want != cmp.Or(inherited[o.name], o.builtIn) {
			own[o.name] = want
		}
	}
	if value, differs := own["dead_letter"]; differs && value == "" {
		delete(own, "dead_letter")
		usual := n.Name + nodename.DeadSuffix
		// A queue does not inherit itself. And a name that is not defined closes no cycle.
		if n.Kind != Defaults && inherited["dead_letter"] != grammar.SpellText(n.Name) && p.nodes[usual] == nil && CheckName(usual) == nil {
			own.SetDeadLetter(usual)
		}
	}
	return own
}

// breakCycles leaves out one dead_letter of each cycle: that of a queue with a ttl, if there is
// one, since that is how retries are delayed elsewhere.
func (p *Plan) breakCycles() {
	bySpelling := map[string]*Node{}
	for name, n := range p.nodes {
		bySpelling[grammar.SpellText(name)] = n
	}
	walked := map[*Node]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		var path []*Node
		n := p.nodes[name]
		for n != nil && !walked[n] {
			walked[n], path = true, append(path, n)
			n = bySpelling[n.Options["dead_letter"]]
		}
		start := slices.Index(path, n)
		if start < 0 {
			continue
		}
		cycle := path[start:]
		last := cycle[max(0, slices.IndexFunc(cycle, func(n *Node) bool { return n.Options["ttl"] != "" }))]
		last.Notef("dead letters do not go on to %s, since they would go round for ever; to retry after a wait, SET retry_delay on the queue that fails",
			last.Options["dead_letter"])
		delete(last.Options, "dead_letter")
	}
	for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
		if target := bySpelling[p.nodes[name].Options["dead_letter"]]; target != nil && target.Options["ttl"] != "" {
			target.Notef("dead letters come here, and they never expire; its ttl is only for what is sent to it")
		}
	}
}

func (n *Node) format(b *strings.Builder, own Options) {
	name := grammar.Spell(n.Name)
	if n.Kind == Defaults {
		name = grammar.SpellText(n.Name)
	}
	var lines []string
	for _, note := range n.lines.items {
		lines = append(lines, "-- NOTE: "+note)
	}
	for _, feed := range n.feeds.items {
		lines = append(lines, feed+";")
	}
	for _, o := range options {
		if value, set := own[o.name]; set {
			lines = append(lines, "SET "+o.name+" = "+value+";")
		}
	}
	b.WriteString("DEFINE " + string(n.Kind) + " " + name + ";")
	if len(lines) == 0 {
		b.WriteString(" END;\n")
		return
	}
	b.WriteString("\n  " + strings.Join(lines, "\n  ") + "\nEND;\n")
}
