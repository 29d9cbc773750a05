package main

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// paramFlag is embedded by the commands that take an SP or an OF.
type paramFlag struct {
	Params []param `name:"param" sep:"none" placeholder:"NAME=VALUE" help:"The value of $NAME in the SP, the OF or the view: a number, 'a text', TRUE, FALSE, NULL or DATE '2026-01-31'. Repeatable."`
}

// A param is a name, with its $, and one literal.
type param struct{ name, literal string }

var paramSyntax = regexp.MustCompile(`(?s)^\$?([\pL\pM\pN_]+)=(.*)$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *param) UnmarshalText(text []byte) error {
	parts := paramSyntax.FindStringSubmatch(string(text))
	if parts == nil {
		return fmt.Errorf("expected NAME=VALUE, as in x=3.5, but got %s", source.Quote(string(text)))
	}
	*p = param{"$" + parts[1], parts[2]}
	return new(oql.Params).SetLiteral(p.name, p.literal) // so that it cannot be more in an address
}

// inAddress returns an AMQP address with the parameters added.
func (f paramFlag) inAddress(address string) string {
	for _, p := range f.Params {
		address += choose(strings.Contains(address, "?"), "&", "?") + p.name + "=" + p.literal
	}
	return address
}

// inQuery adds the parameters to the query of an HTTP request, and returns that.
func (f paramFlag) inQuery(query url.Values) url.Values {
	for _, p := range f.Params {
		query.Add(p.name, p.literal)
	}
	return query
}
