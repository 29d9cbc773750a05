package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/internal/render"
)

// writeGrace is how long an interrupted command waits for the line that it is writing.
const writeGrace = time.Second

// readFlags is what receive and browse share.
type readFlags struct {
	Queue  nonBlank      `arg:"" help:"The queue, view or topic."`
	Type   nonBlank      `placeholder:"TYPE" help:"Only messages of this type."`
	SP     nonBlank      `name:"sp" placeholder:"EXPR" help:"Selection predicate: only messages for which it is true."`
	OF     nonBlank      `name:"of" placeholder:"EXPR" help:"Ordering function: highest first, unless ASC follows."`
	Count  positiveCount `short:"n" placeholder:"N" help:"Stop after this many messages."`
	Wait   time.Duration `placeholder:"DURATION" help:"When nothing is waiting, wait this long for the next message, as in 500ms or 1h."`
	Meta   bool          `help:"Print {\"priority\":…,\"type\":…,\"body\":…} instead of the bare body. A dead letter also gets its reason."`
	Create bool          `help:"Create an untyped queue if there is none of this name."`
	paramFlag
	connectionFlags
}

func (f *readFlags) Validate() error {
	if f.Wait < 0 {
		return errors.New("--wait must not be negative")
	}
	return nil
}

type receiveCmd struct{ readFlags }

func (*receiveCmd) Help() string {
	return `Prints one JSON body a line, until --count is reached or nothing is waiting. A message is removed only after its line is written. To take a few, use --count and not head, which discards lines that were written.

Examples:

  jpmq receive orders --count 1
  jpmq receive orders --sp 'COUNT(lines) > 1' --of 'date ASC'
  jpmq receive orders --wait 1h | ./handle-orders`
}

func (c *receiveCmd) Run() error { return c.read(false) }

type browseCmd struct{ readFlags }

func (*browseCmd) Help() string {
	return `Prints what receive would, and leaves every message in its place.

Examples:

  jpmq browse orders --meta
  jpmq browse orders --sp "lines.item.name LIKE 'Tea%'" --count 3`
}

func (c *browseCmd) Run() error {
	if err := c.read(true); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil // the reader has seen enough
}

func (f *readFlags) read(browse bool) error {
	ctx := interruptible()
	conn, err := f.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	from := client.Node{Address: f.inAddress(string(f.Queue)), Type: string(f.Type), SP: string(f.SP), OF: string(f.OF), Create: f.Create}
	receiver, err := conn.Receiver(ctx, from, browse)
	if err != nil {
		return err
	}
	if warning := receiver.Warning(); warning != "" {
		notef("warning: %s", warning)
	}

	// A write to a full pipe cannot be cancelled, so it may have to be left behind.
	printed := make(chan error, 1)
	go func() { printed <- f.print(ctx, receiver) }()
	select {
	case err = <-printed:
	case <-ctx.Done():
		select {
		case err = <-printed:
		case <-time.After(writeGrace):
			err = context.Cause(ctx)
		}
	}
	if unconfirmed := receiver.Close(); unconfirmed != nil && !browse {
		return fmt.Errorf("%w; the last messages printed may be delivered again", unconfirmed)
	}
	return err
}

func (f *readFlags) print(ctx context.Context, receiver *client.Receiver) error {
	renderer := render.Renderer{Meta: f.Meta}
	var line []byte
	for left := cmp.Or(int(f.Count), math.MaxInt); left > 0; left-- {
		m, err := receiver.Next(ctx, left, f.Wait)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		line = renderer.AppendLine(line[:0], m.Payload)
		if _, err := os.Stdout.Write(line); err != nil {
			return fmt.Errorf("%w; the messages that were not written stay in the queue", err)
		}
		receiver.Accept(m)
	}
	return nil
}
