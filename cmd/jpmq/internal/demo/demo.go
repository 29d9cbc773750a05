// Package demo shows the broker's main job to a newcomer. The broker is real, the client
// is go-amqp as it comes, and every result that is shown came over the wire.
package demo

import (
	"bytes"
	"context"
	_ "embed" // the demo runs from an installed binary, away from examples/
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/Azure/go-amqp"

	"github.com/jpmq/jpmq/broker"
)

// These are copies of the files in examples/, which go:embed cannot reach.
var (
	//go:embed orders.jpmq
	definitions string
	//go:embed orders.jsonl
	orders []byte
)

const (
	queue    = "orders"
	tea      = "Green tea"
	badOrder = `{"id":1007,"date":"2026-03-07","lines":[{"line_no":1,"amout":1,"price":"9,80","item":{"id":"cup","name":"Cup","ean":2000000000039}}]}`
)

// Run tells the story on out, and leaves nothing behind.
func Run(ctx context.Context, out io.Writer) (err error) {
	dir, err := os.MkdirTemp("", "jpmq-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	b, err := broker.Start(broker.Config{DataDir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	conn, err := amqp.Dial(ctx, b.URL(), nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	d := &demo{out: out, broker: b, session: session}
	for _, step := range []func(context.Context) error{d.define, d.send, d.byPriority, d.byOF, d.bySP, d.theRest, d.couriers} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	d.say("\nTo run a broker of your own, see `jpmq serve --help`.")
	return nil
}

type demo struct {
	out     io.Writer
	broker  *broker.Broker
	session *amqp.Session
	// go-amqp cannot ask whether more is waiting, so the demo counts what to expect.
	waiting, withTea int
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

func (d *demo) indent(text string) {
	for line := range strings.Lines(text) {
		d.say("%s", strings.TrimRight("   "+line, " \r\n"))
	}
}

func (d *demo) define(context.Context) error {
	d.say("A broker is running at %s. The client is go-amqp, unmodified.", d.broker.URL())
	d.say("\n1. Define a message type, and a queue with a priority calculation function (PCF).\n")
	d.indent(definitions)
	return d.broker.Define(definitions)
}

func (d *demo) send(ctx context.Context) error {
	d.say("\n2. Send orders. The broker checks each against its type, and accepts it once it is on disk.\n")
	sender, err := d.session.NewSender(ctx, queue, &amqp.SenderOptions{Properties: map[string]any{"jpmq:type": "OrderMessage"}})
	if err != nil {
		return err
	}
	for _, body := range append(bytes.Split(bytes.TrimSpace(orders), []byte("\n")), []byte(badOrder)) {
		var o order
		if err := json.Unmarshal(body, &o); err != nil {
			return err
		}
		err := sender.Send(ctx, amqp.NewMessage(body), nil)
		if rejection, ok := errors.AsType[*amqp.Error](err); ok {
			d.say("   order %d rejected: %s", o.ID, rejection.Description)
			continue
		}
		if err != nil {
			return err
		}
		d.say("   order %d accepted", o.ID)
		if d.waiting++; strings.Contains(o.items(), tea) {
			d.withTea++
		}
	}
	return sender.Close(ctx)
}

func (d *demo) byPriority(ctx context.Context) error {
	d.say("\n3. Look at the queue. The PCF has put the most valuable order first.\n")
	return d.list(ctx, d.waiting, amqp.SourceDistributionModeCopy, nil)
}

func (d *demo) byOF(ctx context.Context) error {
	const of = "date ASC"
	d.say("\n4. A consumer may choose its own ordering function (OF): jpmq:of = %q\n", of)
	return d.list(ctx, d.waiting, amqp.SourceDistributionModeCopy, map[string]any{"jpmq:of": of})
}

func (d *demo) bySP(ctx context.Context) error {
	const sp = "lines.item.name = '" + tea + "'"
	d.say("\n5. Another takes only what its selection predicate (SP) picks: jpmq:sp = %q\n", sp)
	d.waiting -= d.withTea
	return d.list(ctx, d.withTea, amqp.SourceDistributionModeMove, map[string]any{"jpmq:sp": sp})
}

func (d *demo) theRest(ctx context.Context) error {
	d.say("\n6. The other orders have kept their places.\n")
	return d.list(ctx, d.waiting, amqp.SourceDistributionModeCopy, nil)
}

// list prints and accepts the first n orders that a receiver with these link properties gets.
func (d *demo) list(ctx context.Context, n int, mode amqp.SourceDistributionMode, properties map[string]any) error {
	receiver, err := d.session.NewReceiver(ctx, queue, &amqp.ReceiverOptions{SourceDistributionMode: mode, Properties: properties})
	if err != nil {
		return err
	}
	d.say("   order  date        priority  items")
	for range n {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		var o order
		if err := json.Unmarshal(m.GetData(), &o); err != nil {
			return err
		}
		d.say("   %-5d  %s  %8.2f  %s", o.ID, o.Date, m.Annotations["x-opt-jpmq-priority"], o.items())
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
	}
	return receiver.Close(ctx)
}

// An order is as much of an OrderMessage as the demo shows.
type order struct {
	ID    int
	Date  string
	Lines []struct{ Item struct{ Name string } }
}

func (o order) items() string {
	var names []string
	for _, line := range o.Lines {
		names = append(names, line.Item.Name)
	}
	return strings.Join(names, ", ")
}
