package main

// importCmd is a group of commands that turn another system's description into definitions.
type importCmd struct {
	JSONSchema importJSONSchemaCmd `cmd:"" name:"jsonschema" help:"Print a message type for a JSON Schema."`
	RabbitMQ   importRabbitMQCmd   `cmd:"" name:"rabbitmq" help:"Print queues and topics for the exported definitions of RabbitMQ."`
	Artemis    importArtemisCmd    `cmd:"" name:"artemis" help:"Print queues and topics for the broker.xml of ActiveMQ Artemis."`
}
