package demo

import (
	"bytes"
	"context"
	_ "embed" // as in demo.go
	"encoding/json"
	"strings"

	"github.com/Azure/go-amqp"
)

// These are copies of the files in examples/couriers.
var (
	//go:embed couriers.jpmq
	courierDefinitions string
	//go:embed pickups.jsonl
	pickups []byte
)

func (d *demo) couriers(ctx context.Context) error {
	d.say("\n7. Each dequeue may bring its own constants, and all share one index. Couriers say where they are.\n")
	d.indent(courierDefinitions[strings.Index(courierDefinitions, "--"):])
	d.say("")
	if err := d.broker.Define(courierDefinitions); err != nil {
		return err
	}
	sender, err := d.session.NewSender(ctx, "pickups", nil)
	if err != nil {
		return err
	}
	for body := range bytes.Lines(pickups) {
		if err := sender.Send(ctx, amqp.NewMessage(body), nil); err != nil {
			return err
		}
	}
	for _, address := range []string{"best-for-me?$lat=52.52&$lon=13.45", "best-for-me?$lat=52.51&$lon=13.30", "best-for-me?$lat=52.40&$lon=13.10"} {
		if err := d.dispatch(ctx, address); err != nil {
			return err
		}
	}
	return sender.Close(ctx)
}

// dispatch takes one pickup from an address.
func (d *demo) dispatch(ctx context.Context, address string) error {
	receiver, err := d.session.NewReceiver(ctx, address, nil)
	if err != nil {
		return err
	}
	m, err := receiver.Receive(ctx, nil)
	if err != nil {
		return err
	}
	var pickup struct {
		Place string
		Pay   float64
	}
	if err := json.Unmarshal(m.GetData(), &pickup); err != nil {
		return err
	}
	d.say("   %s gets %s, which pays %.2f", address, pickup.Place, pickup.Pay)
	if err := receiver.AcceptMessage(ctx, m); err != nil {
		return err
	}
	return receiver.Close(ctx)
}
