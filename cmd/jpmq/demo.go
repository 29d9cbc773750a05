package main

import (
	"os"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/clusterdemo"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/demo"
)

type demoCmd struct {
	Topic string `arg:"" optional:"" default:"orders" enum:"orders,cluster" help:"What to show: orders, which is the default, or cluster."`
}

func (*demoCmd) Help() string {
	return `Starts a real broker on a free port in a temporary folder, drives it with the stock go-amqp client, and removes it again.

With cluster it starts three nodes, kills the leader under load, and checks that nothing was lost.`
}

func (c *demoCmd) Run() error {
	if c.Topic == "orders" {
		return demo.Run(interruptible(), os.Stdout)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return clusterdemo.Run(interruptible(), os.Stdout, program)
}
