package server

import (
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// Filters are known by their descriptors, because each client has its own keys for them.
const (
	selectorCode uint64       = 0x0000468C00000004
	selectorName codec.Symbol = "apache.org:selector-filter:string"
	noLocalCode  uint64       = 0x0000468C00000003
	noLocalName  codec.Symbol = "apache.org:no-local-filter:list"
)

// readFilters adds a source's filters to req, and returns those that apply.
func readFilters(filters codec.Map, req *core.Request) (applied codec.Map, err error) {
	var selectors []string
	for _, f := range filters {
		if f.Value == nil { // the standard's way to say no filter
			continue
		}
		key, _ := codec.Text(f.Key)
		switch d, _ := f.Value.(codec.Described); {
		case d.Is(selectorCode, selectorName):
			text, ok := codec.Text(d.Value)
			if !ok {
				return nil, fmt.Errorf("the selector %s must be a string, got %T", quote(key), d.Value)
			}
			if strings.TrimSpace(text) != "" {
				selectors = append(selectors, text)
			}
		case d.Is(noLocalCode, noLocalName):
			req.NoLocal = true
		default:
			return nil, amqp.Errorf(amqp.NotImplemented,
				"the filter %s is not supported; the filters are %s and %s, and jpmq:sp selects by content", quote(key), selectorName, noLocalName)
		}
		applied = append(applied, f)
	}
	req.Selector, err = joinSelectors(selectors)
	return applied, err
}

func joinSelectors(selectors []string) (string, error) {
	if len(selectors) < 2 {
		return strings.Join(selectors, ""), nil
	}
	for _, text := range selectors { // a stray bracket could pair up with one of ours
		if _, err := oql.ParseSelector(source.New("selector", text), oql.Limits{}); err != nil {
			return "", err
		}
	}
	return "(" + strings.Join(selectors, ") AND (") + ")", nil
}

// describeFilters is the reverse of readFilters, with the keys that JMS uses.
func describeFilters(req core.Request) (filters codec.Map) {
	if req.Selector != "" {
		filters = append(filters, codec.Pair{Key: codec.Symbol("jms-selector"), Value: codec.Described{Descriptor: selectorCode, Value: req.Selector}})
	}
	if req.NoLocal {
		filters = append(filters, codec.Pair{Key: codec.Symbol("no-local"), Value: codec.Described{Descriptor: noLocalCode, Value: []any{}}})
	}
	return filters
}
