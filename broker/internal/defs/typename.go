package defs

import (
	"fmt"
	"slices"

	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys/source"
)

// TypeNameWarning warns of the first text that preds compare @type with, and that names no
// type which the user may see. It returns "" if there is none. Such a comparison is no error,
// since a consumer may start before its type is defined.
func (c *Catalog) TypeNameWarning(a Access, preds ...*oql.Expr) string {
	var names []string
	for _, pred := range preds {
		names = append(names, pred.TypeNames()...)
	}
	if len(names) == 0 {
		return ""
	}
	known := c.VisibleTypes(a) // sorted
	for _, name := range names {
		if _, found := slices.BinarySearch(known, name); !found {
			return fmt.Sprintf("@type is compared with %s, which is not a known type%s", source.Quote(name), source.Suggest(name, known))
		}
	}
	return ""
}

// warnOfTypeNames looks at the SPs and the WHERE clauses of the text.
func (ch *change) warnOfTypeNames() {
	warn := func(owner string, pred *oql.Expr) {
		if pred == nil {
			return
		}
		if warning := ch.next.TypeNameWarning(ch.author, pred); warning != "" {
			ch.warnf("in %s, %s", owner, warning)
		}
	}
	for _, q := range ch.queues {
		for _, f := range q.Feeds {
			warn(q.title(), f.Where)
		}
	}
	for _, v := range ch.views {
		warn("view "+source.Quote(v.Name), v.SP)
	}
}
