package api

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/internal/render"
	"github.com/jpmq/jpmq/typesys/source"
)

const (
	defaultPage = "50"
	largestPage = 1000
)

type pageJSON struct {
	Messages []messageJSON `json:"messages"`
	Matched  int           `json:"matched"`
	Next     string        `json:"next,omitempty"`
}

type messageJSON struct {
	ID            string      `json:"id"`
	State         admin.State `json:"state"`
	Priority      *float64    `json:"priority"`
	Type          string      `json:"type,omitempty"`
	Enqueued      time.Time   `json:"enqueued"`
	Size          uint32      `json:"size"`
	DeliveryCount uint32      `json:"delivery_count"`
	Expires       time.Time   `json:"expires,omitzero"`
	Due           time.Time   `json:"due,omitzero"`
	Dead          *deadJSON   `json:"dead,omitempty"`
	Holder        *holderJSON `json:"holder,omitempty"`
	contentJSON
}

type deadJSON struct {
	Reason       string    `json:"reason"`
	From         string    `json:"from"`
	Subscription string    `json:"subscription,omitempty"`
	Time         time.Time `json:"time,omitzero"`
}

type contentJSON struct {
	Properties    map[string]json.RawMessage `json:"properties,omitempty"`
	AppProperties json.RawMessage            `json:"application_properties,omitempty"`
	Annotations   json.RawMessage            `json:"annotations,omitempty"`
	Body          json.RawMessage            `json:"body"`
	Omitted       string                     `json:"omitted,omitempty"`
}

func (a *api) browse(r *request) (any, error) {
	get := r.query.Get
	sel := admin.Selection{Name: r.name(), Subscription: r.subscription(), Type: get("type"), SP: get("sp"), OF: get("of"), State: admin.State(get("state"))}
	sel.Consumer, sel.Transaction = r.optionalID("consumer"), r.optionalID("transaction")
	sel.DeadReason, sel.DeadFrom = get("dead_reason"), get("dead_from")
	sel.Params = r.params(nil)
	if sel.Limit, _ = strconv.Atoi(cmp.Or(get("limit"), defaultPage)); sel.Limit < 1 || sel.Limit > largestPage {
		r.faultf("limit must be from 1 to %d, got %s", largestPage, source.Quote(get("limit")))
	}
	if !slices.Contains([]admin.State{"", admin.Waiting, admin.Blocked, admin.Unsettled, admin.Scheduled, admin.Damaged}, sel.State) {
		r.faultf("state must be waiting, blocked, unsettled, scheduled or damaged, got %s", source.Quote(get("state")))
	}
	if r.err != nil {
		return nil, r.err
	}
	if err := a.scans.take(r); err != nil {
		return nil, err
	}
	page, err := admin.Peek(r.Context(), a.Core, r.by, sel, get("after"))
	return pageJSON{mapped(page.Messages, describeMessage), page.Matched, page.Next}, err
}

func describeMessage(g admin.Message) messageJSON {
	m := messageJSON{
		ID: idText(g.ID), State: g.State, Type: g.Type, Size: g.Size, DeliveryCount: g.Failures,
		Enqueued: instant(g.Enqueued), Expires: instant(g.Expires), Due: instant(g.Due),
		Holder: describeHolder(g.Hold), contentJSON: describeContent(g.Message, g.Omitted),
	}
	if !math.IsNaN(g.Priority) {
		m.Priority = &g.Priority
	}
	if g.Dead {
		m.Dead = &deadJSON{Reason: g.DeadReason, From: g.DeadFrom, Subscription: g.DeadSubscription, Time: instant(g.Died)}
	}
	return m
}

// describeContent renders an encoded message, or else says why not.
func describeContent(raw []byte, omitted error) contentJSON {
	var m message.Message
	if omitted == nil {
		omitted = cmp.Or(m.Parse(raw), m.Check())
	}
	if omitted != nil {
		return contentJSON{Omitted: omitted.Error()}
	}
	c := contentJSON{
		Properties: map[string]json.RawMessage{}, AppProperties: optional(m.AppProperties()), Annotations: optional(m.Annotations()),
		Body: new(render.Renderer).AppendBody(nil, &m),
	}
	for f := message.MessageID; f <= message.ReplyToGroupID; f++ {
		if v := optional(m.Property(f)); v != nil {
			c.Properties[strings.ReplaceAll(f.String(), "-", "_")] = v
		}
	}
	return c
}

func optional(v codec.Value) json.RawMessage {
	if v.IsNull() {
		return nil
	}
	return render.AppendValue(nil, v)
}
