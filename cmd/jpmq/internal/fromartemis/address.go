package fromartemis

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

// routing is a set of routing types.
type routing uint8

const (
	anycast routing = 1 << iota
	multicast
	either = anycast | multicast
)

type address struct {
	name     string
	routing  routing // 0 if only a divert names it
	queues   []*queue
	diverts  []*divert
	topic    *topology.Node // nil if it is just a queue, or a pattern
	wildcard bool
}

type queue struct {
	name    string
	routing routing
	filter  []string // one SP or none
	skipped bool     // its filter cannot be carried over
	fields  fields
	node    *topology.Node // nil if it is left out
}

type divert struct {
	name, routingName string
	to                []*address
	filter            []string
	exclusive         bool
	routing           routing
}

func (im *importer) address(name string) *address {
	a := im.addresses[name]
	if a == nil {
		a = &address{name: name, wildcard: im.syntax.routes && pattern.IsPattern(im.syntax.normalize(name))}
		im.addresses[name] = a
		if a.wildcard {
			im.wildcards = append(im.wildcards, a)
		}
	}
	return a
}

func (im *importer) readAddress(e *element) {
	a := im.address(e.attribute("name"))
	for _, group := range e.Children {
		kind := map[string]routing{"anycast": anycast, "multicast": multicast}[group.name()]
		if kind == 0 {
			im.plan.Notef("<%s> in the address %s is left out", group.name(), source.Quote(a.name))
			continue
		}
		a.routing |= kind
		for _, q := range group.Children {
			if q.name() == "queue" {
				a.addQueue(kind, q.fields())
			} else {
				im.plan.Notef("<%s> in the address %s is left out", q.name(), source.Quote(a.name))
			}
		}
	}
	a.routing = cmp.Or(a.routing, multicast)
}

func (a *address) addQueue(kind routing, f fields) {
	a.routing |= kind
	a.queues = append(a.queues, &queue{name: f.take("name"), routing: kind, fields: f})
}

// readCoreQueue reads the form of Artemis 1.
func (im *importer) readCoreQueue(e *element) {
	f := e.fields()
	im.address(cmp.Or(f.take("address"), f["name"])).addQueue(multicast, f)
}

// readJMS reads the other form of Artemis 1.
func (im *importer) readJMS(jms *element) {
	for _, e := range jms.Children {
		switch f := e.fields(); e.name() {
		case "queue":
			f["filter"] = f.take("selector")
			im.address(f["name"]).addQueue(anycast, f)
		case "topic":
			im.address(f["name"]).routing |= multicast
		default:
			im.plan.Notef("<%s> in <jms> is left out", e.name())
		}
	}
}

func (im *importer) readDivert(e *element) {
	f := e.fields()
	d := &divert{name: f.take("name"), exclusive: f.flag("exclusive")}
	title := "the divert " + source.Quote(d.name)
	d.routingName = cmp.Or(f.take("routing-name"), d.name)
	d.routing = cmp.Or(map[string]routing{"ANYCAST": anycast, "MULTICAST": multicast}[f.take("routing-type")], either)
	from, to := f.take("address"), f.take("forwarding-address")
	if from == "" || to == "" {
		im.plan.Notef("%s is left out, since it lacks an address or a forwarding-address", title)
		return
	}
	filter := f.take("filter")
	var err error
	if d.filter, err = translate(filter); err != nil {
		im.plan.Notef("%s is left out, because of its filter %s: %v", title, source.Quote(filter), err)
		return
	}
	for name := range strings.SplitSeq(to, ",") {
		d.to = append(d.to, im.address(strings.TrimSpace(name)))
	}
	f.noteRest(&im.plan.Notes, "in "+title+", ")
	a := im.address(from)
	if slices.ContainsFunc(a.diverts, func(other *divert) bool { return other.routingName == d.routingName }) {
		im.plan.Notef("%s took turns with another of the same routing-name; here both get every message", title)
	}
	a.diverts = append(a.diverts, d)
}

// matching returns an address, and the wildcard addresses that get its messages too.
func (im *importer) matching(a *address) []*address {
	all := []*address{a}
	for _, w := range im.wildcards {
		if !a.wildcard && pattern.Match(im.syntax.normalize(w.name), im.syntax.normalize(a.name)) {
			all = append(all, w)
		}
	}
	return all
}

// isJustAQueue reports whether all that is sent to an address goes to the queue of that name, and nowhere else.
func (im *importer) isJustAQueue(a *address) bool {
	if a.routing != anycast || len(a.queues) != 1 || a.queues[0].name != a.name || a.queues[0].fields["filter"] != "" {
		return false
	}
	return !slices.ContainsFunc(im.matching(a), func(other *address) bool {
		return len(other.diverts) > 0 || other != a && other.routing&anycast != 0
	})
}

// addNodes adds the topics first. Senders know only the address, while a consumer can name its queue in full.
func (im *importer) addNodes() {
	addresses := im.sortedAddresses()
	for _, a := range addresses {
		im.assumeQueue(a)
		if a.wildcard || im.isJustAQueue(a) {
			continue
		}
		var err error
		if a.topic, err = im.plan.Add(topology.Topic, a.name); err != nil {
			im.plan.Notef("clients cannot send to the address %s: %v", source.Quote(a.name), err)
		} else if a.routing == either {
			a.topic.Notef("it was anycast and multicast, and each sender chose; here every message is both")
		}
	}
	for _, a := range addresses {
		for _, q := range a.queues {
			im.addQueue(a, q)
		}
	}
}

// assumeQueue gives an anycast address the queue that Artemis would create for its first client.
func (im *importer) assumeQueue(a *address) {
	if a.wildcard {
		a.routing = cmp.Or(a.routing, either)
		return
	}
	if a.routing == 0 {
		im.plan.Notef("only a divert names the address %s, which is taken to be anycast with a queue of that name", source.Quote(a.name))
		a.routing = anycast
	}
	if a.routing == anycast && len(a.queues) == 0 {
		a.addQueue(anycast, fields{"name": a.name})
	}
}

func (im *importer) addQueue(a *address, q *queue) {
	name := q.name
	if other := im.plan.Node(name); other != nil && other.Kind == topology.Topic {
		name = nodename.Qualified(a.name, q.name)
	}
	var err error
	if q.node, err = im.plan.Add(topology.Queue, name); err != nil {
		im.plan.Notef("the queue %s is left out: %v", source.Quote(q.name), err)
		return
	}
	switch {
	case name != q.name && q.name == a.name:
		q.node.Notef("a topic has its short name; consumers of the queue %s still get this one", source.Quote(q.name))
	case name != q.name:
		q.node.Notef("a topic has its short name, so consumers must give this one")
	case q.routing == anycast && q.name != a.name:
		q.node.Notef("consumers must give this name, and not the address %s", source.Quote(a.name))
	}
	filter := q.fields.take("filter")
	if q.filter, err = translate(filter); err != nil {
		q.skipped = true
		q.node.Notef("nothing feeds it, because of its filter %s: %v", source.Quote(filter), err)
	}
}
