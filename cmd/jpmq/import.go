package main

// importCmd is a group of commands that turn another system's description into definitions.
// Each has a file of its own.
type importCmd struct {
	JSONSchema importJSONSchemaCmd `cmd:"" name:"jsonschema" help:"Print a message type for a JSON Schema."`
}
