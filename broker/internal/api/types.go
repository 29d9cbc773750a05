package api

import (
	"time"

	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/typesys"
)

type typeJSON struct {
	Name    string      `json:"name"`
	Text    string      `json:"text"`
	Extends string      `json:"extends,omitempty"`
	Root    string      `json:"root"`
	Nodes   []nodeJSON  `json:"nodes"`
	Checks  []checkJSON `json:"checks"`

	MayDefine bool `json:"may_define"`
}

type checkJSON struct {
	Text      string `json:"text"`
	Inherited bool   `json:"inherited"`
}

type nodeJSON struct {
	Name   string      `json:"name"`
	Open   bool        `json:"open"`
	Fields []fieldJSON `json:"fields"`
}

type fieldJSON struct {
	Name        string      `json:"name"`
	Declaration string      `json:"declaration"`
	Kind        string      `json:"kind"`
	Optional    bool        `json:"optional"`
	List        bool        `json:"list"`
	Inherited   bool        `json:"inherited"`
	Layers      []layerJSON `json:"layers,omitempty"`
	Values      []string    `json:"values,omitempty"`
	Unit        string      `json:"unit,omitempty"`
	Target      string      `json:"target,omitempty"`
	Min         *int        `json:"min,omitempty"`
	Max         *int        `json:"max,omitempty"`
}

type layerJSON struct {
	Kind          string `json:"kind"`
	OptionalItems bool   `json:"optional_items"`
}

var unitNames = map[time.Duration]string{time.Second: "SECONDS", time.Millisecond: "MILLISECONDS", time.Microsecond: "MICROSECONDS"}

func (a *api) listTypes(r *request) (any, error) {
	types := []typeJSON{}
	for _, d := range admin.Definitions(a.Core, r.by) {
		if d.Type != nil {
			described := describeType(d.Type, d.Text)
			described.MayDefine = r.by.May(auth.Define, d.Name)
			types = append(types, described)
		}
	}
	return types, nil
}

func describeType(t *typesys.Type, text string) typeJSON {
	out := typeJSON{Name: t.Name, Text: text, Root: t.Root.Name}
	inherited := map[string]int{} // how many of each node's fields, which come first
	if t.Parent != nil {
		out.Extends = t.Parent.Name
		for _, n := range t.Parent.Nodes() {
			inherited[n.Name] = len(n.Fields)
		}
	}
	out.Nodes = mapped(t.Nodes(), func(n *typesys.Node) nodeJSON {
		fields := mapped(n.Fields, describeField)
		for i := range inherited[n.Name] {
			fields[i].Inherited = true
		}
		return nodeJSON{n.Name, n.Open, fields}
	})
	out.Checks = mapped(t.Checks, func(c typesys.Check) checkJSON { return checkJSON{c.Text, c.Type != t} })
	return out
}

func describeField(f typesys.Field) fieldJSON {
	out := fieldJSON{
		Name: f.Name, Declaration: f.Declaration(), Kind: f.Kind.String(), Optional: !f.Required(), List: f.Many(),
		Values: f.Values(), Unit: unitNames[f.Unit],
	}
	innermost := &f
	for ; innermost.Item != nil; innermost = innermost.Item {
		layer := layerJSON{Kind: "LIST", OptionalItems: !innermost.Item.Required()}
		if innermost.Map {
			layer.Kind = "MAP"
		}
		out.Layers = append(out.Layers, layer)
	}
	if f.Target != nil {
		out.Target, out.Min = f.Target.Name, &innermost.Min
		if innermost.Max >= 0 {
			out.Max = &innermost.Max
		}
	}
	return out
}
