package api

import (
	"slices"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/rejection"
	"github.com/jpmq/jpmq/broker/internal/status"
)

type clientJSON struct {
	Remote    string `json:"remote"`
	Container string `json:"container"`
	User      string `json:"user"`
}

func describeClient(c *access.Client) clientJSON { return clientJSON{c.Remote, c.Container, c.User()} }

type consumerJSON struct {
	ID           string `json:"id"`
	Queue        string `json:"queue"`
	View         string `json:"view,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Connection   uint64 `json:"connection"`
	clientJSON
	Type      string            `json:"type,omitempty"`
	SP        string            `json:"sp,omitempty"`
	Selector  string            `json:"selector,omitempty"`
	OF        string            `json:"of,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	Browsing  bool              `json:"browsing"`
	StandsBy  bool              `json:"stands_by,omitempty"`
	Groups    int               `json:"groups,omitempty"`
	Credit    int               `json:"credit"`
	Unsettled int               `json:"unsettled"`
	holdingsJSON
	MayClose bool `json:"may_close"`
}

// queueFilter returns the name in the query, if there is one, and an error if nothing has it.
func (a *api) queueFilter(r *request) (name string, err error) {
	if name = r.query.Get("queue"); name != "" {
		_, err = a.Core.Status(r.by, name)
	}
	return name, err
}

func (a *api) listConsumers(r *request) (any, error) {
	name, err := a.queueFilter(r)
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(a.Core.Consumers(r.by), func(k status.Consumer) bool { return name != "" && k.Node != name && k.View != name })
	return mapped(all, func(k status.Consumer) consumerJSON {
		return consumerJSON{
			Queue: k.Node, View: k.View, Subscription: idText(k.Subscription), Connection: k.Client.ID, clientJSON: describeClient(k.Client),
			Type: k.Type, SP: k.SP, Selector: k.Selector, OF: k.OF, Params: k.Params.Literals(),
			Browsing: k.Browsing, StandsBy: k.StandsBy, Groups: k.Groups, Credit: k.Credit, Unsettled: k.Unsettled,
			ID: idText(k.ID), holdingsJSON: describeHoldings(k.Holding, k.Held), MayClose: r.mayClose(k.Client),
		}
	}), nil
}

type rejectionJSON struct {
	Time   time.Time `json:"time"`
	Queue  string    `json:"queue"`
	Reason string    `json:"reason"`
	clientJSON
	Size int `json:"size"`
	contentJSON
}

func (a *api) listRejections(r *request) (any, error) {
	name, err := a.queueFilter(r)
	if err != nil {
		return nil, err
	}
	return mapped(a.Core.Rejections(r.by, name), func(j rejection.Entry) rejectionJSON {
		return rejectionJSON{j.Time.UTC(), j.Node, j.Reason, describeClient(j.Sender), j.Size, describeContent(j.Message, j.Omitted)}
	}), nil
}
