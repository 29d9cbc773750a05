package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/oql/internal/syntax"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// unknownField fails at a name that node lacks, and guesses what was meant.
func (c *checker) unknownField(node *typesys.Node, name syntax.Name, leading, afterMap bool) {
	known := node.FieldNames()
	if leading {
		known = append(slices.Clip(known), node.Name)
		for v := c.variables; v != nil; v = v.outer {
			known = append(known, v.name)
		}
	}
	hint := source.Suggest(name.Text, known)
	if leading && !slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name.Text) }) {
		hint = cmp.Or(c.elsewhere(name), hint)
	}
	if afterMap && hint == "" {
		hint = "; a key of a map of nodes goes in brackets, as in stock['tea'].count"
	}
	if node.Open {
		hint = cmp.Or(hint, "; the node is OPEN, but an expression reads only the fields that it declares")
	}
	c.fail(name.Pos(), "node %s of %s has no field %s%s",
		source.Quote(node.Name), grammar.Spell(c.Type.Name), source.Quote(name.Text), hint)
}

// elsewhere explains a leading name that is no field of the root but has a meaning.
func (c *checker) elsewhere(name syntax.Name) string {
	for _, field := range c.Type.Root.Fields {
		if field.Target == nil {
			continue
		}
		if _, ok := field.Target.Slot(name.Text); ok {
			return fmt.Sprintf("; did you mean %s?", source.Quote(field.Name+"."+name.Text))
		}
	}
	if _, ok := envelopeFields[name.Text]; ok {
		return fmt.Sprintf("; did you mean @%s?", name.Text)
	}
	if clockNames[strings.ToUpper(name.Text)] {
		return clockHint
	}
	if strings.HasPrefix(c.Source.Text[name.Pos():], `"`) && source.Suggest(name.Text, c.Type.Root.FieldNames()) == "" {
		return "; a string goes in single quotes"
	}
	return ""
}

// outsideEnum fails at a text that is compared with an ENUM which cannot hold it.
func (c *checker) outsideEnum(text *Expr, enum *typesys.Field) *Expr {
	const mostListed = 8
	quoted := make([]string, min(len(enum.Values()), mostListed))
	for i := range quoted {
		quoted[i] = source.Quote(enum.Values()[i])
	}
	if len(enum.Values()) > mostListed {
		quoted = append(quoted, "...")
	}
	written := string(text.Value.Bytes())
	return c.fail(text.pos, "%s is not in this ENUM (%s)%s", source.Quote(written), strings.Join(quoted, ", "), source.Suggest(written, enum.Values()))
}
