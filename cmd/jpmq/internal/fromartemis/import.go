// Package fromartemis turns the broker.xml of ActiveMQ Artemis into definitions. An address with just
// its own queue becomes a queue. Any other becomes a topic, whose queues and diverts are FROM clauses.
// Address settings become DEFAULTS and options.
package fromartemis

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/typesys/source"
)

type importer struct {
	plan     topology.Plan
	dir      string
	open     func(path string) (source.Span, error)
	includes int

	syntax    wildcardSyntax
	addresses map[string]*address
	wildcards []*address // those of addresses whose names are patterns
	settings  []*addressSetting
}

// Import translates a configuration. open reads the files that it includes.
func Import(src source.Span, open func(path string) (source.Span, error)) (topology.Result, error) {
	im := &importer{dir: filepath.Dir(src.Name), open: open, addresses: map[string]*address{}}
	root, err := parse(src)
	if err != nil {
		return topology.Result{}, err
	}
	if err := im.include(root, im.dir); err != nil {
		return topology.Result{}, err
	}
	if root.name() == "core" {
		root = &element{Children: []*element{root}}
	}
	if len(root.all("core")) == 0 {
		return topology.Result{}, src.Errorf(0, "there is no <core> in <%s>, so this is not Artemis's etc/broker.xml", root.name())
	}
	im.read(root)
	im.addNodes()
	if err := im.connect(); err != nil {
		return topology.Result{}, err
	}
	im.setAllOptions()
	return im.plan.Print(), nil
}

func (im *importer) read(root *element) {
	im.syntax = readSyntax(root.all("core")[0])
	for _, part := range root.Children {
		switch part.name() {
		case "core":
			im.readCore(part)
		case "jms":
			im.substitute(part)
			im.readJMS(part)
		default:
			im.plan.Notef("<%s> is left out", part.name())
		}
	}
}

// readers has the sections of <core> that are topology, each with the name of its items.
var readers = map[string]struct {
	item string
	read func(*importer, *element)
}{
	"addresses":        {"address", (*importer).readAddress},
	"queues":           {"queue", (*importer).readCoreQueue},
	"diverts":          {"divert", (*importer).readDivert},
	"address-settings": {"address-setting", (*importer).readSetting},
}

// advice is for the sections that move or guard messages.
var advice = map[string]string{
	"bridges":             "run jpmq shovel --follow in the place of each",
	"broker-connections":  "run jpmq shovel --follow in the place of each",
	"federations":         "run jpmq shovel --follow in the place of each",
	"cluster-connections": "JPMQ is a single broker",
	"ha-policy":           "JPMQ is a single broker",
	"security-settings":   "add users and their rights with jpmq user add",
}

func (im *importer) readCore(core *element) {
	var others []string
	for _, section := range core.Children {
		name := section.name()
		switch reader, isTopology := readers[name]; {
		case isTopology:
			im.substitute(section)
			for _, item := range section.Children {
				if item.name() == reader.item {
					reader.read(im, item)
				} else {
					im.plan.Notef("<%s> in <%s> is left out", item.name(), name)
				}
			}
		case advice[name] != "":
			im.plan.Notef("<%s> is left out%s; %s", name, namesIn(section), advice[name])
		case name != "wildcard-addresses" && name != "wild-card-routing-enabled":
			others = append(others, name)
		}
	}
	if len(others) > 0 {
		im.plan.Notef("the broker's own settings are left out: %s", strings.Join(others, ", "))
	}
}

func namesIn(section *element) string {
	var names []string
	for _, item := range section.Children {
		if name := cmp.Or(item.attribute("name"), item.attribute("match")); name != "" {
			names = append(names, source.Quote(name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return ", with " + strings.Join(names, ", ")
}

func (im *importer) sortedAddresses() []*address {
	return slices.SortedFunc(maps.Values(im.addresses), func(a, b *address) int { return cmp.Compare(a.name, b.name) })
}
