package main

import (
	"os"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/schema"
)

type schemaCmd struct{ typeFlags }

func (*schemaCmd) Help() string {
	return `Prints JSON Schema, draft 2020-12, for the JSON bodies that the type accepts.

Examples:

  jpmq schema OrderMessage > order.schema.json
  jpmq schema OrderMessage --file examples/orders.jpmq`
}

func (c *schemaCmd) Run() error {
	t, err := c.findType()
	if err != nil {
		return err
	}
	text, err := schema.Of(t)
	if err != nil {
		return err
	}
	if len(t.Checks) > 0 {
		notef("the schema does not enforce the type's %s; see its description", plural(len(t.Checks), "CHECK"))
	}
	_, err = os.Stdout.Write(text)
	return err
}
