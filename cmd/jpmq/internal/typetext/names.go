package typetext

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/words"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys"
	"github.com/jpmq/jpmq/typesys/source"
)

// CheckName returns an error if no definition can hold this name.
func CheckName(name string) error {
	if !utf8.ValidString(name) {
		return errors.New("a name must be valid Unicode")
	}
	err := grammar.Name{Written: grammar.Spell(name)}.Check(source.Span{})
	if positioned, ok := errors.AsType[*source.Error](err); ok {
		return errors.New(positioned.Message)
	}
	return err
}

// TypeName makes a type's name of a name for many messages: "sales-orders" gives SalesOrder.
func TypeName(collection string) string {
	var name string
	for _, word := range words.Split(singular(snake(collection))) {
		name += words.Title(word)
	}
	if first, _ := utf8.DecodeRuneInString(name); !unicode.IsLetter(first) {
		return "Message"
	}
	return name
}

// nameNodes lists the nodes, each before those that it holds, and gives each a name of its own:
// the one that it suggests, or else that of the field that leads to it. A name that is taken
// gains its parent's, and then a number.
func nameNodes(root *typesys.Node, typeName string) []*typesys.Node {
	root.Name = cmp.Or(snake(typeName), "body")
	nodes, named := []*typesys.Node{root}, map[*typesys.Node]bool{root: true}
	uses := map[string]int{root.Name: 1}
	for i := 0; i < len(nodes); i++ {
		for _, f := range nodes[i].Fields {
			if f.Target == nil || named[f.Target] {
				continue
			}
			stem := cmp.Or(snake(f.Name), "node")
			if f.Many() {
				stem = singular(stem)
			}
			stem = cmp.Or(snake(f.Target.Name), stem)
			if uses[stem] > 0 {
				stem = snake(nodes[i].Name + "_" + stem)
			}
			name := stem
			for uses[name] > 0 {
				uses[stem]++
				name = stem + "_" + strconv.Itoa(uses[stem])
			}
			f.Target.Name, uses[name] = name, 1
			nodes, named[f.Target] = append(nodes, f.Target), true
		}
	}
	return nodes
}

// snake writes a name as lower_case_words, short enough to leave room for a number.
func snake(name string) string {
	const most = 48 // characters, of up to 4 bytes
	r := []rune(strings.ToLower(strings.Join(words.Split(name), "_")))
	return string(r[:min(len(r), most)])
}

// plurals pairs English endings with their singulars. The first that matches counts.
var plurals = [][2]string{
	{"children", "child"}, {"people", "person"}, {"series", "series"}, {"species", "species"}, {"movies", "movie"},
	{"cookies", "cookie"}, {"caches", "cache"}, {"statuses", "status"}, {"aliases", "alias"}, {"indices", "index"},
	{"news", "news"}, {"ies", "y"}, {"sses", "ss"}, {"shes", "sh"}, {"ches", "ch"}, {"xes", "x"},
	{"ss", "ss"}, {"us", "us"}, {"is", "is"}, {"s", ""},
}

func singular(name string) string {
	for _, p := range plurals {
		if stem, ok := strings.CutSuffix(name, p[0]); ok {
			return cmp.Or(stem+p[1], name)
		}
	}
	return name
}
