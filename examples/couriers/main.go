// Couriers dispatches pickups. Each courier in turn takes the one that pays best from where
// it stands, and rides there. Its argument is the URL of a broker with couriers.jpmq.
//
// Every dequeue has new constants, and none but the first reads the queue.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/Azure/go-amqp"
)

type pickup struct {
	Place         string
	Lat, Lon, Pay float64
}

type courier struct {
	name     string
	lat, lon float64
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: couriers amqp://127.0.0.1:5672")
	}
	ctx := context.Background()
	conn, err := amqp.Dial(ctx, os.Args[1], nil)
	check(err)
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	check(err)

	for couriers := []courier{{"east", 52.52, 13.45}, {"west", 52.51, 13.30}}; len(couriers) > 0; couriers = couriers[1:] {
		c := couriers[0]
		p, found := takeBest(ctx, session, c)
		if !found {
			fmt.Printf("%s finds nothing within reach\n", c.name)
			continue
		}
		fmt.Printf("%s rides to %s for %.2f\n", c.name, p.Place, p.Pay)
		couriers = append(couriers, courier{c.name, p.Lat, p.Lon})
	}
}

func takeBest(ctx context.Context, session *amqp.Session, c courier) (p pickup, found bool) {
	receiver, err := session.NewReceiver(ctx, "best-for-me", &amqp.ReceiverOptions{
		Credit:     -1, // no prefetch
		Properties: map[string]any{"jpmq:params": map[string]any{"lat": c.lat, "lon": c.lon}},
	})
	check(err)
	defer func() { check(receiver.Close(ctx)) }() // returns once the outcome is on disk

	check(receiver.IssueCredit(1))
	soon, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	m, err := receiver.Receive(soon, nil)
	if errors.Is(err, context.DeadlineExceeded) {
		return p, false
	}
	check(err)
	check(json.Unmarshal(m.GetData(), &p))
	check(receiver.AcceptMessage(ctx, m))
	return p, true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
