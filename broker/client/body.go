package client

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"unicode/utf8"

	"github.com/Azure/go-amqp"
)

// The methods of the structs that jpmq gen go writes.
type (
	encoder interface{ ToMessage() *amqp.Message }
	decoder interface{ FromMessage(*amqp.Message) error }
)

// encode returns a message that can be sent to an address, and that the caller may change at its top level.
func encode(address string, body any) (amqp.Message, error) {
	m, err := toMessage(body)
	if err != nil {
		return m, err
	}
	if !utf8.ValidString(address) {
		return m, fmt.Errorf("%w: the address %q is not UTF-8", ErrInvalid, address)
	}
	var c converter
	if c.message(&m); c.err != nil {
		return m, c.err
	}
	withoutData := m // which cannot fail, and may be large
	withoutData.Data = nil
	_, err = encodedSize("the message", &withoutData)
	return m, err
}

func toMessage(body any) (amqp.Message, error) {
	v := reflect.ValueOf(body)
	if body == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return amqp.Message{}, fmt.Errorf("%w: the body is nil", ErrInvalid)
	}
	// A generated struct that is passed by value must not fall through to JSON.
	addressed := reflect.New(v.Type())
	addressed.Elem().Set(v)
	if e, ok := addressed.Interface().(encoder); ok {
		body = e
	}

	switch body := body.(type) {
	case encoder:
		return *body.ToMessage(), nil
	case *amqp.Message:
		return *body, nil
	case amqp.Message:
		return body, nil
	case []byte:
		return *amqp.NewMessage(body), nil
	case string:
		return amqp.Message{Value: body}, nil
	}
	text, err := json.Marshal(body)
	if err != nil {
		return amqp.Message{}, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return amqp.Message{Data: [][]byte{text}, Properties: &amqp.MessageProperties{ContentType: new("application/json")}}, nil
}

func decode(m *amqp.Message, into any) error {
	switch into := into.(type) {
	case nil:
		return nil
	case decoder:
		return into.FromMessage(m)
	}
	text, err := bodyText(m)
	if err != nil {
		return err
	}
	switch into := into.(type) {
	case *[]byte:
		*into = text
	case *string:
		*into = string(text)
	default:
		return json.Unmarshal(text, into)
	}
	return nil
}

// bodyText returns a body's bytes, or else its AMQP value as JSON.
func bodyText(m *amqp.Message) ([]byte, error) {
	switch value := m.Value.(type) {
	case nil:
		return bytes.Join(m.Data, nil), nil
	case []byte:
		return value, nil
	case string:
		return []byte(value), nil
	default:
		return json.Marshal(value)
	}
}
