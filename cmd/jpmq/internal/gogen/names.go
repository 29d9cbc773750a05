package gogen

import (
	"cmp"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/words"
)

// initialisms are the words that Go programmers write in capitals.
var initialisms = strings.Fields("API CPU CSS DNS GUID HTML HTTP HTTPS ID IP JSON SKU SQL TCP TLS TTL UDP UID URI URL UTC UUID XML")

// exported turns any name into an exported identifier, and so never into a keyword. One that
// cannot start with a capital gets an X.
func exported(name string) string {
	joined := camelCase(name)
	if !token.IsExported(joined) {
		return "X" + joined
	}
	return joined
}

// suffixed adds any text to an identifier.
func suffixed(identifier, text string) string { return identifier + cmp.Or(camelCase(text), "X") }

func camelCase(name string) string {
	var b strings.Builder
	for _, word := range words.Split(name) {
		upper := strings.ToUpper(word)
		switch stem, plural := strings.CutSuffix(upper, "S"); {
		case slices.Contains(initialisms, upper):
			b.WriteString(upper)
		case plural && slices.Contains(initialisms, stem):
			b.WriteString(stem + "s")
		default:
			b.WriteString(words.Title(word))
		}
	}
	return b.String()
}

// prefixed puts a type's name before a node's, unless it is there already.
func prefixed(typeName, node string) string {
	if rest, ok := strings.CutPrefix(node, typeName); ok && token.IsExported(rest) {
		return node
	}
	return typeName + node
}

// A scope holds the identifiers that are taken.
type scope map[string]bool

// claim takes a name, or else the first free one that adds a number to it. No name that
// exported returns has an underscore, so a number never takes a later field's name.
func (s scope) claim(stem string) string {
	name := stem
	for n := 2; s[name]; n++ {
		name = stem + "_" + strconv.Itoa(n)
	}
	s[name] = true
	return name
}
