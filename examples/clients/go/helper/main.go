// Helper takes an order and sends its invoice, as one transaction. Its argument is the broker's URL.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/jpmq/jpmq/broker/client"
)

func main() {
	ctx := context.Background()
	c, err := client.Dial(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	var order struct{ ID int64 }
	err = c.Transact(ctx, func(tx *client.Tx) error {
		taken, err := tx.Dequeue(ctx, client.Query{Queue: "orders"}, &order)
		if err != nil {
			return err
		}
		return tx.Enqueue(ctx, "invoices", map[string]any{"order_id": order.ID, "total": taken.Priority()})
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("invoiced order", order.ID)
}
