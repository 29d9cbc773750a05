package main

import (
	"context"
	"net/http"
	"strconv"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/admin"
)

type disconnectCmd struct {
	ID     positiveCount `arg:"" help:"The connection, as jpmq consumers shows it."`
	Reason nonBlank      `placeholder:"TEXT" help:"What to tell the client and the broker's log."`
	apiFlags
}

func (*disconnectCmd) Help() string {
	return `Its open transactions roll back, and its messages return with no failure counted. The client may connect again.

Examples:

  jpmq consumers orders
  jpmq disconnect 17 --reason 'stuck since 09:00'`
}

func (c *disconnectCmd) Run() error {
	broker, err := c.client()
	if err != nil {
		return err
	}
	path := admin.Path("connections", strconv.Itoa(int(c.ID)))
	if err := broker.JSON(context.Background(), http.MethodDelete, path, parameters("reason", string(c.Reason)), nil, nil); err != nil {
		return err
	}
	notef("closed connection %d", c.ID)
	return nil
}
