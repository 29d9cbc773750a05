package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/load"
	"github.com/jpmq/jpmq/internal/printable"
)

type benchCmd struct {
	Mode load.Mode `arg:"" optional:"" default:"flow" enum:"flow,confirm,paced,transact,idle,fill,drain,scan,take,soak" help:"What to measure (default: ${default})."`

	Queue string `default:"jpmq-bench" placeholder:"ADDRESS" help:"The queue (default: ${default}). On JPMQ, a name that starts like that is defined first."`
	JSON  bool   `help:"Print the result as JSON."`

	Count       int           `placeholder:"N" help:"Messages in the backlog (default: 100000), or the most that flow, confirm and paced send."`
	Duration    time.Duration `default:"3s" help:"How long to measure, unless a backlog decides."`
	Rate        int           `placeholder:"N" help:"In paced, how many messages to send in a second."`
	Window      int           `default:"1000" help:"Unconfirmed sends, and each consumer's credit. At most 64 MiB are in flight."`
	Connections int           `default:"1" help:"Receiving connections, for flow, transact and idle."`

	Body     string `default:"native" enum:"native,json" help:"Send orders as native maps or as json."`
	Size     int    `placeholder:"BYTES" help:"Pad each order, of about 450 bytes, to this size."`
	Property bool   `help:"Copy the field that scan selects by to an application property, for a RabbitMQ stream."`

	SP        bool `name:"sp" help:"In flow, receive through an SP that reads every line."`
	OF        bool `name:"of" help:"Receive through the OF \"date ASC\"."`
	Customers int  `placeholder:"N" help:"In flow and take, select by customer, with an equality SP for each of N (at most 1000)."`
	Item      int  `placeholder:"N" help:"In scan, which item to select, from 0 to 99. One that was scanned for may still have its view."`
	Busy      bool `help:"In scan, measure other links on the same queue, before and meanwhile."`

	connectionFlags
}

func (*benchCmd) Help() string {
	return `Every mode checks that each message arrives intact and exactly once, and that a backlog leaves in order.

  flow      send and receive together
  confirm   time one confirmed send at a time
  paced     send at --rate, and time each message from when it was due until it arrives
  transact  move one message per transaction to QUEUE-moved
  idle      hold connections open, each with a consumer
  fill      send a backlog, for the next four; give them the same --count, --body and --size
  drain     consume the backlog
  scan      browse the 1% of the backlog that a new SP selects
  take      time attaching and getting one message of the backlog
  soak      send and receive together, past the backlog`
}

const (
	defaultBacklog = 100_000
	maxBenchCount  = 1_000_000_000
	maxBenchSize   = 32 << 20
)

func (c *benchCmd) Validate() error {
	for _, flag := range []struct {
		name             string
		value, low, high int
	}{
		{"count", c.Count, 0, maxBenchCount},
		{"rate", c.Rate, 0, 10_000_000},
		{"window", c.Window, 1, 1_000_000},
		{"connections", c.Connections, 1, 1_000_000},
		{"size", c.Size, 0, maxBenchSize},
		{"customers", c.Customers, 0, load.Customers},
		{"item", c.Item, 0, load.RareItems - 1},
	} {
		if flag.value < flag.low || flag.value > flag.high {
			return fmt.Errorf("--%s must be from %d to %d", flag.name, flag.low, flag.high)
		}
	}
	switch {
	case c.Duration <= 0:
		return errors.New("--duration must be above zero")
	case c.Mode == load.Paced && c.Rate == 0:
		return errors.New("paced needs --rate")
	case c.Mode != load.Paced && c.Rate != 0:
		return errors.New("--rate is only for paced")
	case c.SP && c.Mode != load.Flow:
		return errors.New("--sp is only for flow")
	case c.Customers > 0 && c.Mode != load.Flow && c.Mode != load.Take:
		return errors.New("--customers is only for flow and take")
	case c.Connections > 1 && c.Mode != load.Flow && c.Mode != load.Transact && c.Mode != load.Idle:
		return errors.New("--connections is only for flow, transact and idle")
	case (c.Busy || c.Item != 0) && c.Mode != load.Scan:
		return errors.New("--busy and --item are only for scan")
	case c.OF && (c.Mode == load.Fill || c.Mode == load.Transact || c.Mode == load.Soak):
		return errors.New("--of is not for fill, transact or soak")
	}
	return nil
}

func (c *benchCmd) Run() error {
	broker, err := c.config()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if c.Count == 0 {
		c.Count = defaultBacklog
		if c.Mode == load.Flow || c.Mode == load.Confirm || c.Mode == load.Paced {
			c.Count = maxBenchCount
		}
	}
	result, err := load.Run(ctx, c.Mode, load.Options{
		Broker: broker,
		Queue:  c.Queue, Count: c.Count, Duration: c.Duration, Rate: c.Rate,
		Window: c.Window, Connections: c.Connections, Customers: c.Customers,
		JSON: c.Body == "json", Size: c.Size, Property: c.Property,
		SP: c.SP, OF: c.OF, Item: c.Item, Busy: c.Busy,
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted")
	case err != nil:
		return err
	case c.JSON:
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	_, err = fmt.Print(c.describe(result))
	return err
}

func (c *benchCmd) describe(r load.Result) string {
	elapsed := r.End.Sub(r.Start).Round(time.Millisecond)
	text := fmt.Sprintf("%s on %s: ", c.Mode, printable.Text(r.Broker))
	switch c.Mode {
	case load.Idle:
		return text + fmt.Sprintf("held %d connections for %v\n", r.Messages, elapsed)
	case load.Confirm, load.Take:
		text += fmt.Sprintf("median %v, 99th percentile %v, first %v\n",
			r.Median.Round(time.Microsecond), r.P99.Round(time.Microsecond), r.First.Round(time.Microsecond))
	case load.Paced:
		text += fmt.Sprintf("%.0f messages a second; to delivery, median %v, 99th percentile %v, 99.9th %v\n",
			r.Rate, r.Median.Round(time.Microsecond), r.P99.Round(time.Microsecond), r.P999.Round(time.Microsecond))
	case load.Soak:
		text += fmt.Sprintf("%.0f messages a second, and %.0f in the slowest sixtieth of the time\n", r.Rate, slices.Min(r.Rates))
	default:
		text += fmt.Sprintf("%.0f messages a second, %.1f MB a second\n", r.Rate, r.Rate*float64(r.Size)/1e6)
	}
	if c.Busy {
		text += fmt.Sprintf("other links: %.0f messages a second before, %.0f meanwhile\n", r.OthersBefore, r.OthersDuring)
	}
	return text + fmt.Sprintf("%d durable messages of %d bytes in %v; %s\n", r.Messages, r.Size, elapsed, benchChecks[c.Mode])
}

// benchChecks says what a mode has verified, if it ends without an error.
var benchChecks = map[load.Mode]string{
	load.Flow:     "each arrived exactly once",
	load.Confirm:  "each arrived exactly once",
	load.Paced:    "each arrived exactly once",
	load.Soak:     "each arrived exactly once",
	load.Transact: "each was moved exactly once",
	load.Fill:     "all were accepted, and are waiting",
	load.Drain:    "each arrived exactly once, in order",
	load.Scan:     "each match arrived exactly once, in order",
	load.Take:     "each was the first in order",
}
