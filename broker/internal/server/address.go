package server

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/typesys/source"
)

// The broker's own addresses.
const (
	defineAddress = "$define"
	dryRunAddress = "$dry-run"
	txnAddress    = "$txn"
)

func isOwnAddress(name string) bool { return takesDefinitions(name) || name == txnAddress }

func takesDefinitions(name string) bool { return name == defineAddress || name == dryRunAddress }

// options are what a link asks for, from its properties and from the query in its address.
type options map[string]string

const propertyPrefix = "jpmq:"

var optionKeys = []string{"create", "of", "sp", "type"}

// set adds an option. prefix is how the client wrote its key.
func (o options) set(prefix, key, value string) error {
	switch old, repeated := o[key]; {
	case prefix == "" && strings.HasPrefix(key, "$"):
		return o.setLiteral(key, value)
	case !slices.Contains(optionKeys, key):
		return unknownKey(prefix, key)
	case strings.TrimSpace(value) == "":
		return fmt.Errorf("%s%s is empty; leave it out instead", prefix, key)
	case key == "create" && value != "true" && value != "false":
		return fmt.Errorf("%screate must be true or false, got %s", prefix, quote(value))
	case repeated && old != value:
		return fmt.Errorf("%s is given twice, as %s and as %s", key, quote(old), quote(value))
	}
	o[key] = value
	return nil
}

func unknownKey(prefix, key string) error {
	keys := append(slices.Clip(optionKeys), "params")
	if prefix == "" {
		keys[len(keys)-1] = "$NAME"
	}
	var hint string
	if near, ok := source.Nearest(key, keys); ok {
		hint = "; did you mean " + quote(prefix+near) + "?"
	}
	return fmt.Errorf("unknown key %s; the keys are %s%s%s", quote(prefix+key), prefix, strings.Join(keys, ", "+prefix), hint)
}

// linkOptions reads the link properties that are ours, and returns them too, to be echoed.
func linkOptions(properties codec.Map) (o options, ours codec.Map, err error) {
	o = options{}
	for _, p := range properties {
		name, _ := codec.Text(p.Key)
		if len(name) < len(propertyPrefix) || !strings.EqualFold(name[:len(propertyPrefix)], propertyPrefix) {
			continue
		}
		if name == paramsProperty {
			if err := o.setParams(p.Value); err != nil {
				return nil, nil, err
			}
			ours = append(ours, p)
			continue
		}
		key := strings.TrimPrefix(name, propertyPrefix)
		value, ok := codec.Text(p.Value)
		if b, isBool := p.Value.(bool); isBool && key == "create" {
			value, ok = strconv.FormatBool(b), true
		}
		switch {
		case key == name:
			return nil, nil, fmt.Errorf("unknown key %s; link properties start with %s in lower case", quote(name), propertyPrefix)
		case !ok && slices.Contains(optionKeys, key):
			return nil, nil, fmt.Errorf("%s must be a string or a symbol", name)
		}
		if err := o.set(propertyPrefix, key, value); err != nil {
			return nil, nil, err
		}
		ours = append(ours, p)
	}
	return o, ours, nil
}

// A destination is an address taken apart.
type destination struct {
	core.Address
	options options

	prefixed     bool   // the address gave its Kind
	qualified    bool   // it was written TOPIC::NAME
	subscription string // that NAME, unless it is a queue's
}

var addressPrefixes = []struct {
	text string
	kind core.Kind
}{{rabbitQueues, core.QueueKind}, {"queue://", core.QueueKind}, {"/topics/", core.TopicKind}, {"topic://", core.TopicKind}}

// parseAddress reads name?key=value&key=value on top of a link's options. Nothing is
// URL-decoded. kind is what the client says it expects, unless the address says.
func parseAddress(address string, kind core.Kind, base options) (destination, error) {
	name, query, _ := strings.Cut(address, "?")
	prefixed := false
	for _, prefix := range addressPrefixes {
		if rest, ok := strings.CutPrefix(name, prefix.text); ok {
			if rest == "" {
				return destination{}, fmt.Errorf("the address %s has no name", quote(address))
			}
			name, kind, prefixed = rest, prefix.kind, true
			break
		}
	}
	o := maps.Clone(base)
	for query != "" {
		var part string
		part, query = cutUnquoted(query, '&')
		key, value, found := strings.Cut(part, "=")
		if !found {
			return destination{}, fmt.Errorf("in the address, expected key=value but got %s", quote(part))
		}
		if err := o.set("", key, value); err != nil {
			return destination{}, fmt.Errorf("in the address, %w", err)
		}
	}
	return destination{Address: core.Address{Name: name, Kind: kind, Type: o["type"], NoCreate: o["create"] == "false"}, options: o, prefixed: prefixed}, nil
}

// cutUnquoted cuts s at the first sep outside single and double quotes.
func cutUnquoted(s string, sep byte) (before, after string) {
	var open byte
	for i := range len(s) {
		switch c := s[i]; {
		case open == 0 && c == sep:
			return s[:i], s[i+1:]
		case open == 0 && (c == '\'' || c == '"'):
			open = c
		case c == open:
			open = 0
		}
	}
	return s, ""
}

// forSender refuses the options that a sender cannot use.
func (d destination) forSender() error {
	for _, key := range slices.Sorted(maps.Keys(d.options)) {
		if key == "sp" || key == "of" || isParam(key) {
			return fmt.Errorf("%s is for receivers, and this is a sender", key)
		}
	}
	if d.Type != "" && isOwnAddress(d.Name) {
		return fmt.Errorf("%s takes no type", d.Name)
	}
	return nil
}
