package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/oql"
)

// paramsProperty is the link property with the values of parameters. Among a link's options
// it is the key of that map, encoded. Those from the address are literals, each under its $name.
const paramsProperty = propertyPrefix + "params"

func isParam(key string) bool { return key == paramsProperty || strings.HasPrefix(key, "$") }

// setParams adds the value of paramsProperty.
func (o options) setParams(value any) error {
	if _, isMap := value.(codec.Map); !isMap {
		return fmt.Errorf("%s must be a map from names to values", paramsProperty)
	}
	if _, repeated := o[paramsProperty]; repeated {
		return fmt.Errorf("%s is given twice", paramsProperty)
	}
	encoded, err := codec.Append(nil, value)
	o[paramsProperty] = string(encoded)
	return err
}

// setLiteral adds a parameter from an address.
func (o options) setLiteral(name, literal string) error {
	if _, repeated := o[name]; repeated {
		return fmt.Errorf("the parameter %s is given twice", quote(name))
	}
	o[name] = literal
	return nil
}

// params returns the values for the $names in the link's SP and OF.
func (o options) params() (*oql.Params, error) {
	params := new(oql.Params)
	for _, key := range slices.Sorted(maps.Keys(o)) {
		var err error
		if key == paramsProperty {
			err = setEntries(params, []byte(o[key]))
		} else if isParam(key) {
			err = params.SetLiteral(key, o[key])
		}
		if err != nil {
			return nil, err
		}
	}
	return params, nil
}

func setEntries(params *oql.Params, encoded []byte) error {
	entries, _, err := codec.Read(encoded)
	if err != nil {
		return err
	}
	for items := entries.Items(); items.Len() > 0; { // which were encoded here, and so are sound
		name, _ := items.Next()
		value, _ := items.Next()
		if !name.Kind().IsText() {
			return fmt.Errorf("the keys of %s must be strings or symbols, got %s", paramsProperty, name.Kind())
		}
		if err := params.Set(string(name.Bytes()), value); err != nil {
			return err
		}
	}
	return nil
}
