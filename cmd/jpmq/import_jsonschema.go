package main

import (
	"fmt"
	"os"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/fromschema"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/typetext"
)

type importJSONSchemaCmd struct {
	File    input    `arg:"" name:"file" help:"The schema, in JSON; - is standard input."`
	Name    nonBlank `required:"" placeholder:"TYPE" help:"The type's name."`
	Pointer string   `placeholder:"POINTER" help:"The part of the file that describes the body, as in '#/definitions/order'. Default: all of it."`
}

func (*importJSONSchemaCmd) Help() string {
	return `Prints a DEFINE MESSAGETYPE that accepts the bodies that the schema does. Fields and CHECK clauses enforce what a type can say, and comments list the rest. It reads drafts 4 to 2020-12. A $ref may lead to another file, but nothing is fetched from the network.

Examples:

  jpmq import jsonschema order.schema.json --name Order > order.jpmq
  jpmq import jsonschema events.json --name Refund --pointer '#/definitions/refund'`
}

func (c *importJSONSchemaCmd) Validate() error {
	if err := typetext.CheckName(string(c.Name)); c.Name != "" && err != nil {
		return fmt.Errorf("--name: %w", err)
	}
	return nil
}

func (c *importJSONSchemaCmd) Run() error {
	if err := c.File.check(); err != nil {
		return err
	}
	r, err := c.File.open()
	if err != nil {
		return err
	}
	defer r.Close()
	result, err := fromschema.Import(r, fromschema.Options{
		File: c.File.String(), Pointer: c.Pointer, TypeName: string(c.Name), Open: fromschema.OpenFile,
	})
	if err != nil {
		return err
	}
	if _, err := os.Stdout.WriteString(result.Definition); err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		notef("%s", warning)
	}
	if result.Unenforced > 0 {
		notef("comments list %s that the type does not enforce", plural(result.Unenforced, "rule"))
	}
	return nil
}
