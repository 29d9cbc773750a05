// Relay moves messages from one queue to another, through any failover. Its arguments are FROM, TO and the nodes' URLs.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/Azure/go-amqp"
)

// patience is how long a node may be silent.
const patience = 5 * time.Second

func main() {
	from, to, urls := os.Args[1], os.Args[2], os.Args[3:]
	// go-amqp does not reconnect. Sessions and links end with their connection, so make them all again.
	for turn := 0; ; turn++ {
		err := relay(context.Background(), urls[turn%len(urls)], from, to)
		log.Printf("trying the next node: %v", err)
		time.Sleep(100 * time.Millisecond)
	}
}

// relay returns only when something fails.
func relay(ctx context.Context, url, from, to string) error {
	dialing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := amqp.Dial(dialing, url, &amqp.ConnOptions{IdleTimeout: patience})
	if err != nil {
		return err
	}
	defer conn.Close()
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		return err
	}
	receiver, err := session.NewReceiver(ctx, from, nil)
	if err != nil {
		return err
	}
	sender, err := session.NewSender(ctx, to, nil)
	if err != nil {
		return err
	}

	for {
		m, err := receiver.Receive(ctx, nil)
		if err != nil {
			return err
		}
		// If the answer to this is lost, m comes again and is sent twice. dedup_by on the target drops the repeat.
		if err := sender.Send(ctx, &amqp.Message{Properties: m.Properties, Data: m.Data, Value: m.Value}, nil); err != nil {
			return err
		}
		if err := receiver.AcceptMessage(ctx, m); err != nil {
			return err
		}
		fmt.Println("moved", m.Value)
	}
}
