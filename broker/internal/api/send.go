package api

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/typesys/source"
)

type sendJSON struct {
	Body          json.RawMessage `json:"body"`
	Type          string          `json:"type"`
	Priority      *float64        `json:"priority"`
	Subject       string          `json:"subject"`
	MessageID     string          `json:"message_id"`
	AppProperties map[string]any  `json:"application_properties"`
}

func (a *api) send(r *request) (any, error) {
	raw, typ, err := a.readMessage(r)
	if err != nil {
		a.Core.Connect(r.by).NoteRefusal(r.name(), nil, err)
		return nil, err
	}
	sent, err := admin.Send(a.Core, r.by, core.Address{Name: r.name(), Type: typ}, raw)
	switch {
	case err != nil:
		return nil, err
	case sent.RepeatOf != 0:
		r.reply.Set("JPMQ-Unstored", "repeat")
		r.reply.Set("JPMQ-First-Stored", instant(sent.RepeatOf).Format(time.RFC3339Nano))
	case sent.Unrouted:
		r.reply.Set("JPMQ-Unstored", "no-subscriber")
	}
	return nil, nil
}

func (a *api) readMessage(r *request) (raw []byte, typ string, err error) {
	const flag = "--max-message-size"
	var in sendJSON
	if err := r.decode(a.MessageSize, flag, &in); err != nil {
		return nil, "", err
	}
	raw, err = in.encode()
	if err == nil && int64(len(raw)) > a.MessageSize {
		err = errorf(tooLarge, "the message has %d bytes; the limit is %d (%s)", len(raw), a.MessageSize, flag)
	}
	return raw, in.Type, err
}

// encode makes the message that jpmq send would.
func (in *sendJSON) encode() ([]byte, error) {
	if in.Body == nil {
		return nil, errorf(invalid, `the request has no "body"`)
	}
	b := message.Builder{Data: in.Body}
	b.Properties[message.ContentType] = "application/json"
	for field, text := range map[message.Field]string{message.Subject: in.Subject, message.MessageID: in.MessageID} {
		if text != "" {
			b.Properties[field] = text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.AppProperties)) {
		value, err := property(name, in.AppProperties[name])
		if err != nil {
			return nil, err
		}
		b.AppProperties = append(b.AppProperties, codec.Pair{Key: name, Value: value})
	}
	if in.Priority != nil {
		const name = "jpmq_priority"
		if _, twice := in.AppProperties[name]; twice {
			return nil, errorf(invalid, "give priority or the application property %s, not both", name)
		}
		b.AppProperties = append(b.AppProperties, codec.Pair{Key: name, Value: *in.Priority})
	}
	return b.Append(nil)
}

// property converts a JSON value to one that an application property may have.
func property(name string, v any) (_ any, err error) {
	switch n := v.(type) {
	case map[string]any, []any:
		return nil, errorf(invalid, "the application property %s must be a string, a number, a boolean or null", source.Quote(name))
	case json.Number:
		if strings.ContainsAny(string(n), ".eE") {
			v, err = n.Float64()
		} else {
			v, err = n.Int64()
		}
		if err != nil {
			return nil, errorf(invalid, "the application property %s does not fit in 64 bits", source.Quote(name))
		}
	}
	return v, nil
}
