package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/status"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Validator checks messages as a sender's link to a broker would.
type Validator struct {
	// Queue is the queue or topic, and empty if only the type is checked.
	Queue string

	from     *Definitions
	conn     *core.Connection
	producer *core.Producer
}

// Validator returns a validator for a queue or topic, and a type of message. Either name
// may be empty where the definitions leave no choice. A type that no queue accepts is
// checked alone.
func (d *Definitions) Validator(queueName, typeName string) (_ *Validator, err error) {
	if typeName != "" {
		_, err = d.Type(typeName)
	}
	if err == nil && queueName == "" {
		queueName, typeName, err = d.onlyTarget(typeName)
	}
	if err != nil {
		return nil, err
	}

	conn, to := d.core.Connect(&access.Client{}), core.Address{Name: queueName, Type: typeName, NoCreate: true}
	if queueName == "" {
		to.Name = conn.CreateTemporary(core.QueueKind)
	}
	producer, err := conn.OpenProducer(to, func() {})
	if fault.CodeOf(err) == fault.NotFound {
		err = fmt.Errorf("the definitions have no queue or topic %s%s", source.Quote(queueName), source.Suggest(queueName, d.queues))
	}
	if err != nil {
		return nil, err
	}
	if s := d.status(queueName); len(s.Types) > 1 && typeName == "" && s.DefaultType == "" {
		return nil, fmt.Errorf("%s accepts several types, so name one with --type: %s", source.Quote(queueName), strings.Join(s.Types, ", "))
	}
	return &Validator{queueName, d, conn, producer}, nil
}

// onlyTarget finds what a message of a type, or of any, must be meant for.
func (d *Definitions) onlyTarget(typeName string) (queueName, _ string, _ error) {
	queues := slices.DeleteFunc(slices.Clone(d.queues), func(name string) bool {
		return typeName != "" && !slices.ContainsFunc(d.status(name).Types, d.types[typeName].Is)
	})
	switch types := d.typeNames(); {
	case len(queues) > 1:
		return "", "", errors.New("the messages could be for several queues, so name one with --queue: " + strings.Join(queues, ", "))
	case len(queues) == 1:
		return queues[0], typeName, nil
	case typeName != "":
		return "", typeName, nil
	case len(types) == 1:
		return "", types[0], nil
	default:
		return "", "", errors.New("the messages could be of several types, so name one with --type: " + strings.Join(types, ", "))
	}
}

// status is zero for a queue that is unknown.
func (d *Definitions) status(queueName string) status.Node {
	node, _ := d.core.Status(&access.Client{}, queueName)
	return node
}

// Check returns the reason why a broker would reject an encoded AMQP message even if its
// queue were empty, or nil.
func (v *Validator) Check(encoded []byte) error {
	if limit := v.from.limits.MessageSize; int64(len(encoded)) > limit {
		return fmt.Errorf("the message has %d bytes, and the broker's limit is %d (--max-message-size)", len(encoded), limit)
	}
	var m message.Message
	if err := m.Parse(encoded); err != nil {
		return err
	}
	// A transaction takes a send through every check, and can then forget it.
	send, txn := v.producer.Prepare(encoded, &m), v.conn.Begin()
	defer txn.Rollback()
	txn.Send(send)
	return send.Err
}
