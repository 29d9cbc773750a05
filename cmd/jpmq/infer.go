package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/infer"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/split"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
	"github.com/jpmq/jpmq/typesys/source"
)

// skipsShown is how many unreadable samples are named. The rest are counted.
const skipsShown = 10

type inferCmd struct {
	Files  []input  `arg:"" optional:"" name:"file" sep:"none" help:"Files of JSON; - is standard input, and so is none without --queue."`
	Queue  nonBlank `placeholder:"QUEUE" help:"Browse this queue or view of a JPMQ broker. Nothing is taken."`
	Name   nonBlank `placeholder:"TYPE" help:"The type's name. Default: the queue's or the first file's, as in Order for orders.jsonl."`
	Open   bool     `help:"Write a type for payloads that will grow: open nodes, optional fields, and ANY where samples conflict."`
	Fields []string `sep:"none" placeholder:"PATH,..." help:"Declare only these paths, as in total,customer.id. Implies --open."`
	connectionFlags
}

func (*inferCmd) Help() string {
	return `Prints a DEFINE MESSAGETYPE that accepts every sample. If none can, it names each field at fault and the samples that conflict. A sample that is neither a JSON object nor a map is reported and left out, and the exit code is then 1.

With --open the type leaves room for what the samples did not show, and no conflict stops it.

Examples:

  jpmq infer examples/orders.jsonl
  jpmq infer --open webhooks.jsonl
  jpmq infer --fields total,customer.id --name Payment payments.jsonl
  jpmq infer --queue backlog --name Order > order.jpmq`
}

func (c *inferCmd) Validate() error {
	if err := typetext.CheckName(string(c.Name)); c.Name != "" && err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	_, err := c.learner()
	return err
}

// A learner turns samples into a definition.
type learner interface {
	Add(sample infer.Sample, where string) error
	Samples() int
	Definition(typeName string) (string, error)
}

func (c *inferCmd) learner() (learner, error) {
	depth := broker.DefaultLimits().Depth
	if !c.Open && c.Fields == nil {
		return &infer.Learner{MaxDepth: depth}, nil
	}
	open := &infer.OpenLearner{MaxDepth: depth}
	for _, paths := range c.Fields {
		if err := open.Only(paths); err != nil {
			return nil, fmt.Errorf("--fields: %w", err)
		}
	}
	return open, nil
}

func (c *inferCmd) Run() error {
	if len(c.Files) == 0 && c.Queue == "" {
		c.Files = []input{"-"}
	}
	for _, file := range c.Files {
		if err := file.check(); err != nil {
			return err
		}
	}
	l, err := c.learner()
	if err != nil {
		return err
	}
	s := sampler{learner: l}
	if c.Queue != "" {
		if err := s.browse(&c.connectionFlags, string(c.Queue)); err != nil {
			return err
		}
	}
	for _, file := range c.Files {
		if err := s.read(file); err != nil {
			return err
		}
	}
	text, err := s.Definition(c.typeName())
	if _, strict := l.(*infer.Learner); strict && err != nil && s.Samples() > 0 {
		return fmt.Errorf("%w\nWith --open, a type is written all the same", err)
	}
	if err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString(text); err != nil {
		return err
	}
	return s.summarize()
}

func (c *inferCmd) typeName() string {
	var collection string
	switch {
	case c.Name != "":
		return string(c.Name)
	case c.Queue != "":
		collection, _, _ = strings.Cut(string(c.Queue), "?")
	case c.Files[0] != "-":
		collection, _, _ = strings.Cut(filepath.Base(string(c.Files[0])), ".")
	}
	return typetext.TypeName(collection)
}

// A sampler feeds a learner, and reports what it cannot.
type sampler struct {
	learner
	unreadable, unacceptable int
}

func (s *sampler) summarize() error {
	summary := "the type fits " + plural(s.Samples(), "sample")
	if s.unacceptable > 0 {
		summary += fmt.Sprintf("; %d would be rejected whatever the type", s.unacceptable)
	}
	if s.unreadable > 0 {
		notef("%s; %d could not be read", summary, s.unreadable)
		return errReported
	}
	notef("%s", summary)
	return nil
}

func (s *sampler) read(file input) error {
	r, err := file.open()
	if err != nil {
		return err
	}
	defer r.Close()
	if file == "-" && isTerminal(os.Stdin) {
		notef("Type one JSON message a line, and Ctrl-D to finish.")
	}
	for piece := range split.Pieces(r, int(broker.DefaultLimits().MessageSize)) {
		where, err := fmt.Sprintf("%s:%d", file, piece.Line), piece.Err
		var sample infer.Sample
		if err == nil {
			sample, err = infer.FromJSON(piece.Text)
		}
		if err := s.take(sample, where, err); err != nil {
			return err
		}
	}
	return nil
}

func (s *sampler) browse(flags *connectionFlags, queue string) error {
	ctx := context.Background()
	conn, err := flags.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Asked to browse, RabbitMQ hands over the messages themselves.
	if product := conn.Peer().Product; product != "JPMQ" {
		return fmt.Errorf("--queue browses only a JPMQ broker, since others may take the messages away, and this one calls itself %s; "+
			"save some messages to a file, or move them here with jpmq shovel", source.Quote(product))
	}
	receiver, err := conn.Receiver(ctx, client.Node{Address: queue}, true)
	if err != nil {
		return err
	}
	var m message.Message
	for position := 1; ; position++ {
		copied, err := receiver.Next(ctx, math.MaxInt, 0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		where := fmt.Sprintf("message %d of %s", position, queue)
		var sample infer.Sample
		if err = m.Parse(copied.Payload); err == nil {
			sample, err = infer.FromMessage(&m)
		}
		if err := s.take(sample, where, err); err != nil {
			return err
		}
		receiver.Accept(copied) // which only lets both sides forget the copy
	}
}

// take learns from a sample, or reports why it could not be read. It returns an error
// that ends the run.
func (s *sampler) take(sample infer.Sample, where string, readErr error) error {
	if readErr != nil {
		s.unreadable++
		s.noteSkip(where, readErr)
		return nil
	}
	switch err := s.Add(sample, where); {
	case errors.Is(err, infer.ErrUnacceptable):
		s.unacceptable++
		s.noteSkip(where, err)
	case err != nil:
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}

func (s *sampler) noteSkip(where string, err error) {
	if skipped := s.unreadable + s.unacceptable; skipped <= skipsShown {
		notef("%s: %v", where, err)
	} else if skipped == skipsShown+1 {
		notef("more samples cannot be read; only the first %d are shown", skipsShown)
	}
}
