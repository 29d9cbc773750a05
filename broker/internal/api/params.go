package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// anyParam stands, among the query parameters of a route, for all whose names start with $.
const anyParam = "$name"

// params reads the values for the $names of an SP and an OF. They are literals in the
// query, or the members of a JSON object from the body, which may be empty.
func (r *request) params(object json.RawMessage) *oql.Params {
	params := new(oql.Params)
	for _, name := range slices.Sorted(maps.Keys(r.query)) {
		if !strings.HasPrefix(name, "$") {
			continue
		}
		if err := params.SetLiteral(name, r.query.Get(name)); err != nil {
			r.faultf("%w", err)
		}
	}
	if len(object) > 0 {
		if err := setMembers(params, object); err != nil {
			r.faultf("%w", err)
		}
	}
	return params
}

// setMembers goes by tokens, since a map would keep the last of two values for a name in silence.
func setMembers(params *oql.Params, object json.RawMessage) error {
	d := json.NewDecoder(bytes.NewReader(object))
	d.UseNumber()
	if open, _ := d.Token(); open != json.Delim('{') {
		return fmt.Errorf(`"params" must be an object, such as {"x": 3.5}`)
	}
	for d.More() { // the request's decoder has checked the syntax
		name, _ := d.Token()
		value, _ := d.Token()
		if err := setMember(params, fmt.Sprint(name), value); err != nil {
			return err
		}
	}
	return nil
}

func setMember(params *oql.Params, name string, value json.Token) error {
	switch value := value.(type) {
	case json.Delim:
		return fmt.Errorf("the parameter %s must be a number, a string, a boolean or null", source.Quote(name))
	case json.Number:
		return params.SetLiteral(name, value.String())
	}
	encoded, err := codec.Append(nil, value)
	if err != nil {
		return err
	}
	v, _, err := codec.Read(encoded)
	if err != nil {
		return err
	}
	return params.Set(name, v)
}
