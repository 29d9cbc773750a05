package fromrabbitmq

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/jpmq/jpmq/typesys/source"
)

// An export is a file of definitions, of a cluster or of one virtual host.
type export struct {
	Version    string      `json:"rabbit_version"`
	Vhosts     []vhost     `json:"vhosts"`
	Queues     []queue     `json:"queues"`
	Exchanges  []exchange  `json:"exchanges"`
	Bindings   []binding   `json:"bindings"`
	Policies   []policy    `json:"policies"`
	Parameters []parameter `json:"parameters"`
	Other      table       `json:",unknown"`
}

type vhost struct {
	Name             string `json:"name"`
	DefaultQueueType value  `json:"default_queue_type"`
	Metadata         table  `json:"metadata"`
}

type queue struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Type       string `json:"type"`
	Durable    value  `json:"durable"`
	AutoDelete value  `json:"auto_delete"`
	Arguments  table  `json:"arguments"`
	Other      table  `json:",unknown"`
}

type exchange struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Type       string `json:"type"`
	Durable    value  `json:"durable"`
	AutoDelete value  `json:"auto_delete"`
	Internal   value  `json:"internal"`
	Arguments  table  `json:"arguments"`
	Other      table  `json:",unknown"`
}

type binding struct {
	Source          string `json:"source"`
	Vhost           string `json:"vhost"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       table  `json:"arguments"`
	Other           table  `json:",unknown"`
}

type policy struct {
	Name       string `json:"name"`
	Vhost      string `json:"vhost"`
	Pattern    string `json:"pattern"`
	ApplyTo    string `json:"apply-to"`
	Priority   value  `json:"priority"`
	Definition table  `json:"definition"`
	Other      table  `json:",unknown"`
}

type parameter struct {
	Name      string         `json:"name"`
	Vhost     string         `json:"vhost"`
	Component string         `json:"component"`
	Value     jsontext.Value `json:"value"`
}

// A value is any JSON value as it was written. It is empty if it is absent.
type value string

// UnmarshalJSON implements json.Unmarshaler.
func (v *value) UnmarshalJSON(text []byte) error {
	compact := jsontext.Value(bytes.Clone(text))
	err := compact.Compact(jsontext.AllowDuplicateNames(true))
	*v = value(compact)
	return err
}

// text returns the content of a string.
func (v value) text() (s string, ok bool) {
	return s, strings.HasPrefix(string(v), `"`) && json.Unmarshal([]byte(v), &s) == nil
}

// integer also reads 60000.0, as some tools write every number.
func (v value) integer() (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSuffix(string(v), ".0"), 10, 64)
	return n, err == nil
}

// isTrue also takes a string, as RabbitMQ does for the flags of a queue or an exchange.
func (v value) isTrue() bool { return v == "true" || v == `"true"` }

func (v value) isEmpty() bool { return v == "" || v == "null" || v == "[]" || v == "{}" }

func (v value) String() string {
	const most = 60
	if len(v) > most {
		return strings.ToValidUTF8(string(v[:most]), "") + "..."
	}
	return string(v)
}

type table map[string]value

func (t table) keys() []string { return slices.Sorted(maps.Keys(t)) }

// readTable lets an empty table be [], which is how Erlang's encoders often write one.
func readTable(text []byte, t *table) error {
	if text[0] == '[' && len(bytes.TrimSpace(text[1:len(text)-1])) == 0 {
		return nil
	}
	if text[0] != '{' && text[0] != 'n' {
		return errors.New("expected an object")
	}
	return json.Unmarshal(text, (*map[string]value)(t), jsontext.AllowDuplicateNames(true))
}

func unmarshal(text []byte, into any) error {
	return json.Unmarshal(text, into, jsontext.AllowDuplicateNames(true), json.WithUnmarshalers(json.UnmarshalFunc(readTable)))
}

func parse(src source.Span) (*export, error) {
	const advice = "write it with rabbitmqctl export_definitions"
	if !strings.HasPrefix(strings.TrimSpace(src.Text), "{") {
		return nil, src.Errorf(0, "expected a JSON object of RabbitMQ's definitions; %s", advice)
	}
	var e export
	err := unmarshal([]byte(src.Text), &e)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, src.Errorf(int(syntax.ByteOffset), "not valid JSON: %v", syntax.Err)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, src.Errorf(int(wrong.ByteOffset), "%s has the wrong kind of value", source.Quote(string(wrong.JSONPointer)))
	}
	if err != nil {
		return nil, err
	}
	if e.Queues == nil && e.Exchanges == nil && e.Bindings == nil && e.Policies == nil {
		return nil, src.Errorf(0, "there are no queues, exchanges, bindings or policies in this file; %s", advice)
	}
	return &e, nil
}

// vhostsInUse returns the virtual hosts that have something to import. The export of a single one names none.
func (e *export) vhostsInUse() []string {
	used := map[string]bool{}
	for _, q := range e.Queues {
		used[q.Vhost] = true
	}
	for _, x := range e.Exchanges {
		if !strings.HasPrefix(x.Name, "amq.") {
			used[x.Vhost] = true
		}
	}
	for _, b := range e.Bindings {
		used[b.Vhost] = true
	}
	if len(used) == 0 {
		for _, p := range e.Policies {
			used[p.Vhost] = true
		}
	}
	delete(used, "")
	return slices.Sorted(maps.Keys(used))
}

// chooseVhost returns the virtual host that was asked for, or else the only one.
func (e *export) chooseVhost(wanted string) (string, error) {
	used := e.vhostsInUse()
	switch {
	case wanted != "" && len(used) > 0 && !slices.Contains(used, wanted):
		return "", fmt.Errorf("the file has nothing in the virtual host %s, only in %s", source.Quote(wanted), quoteAll(used))
	case wanted != "" || len(used) == 0:
		return wanted, nil
	case len(used) > 1:
		return "", fmt.Errorf("a broker has one set of names, so choose a virtual host with --vhost: %s", quoteAll(used))
	}
	return used[0], nil
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = source.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
