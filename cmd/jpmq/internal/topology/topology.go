// Package topology is what the importers of other brokers' configurations share: queues, topics
// and defaults with the options that they should end up with, and the definitions that say so.
//
// What it prints always applies to an empty broker. Whatever would not is left out, with a note.
package topology

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/internal/printable"
	"github.com/jpmq/jpmq/typesys/source"
)

const maxFileBytes = 64 << 20

// Read returns the text of a configuration file, in whatever encoding it was saved.
func Read(name string, r io.Reader) (source.Span, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if err != nil {
		return source.Span{}, err
	}
	if len(data) > maxFileBytes {
		return source.Span{}, fmt.Errorf("%s has more than %d MiB, which is the limit", name, maxFileBytes>>20)
	}
	text, err := source.Decode(data)
	if err != nil {
		return source.Span{}, fmt.Errorf("%s: %w", name, err)
	}
	return source.New(name, text), nil
}

// A Kind is the word after DEFINE.
type Kind string

// The kinds.
const (
	Defaults Kind = "DEFAULTS"
	Topic    Kind = "TOPIC"
	Queue    Kind = "QUEUE"
)

// A Plan is a set of definitions in the making. The zero value is empty.
type Plan struct {
	Notes // on nothing that is defined

	defaults map[string]*Node
	nodes    map[string]*Node
	work     int // done by Connect
}

// A Node is a queue, a topic or the DEFAULTS of a pattern.
type Node struct {
	Kind Kind
	Name string
	// Options are all that it should have. Those that it inherits anyway are not printed.
	Options Options
	Notes

	feeds orderedSet
}

// Notes list what is not carried over, or works differently.
type Notes struct {
	lines orderedSet
}

// Notef adds a note, unless it is there.
func (n *Notes) Notef(format string, args ...any) {
	n.lines.add(strings.ReplaceAll(printable.Text(fmt.Sprintf(format, args...)), "\n", `\n`))
}

type orderedSet struct {
	items []string
	has   map[string]bool
}

func (s *orderedSet) add(item string) {
	if s.has == nil {
		s.has = map[string]bool{}
	}
	if !s.has[item] {
		s.has[item], s.items = true, append(s.items, item)
	}
}

// Add adds a node, or says why it cannot have that name.
func (p *Plan) Add(kind Kind, name string) (*Node, error) {
	if p.nodes == nil {
		p.nodes, p.defaults = map[string]*Node{}, map[string]*Node{}
	}
	table := p.nodes
	if kind == Defaults {
		table = p.defaults
	}
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if other := table[name]; other != nil {
		return nil, fmt.Errorf("a %s has that name already", strings.ToLower(string(other.Kind)))
	}
	if kind == Topic && strings.HasSuffix(name, nodename.DeadSuffix) {
		return nil, errors.New("names that end in " + nodename.DeadSuffix + " are for queues")
	}
	table[name] = &Node{Kind: kind, Name: name, Options: Options{}}
	return table[name], nil
}

// CheckName returns an error if a definition cannot have a name or a pattern.
func CheckName(name string) error {
	if err := nodename.Check(name); err != nil {
		return err
	}
	if strings.ContainsFunc(name, printable.Unsafe) {
		return errors.New("the name holds a character that is not safe to show")
	}
	return nil
}

// Node returns the queue or topic of that name, or nil.
func (p *Plan) Node(name string) *Node { return p.nodes[name] }
