// Ship takes the best order and sends its shipping label, as one transaction.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jpmq/jpmq/broker/client"
)

func main() {
	log.SetFlags(0)
	ctx := context.Background()
	c, err := client.Dial(ctx, cmp.Or(os.Getenv("JPMQ_URL"), "amqp://127.0.0.1:5672"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var order struct {
		ID      int
		Address struct{ Country string }
	}
	err = c.Transact(ctx, func(tx *client.Tx) error {
		if _, err := tx.Dequeue(ctx, client.Query{Queue: "orders"}, &order); err != nil {
			return err
		}
		return tx.Enqueue(ctx, "labels", map[string]any{"order": order.ID, "country": order.Address.Country})
	})
	if err != nil {
		log.Fatalf("order %d failed: %v", order.ID, err)
	}
	fmt.Println("shipped order", order.ID)
}
