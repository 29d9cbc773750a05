package main

import (
	"fmt"
	"os"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromartemis"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromrabbitmq"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/typesys/source"
)

type importRabbitMQCmd struct {
	File  input    `arg:"" name:"file" help:"What rabbitmqctl export_definitions wrote; - is standard input."`
	Vhost nonBlank `placeholder:"NAME" help:"The virtual host to import. Default: the only one that has queues, exchanges or bindings."`
}

func (*importRabbitMQCmd) Help() string {
	return `Prints a topic for each exchange and a queue for each queue, with its bindings as FROM clauses, and its arguments and policy as options. What cannot be carried over is listed in comments and on standard error.

Examples:

  rabbitmqctl export_definitions definitions.json
  jpmq import rabbitmq definitions.json --vhost shop > shop.jpmq`
}

func (c *importRabbitMQCmd) Run() error {
	return importTopology(c.File, func(src source.Span) (topology.Result, error) { return fromrabbitmq.Import(src, string(c.Vhost)) })
}

type importArtemisCmd struct {
	File input `arg:"" name:"file" help:"The instance's etc/broker.xml; - is standard input."`
}

func (*importArtemisCmd) Help() string {
	return `Prints queues and topics for the addresses, with filters and diverts as FROM clauses, and address settings as DEFAULTS and options. What cannot be carried over is listed in comments and on standard error. It reads the files that this one includes.

Examples:

  jpmq import artemis etc/broker.xml > shop.jpmq`
}

func (c *importArtemisCmd) Run() error {
	return importTopology(c.File, func(src source.Span) (topology.Result, error) { return fromartemis.Import(src, readIncluded) })
}

func readIncluded(path string) (source.Span, error) {
	info, err := os.Stat(path)
	if err != nil {
		return source.Span{}, err
	}
	if !info.Mode().IsRegular() {
		return source.Span{}, fmt.Errorf("%s is not a regular file", path)
	}
	return readConfiguration(input(path))
}

func readConfiguration(file input) (source.Span, error) {
	if err := file.check(); err != nil {
		return source.Span{}, err
	}
	r, err := file.open()
	if err != nil {
		return source.Span{}, err
	}
	defer r.Close()
	return topology.Read(file.String(), r)
}

func importTopology(file input, translate func(source.Span) (topology.Result, error)) error {
	src, err := readConfiguration(file)
	if err != nil {
		return err
	}
	result, err := translate(src)
	if err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString(result.Definitions); err != nil {
		return err
	}
	for _, note := range result.Notes {
		notef("%s", note)
	}
	if _, err := broker.ParseDefinitions(broker.Limits{}, source.New("output", result.Definitions)); err != nil {
		notef("a broker with the default limits would refuse the output: %v", topology.Plain(err))
	}
	notef("imported %s and %s, with %s", plural(result.Queues, "queue"), plural(result.Topics, "topic"), plural(len(result.Notes), "note"))
	return nil
}
