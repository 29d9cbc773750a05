// Package gogen writes Go structs for a message type, with the code that carries them to
// and from a go-amqp message.
//
// The output is one file that imports only go-amqp and the standard library. Each name that
// it declares holds the type's name, so that the files of several types can share a package.
package gogen

import (
	"bytes"
	_ "embed"
	"fmt"
	"go/format"
	"go/token"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"github.com/jpmq/jpmq/typesys"
)

var (
	//go:embed structs.go.tmpl
	structsText string
	//go:embed decode.go.tmpl
	decodeText string
	//go:embed kinds.go.tmpl
	kindsText string

	fileTemplate = template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(structsText + decodeText + kindsText))
)

// A file is what the templates are filled with.
type file struct {
	Package  string
	TypeName string // as the broker knows it
	Parent   string
	Checks   []string
	Root     string // the root's struct
	Constant string // that holds TypeName
	Validate string // the method, which gives way to a field of its name
	P        string // starts the helpers' names, to keep them apart from the user's
	Structs  []structure
	Enums    []enum
	// Uses holds the optional parts of the templates that the type needs.
	Uses map[string]bool

	declared scope
	structs  map[*typesys.Node]string
}

type structure struct {
	Name, Node string
	Fields     []field
	Other      string // the member that holds an open node's undeclared fields
}

type field struct {
	Name, Type, Comment string
	Key                 string // in a body
	Required            bool
	Encode              string // an expression of v
	Decoder             string // an expression that is a func(any) (Type, error)
}

type enum struct {
	Name, Field string
	Constants   []constant
}

type constant struct{ Name, Value string }

// CheckPackage returns an error if a Go package cannot have this name.
func CheckPackage(name string) error {
	if !token.IsIdentifier(name) || name == "_" {
		return fmt.Errorf("%q cannot be the name of a Go package", name)
	}
	return nil
}

// File returns the formatted source for t, as a part of the named package.
func File(t *typesys.Type, pkg string) ([]byte, error) {
	if err := CheckPackage(pkg); err != nil {
		return nil, err
	}
	f := newFile(t, pkg)
	for _, n := range t.Nodes() {
		f.addStruct(n, n == t.Root)
	}
	var out bytes.Buffer
	if err := fileTemplate.Execute(&out, f); err != nil {
		return nil, err
	}
	return format.Source(out.Bytes())
}

// newFile names the structs first, so that an ENUM never takes a name from one.
func newFile(t *typesys.Type, pkg string) *file {
	f := &file{Package: pkg, TypeName: t.Name, Uses: map[string]bool{}, declared: scope{}}
	f.Root = f.declared.claim(exported(t.Name))
	f.Constant, f.P = f.declared.claim(f.Root+"Type"), "jpmq"+f.Root
	f.structs = map[*typesys.Node]string{t.Root: f.Root}
	for _, n := range t.Nodes()[1:] {
		f.structs[n] = f.declared.claim(prefixed(f.Root, exported(n.Name)))
	}
	if t.Parent != nil {
		f.Parent = commentText(t.Parent.Name)
	}
	for _, check := range t.Checks {
		f.Checks = append(f.Checks, commentText(check.Text))
	}
	return f
}

func (f *file) addStruct(n *typesys.Node, isRoot bool) {
	s := structure{Name: f.structs[n], Node: n.Name}
	members := scope{"ToMessage": isRoot, "FromMessage": isRoot}
	for _, from := range n.Fields {
		name := members.claim(exported(from.Name))
		c := f.coding(&from, s.Name, name)
		s.Fields = append(s.Fields, field{
			Name: name, Type: c.goType, Comment: commentText(from.String()), Key: from.Name, Required: from.Required(),
			Encode: c.encode("v." + name), Decoder: c.decoder,
		})
	}
	if n.Open {
		s.Other = members.claim("Undeclared")
		f.Uses["Open"], f.Uses["Any"] = true, true
	}
	if isRoot {
		f.Validate = members.claim("Validate")
	}
	f.Structs = append(f.Structs, s)
}

// addEnum declares a type for a member of a struct, and returns its name.
func (f *file) addEnum(values []string, owner, member string) string {
	e := enum{Name: f.declared.claim(owner + member), Field: owner + "." + member}
	for _, value := range values {
		e.Constants = append(e.Constants, constant{f.declared.claim(suffixed(e.Name, value)), value})
	}
	f.Enums = append(f.Enums, e)
	return e.Name
}

// commentText escapes what cannot be seen, some of which the compiler refuses even in a comment.
func commentText(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
