package fromrabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/internal/nodename"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

const alternateExchange = "alternate-exchange"

// A router is an exchange of one of the four kinds.
type router struct {
	kind      string
	topic     *topology.Node // nil if clients cannot publish to it
	alternate string
	routes    []route
	keys      []string // of the bindings, which are the first routes
}

type route = topology.Route[*router]

// predeclared has the kinds of the exchanges that every virtual host has, and no export lists.
var predeclared = map[string]string{
	"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
}

func (im *importer) addExchanges() {
	for _, x := range im.Exchanges {
		switch {
		case !im.inVhost(x.Vhost) || x.Name == "":
		case im.routers[x.Name] != nil:
			im.plan.Notef("the exchange %s is there twice, and the first counts", source.Quote(x.Name))
		case strings.HasPrefix(x.Name, "amq.rabbitmq."):
			im.plan.Notef("the exchange %s is left out, since only RabbitMQ publishes to it", source.Quote(x.Name))
		default:
			im.addExchange(x)
		}
	}
}

// addUnlisted adds the exchanges that only their bindings tell of, since an export leaves out the internal ones.
func (im *importer) addUnlisted() {
	bySource := map[string][]binding{}
	for _, b := range im.Bindings {
		if im.inVhost(b.Vhost) && b.Source != "" && !strings.HasPrefix(b.Source, "amq.") {
			bySource[b.Source] = append(bySource[b.Source], b)
		}
	}
	for _, x := range im.Exchanges {
		if im.inVhost(x.Vhost) {
			delete(bySource, x.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bySource)) {
		kind := guessKind(bySource[name])
		im.plan.Notef("the file has bindings of an exchange %s that it does not list, which is how an internal one is exported; "+
			"they suggest the type %s, and if that is wrong, add the exchange to the file", source.Quote(name), kind)
		im.addExchange(exchange{Name: name, Type: kind, Internal: "true"})
	}
}

func guessKind(bindings []binding) string {
	switch {
	case slices.ContainsFunc(bindings, func(b binding) bool { return len(b.Arguments) > 0 }):
		return "headers"
	case slices.ContainsFunc(bindings, func(b binding) bool { return pattern.IsPattern(b.RoutingKey) }):
		return "topic"
	case slices.ContainsFunc(bindings, func(b binding) bool { return b.RoutingKey != "" }):
		return "direct"
	}
	return "fanout"
}

func (im *importer) addExchange(x exchange) {
	title, arguments := "the exchange "+source.Quote(x.Name), maps.Clone(x.Arguments)
	r := &router{kind: x.Type}
	if x.Type == "x-delayed-message" {
		r.kind, _ = arguments["x-delayed-type"].text()
		delete(arguments, "x-delayed-type")
		im.plan.Notef("%s does not wait for x-delay; senders must set the annotation x-opt-delivery-delay", title)
	}
	if !slices.Contains([]string{"direct", "fanout", "topic", "headers"}, r.kind) {
		im.plan.Notef("%s is left out, since its type %s has no counterpart", title, source.Quote(x.Type))
		return
	}
	im.routers[x.Name] = r

	r.alternate, _ = cmp.Or(arguments[alternateExchange], definitionFor(im.policies, "exchange", x.Name)[alternateExchange]).text()
	delete(arguments, alternateExchange)
	for _, key := range arguments.keys() {
		im.plan.Notef("in %s, %s = %s has no counterpart", title, key, arguments[key])
	}
	noteUnknown(&im.plan.Notes, title, x.Other)
	if x.Internal.isTrue() {
		return
	}

	topic, err := im.plan.Add(topology.Topic, x.Name)
	if err != nil {
		reason := err
		if topic, err = im.plan.Add(topology.Topic, nodename.ForExchange(x.Name)); err != nil {
			im.plan.Notef("clients cannot publish to %s: %v", title, reason)
			return
		}
		topic.Notef("this is %s, under another name (%v); its addresses under /exchanges/ work as before", title, reason)
	}
	r.topic = topic
	noteLifetime(&topic.Notes, x.Durable, x.AutoDelete)
}

// router returns the named exchange, or nil. It adds a predeclared one on its first use.
func (im *importer) router(name string) *router {
	if im.routers[name] == nil && predeclared[name] != "" {
		im.addExchange(exchange{Name: name, Type: predeclared[name]})
	}
	return im.routers[name]
}

func (im *importer) addBindings() {
	for _, b := range im.Bindings {
		// Every queue is bound to the nameless exchange, and keeps its own address.
		if !im.inVhost(b.Vhost) || b.Source == "" && b.RoutingKey == b.Destination {
			continue
		}
		title := fmt.Sprintf("the binding of %s to %s with the key %s", source.Quote(b.Destination), source.Quote(b.Source), source.Quote(b.RoutingKey))
		notes := &im.plan.Notes
		if q := im.queues[b.Destination]; q != nil && b.DestinationType == "queue" {
			notes = &q.Notes
		}
		if err := im.bind(b); err != nil {
			notes.Notef("%s is left out: %v", title, err)
		}
		noteUnknown(notes, title, b.Other)
	}
}

var errMatchesNothing = errors.New("it asks for any of no headers, and so matches nothing")

func (im *importer) bind(b binding) (err error) {
	from := im.router(b.Source)
	if from == nil {
		return errors.New("its source is not imported")
	}
	var r route
	switch b.DestinationType {
	case "queue":
		r.Queue = im.queues[b.Destination]
	case "exchange":
		r.Next = im.router(b.Destination)
	default:
		return fmt.Errorf("its destination_type is %s", source.Quote(b.DestinationType))
	}
	if r.Queue == nil && r.Next == nil {
		return errors.New("its destination is not imported")
	}
	if r.When, err = conditions(from.kind, b); err != nil {
		return err
	}
	if len(r.When) > 0 {
		if _, err := topology.Canonical(topology.All(r.When)); err != nil {
			return err
		}
	}
	from.routes, from.keys = append(from.routes, r), append(from.keys, b.RoutingKey)
	if r.Queue != nil {
		im.keysOf[b.Destination] = append(im.keysOf[b.Destination], b.RoutingKey)
	}
	return nil
}

// conditions returns the SPs that a message must pass to follow a binding. The empty key is NULL here.
func conditions(kind string, b binding) ([]string, error) {
	key := b.RoutingKey
	switch {
	case kind == "headers":
		return headerConditions(b.Arguments)
	case kind == "fanout", kind == "topic" && key != "" && pattern.Match(key, ""): // nothing but #
		return nil, nil
	case key == "":
		return []string{"@routing_key IS NULL"}, nil
	case kind == "topic" && pattern.IsPattern(key):
		return []string{"@routing_key MATCHES " + grammar.SpellText(key)}, nil
	}
	return []string{"@routing_key = " + grammar.SpellText(key)}, nil
}

func headerConditions(arguments table) (tests []string, err error) {
	match, _ := cmp.Or(arguments["x-match"], `"all"`).text()
	mode, withX := strings.CutSuffix(match, "-with-x")
	if mode != "all" && mode != "any" {
		return nil, fmt.Errorf("its x-match is %s", arguments["x-match"])
	}
	for _, name := range arguments.keys() {
		if name == "x-match" || strings.HasPrefix(name, "x-") && !withX {
			continue
		}
		v := arguments[name]
		switch text, isText := v.text(); {
		case isText:
			tests = append(tests, topology.Property(name)+" = "+grammar.SpellText(text))
		case v == "null":
			tests = append(tests, topology.Property(name)+" IS NOT NULL")
		case v[0] == '[' || v[0] == '{':
			return nil, fmt.Errorf("it compares the header %s with a list or a table", source.Quote(name))
		default:
			tests = append(tests, topology.Property(name)+" = "+string(v))
		}
	}
	switch {
	case mode == "all":
		return tests, nil
	case len(tests) == 0:
		return nil, errMatchesNothing
	}
	return []string{topology.Any(tests)}, nil
}

// connect writes the FROM clauses.
func (im *importer) connect() error {
	done := map[*router]bool{}
	for len(done) < len(im.routers) { // an alternate exchange may be a predeclared one
		for _, name := range slices.Sorted(maps.Keys(im.routers)) {
			if r := im.routers[name]; !done[r] {
				done[r] = true
				im.addAlternate(name, r)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(im.routers)) {
		r := im.routers[name]
		if r.topic == nil {
			continue
		}
		if err := topology.Connect(&im.plan, topology.Source{Name: r.topic.Name}, r, func(r *router) []route { return r.routes }); err != nil {
			return err
		}
	}
	return nil
}

// addAlternate adds the route of the messages that follow no binding of an exchange.
func (im *importer) addAlternate(name string, r *router) {
	if r.alternate == "" {
		return
	}
	rest := route{Next: im.router(r.alternate)}
	if rest.Next == nil {
		im.plan.Notef("the alternate exchange %s of %s is not imported", source.Quote(r.alternate), source.Quote(name))
		return
	}
	var bound []string
	for _, binding := range r.routes {
		if len(binding.When) == 0 {
			return
		}
		bound = append(bound, topology.All(binding.When))
	}
	if len(bound) > 0 {
		slices.Sort(bound)
		rest.When = []string{topology.None(slices.Compact(bound))}
	}
	r.routes = append(r.routes, rest)
}

// reach adds the queues that a message with a key goes to. It reports false if that depends on its headers.
func (r *router) reach(key string, queues map[*topology.Node]bool, visited map[*router]bool) bool {
	if visited[r] {
		return true
	}
	visited[r] = true
	routed := false
	for i, next := range r.routes {
		var follows bool
		switch {
		case i == len(r.keys):
			follows = !routed
		case len(next.When) == 0:
			follows = true
		case r.kind == "headers":
			return false
		default:
			follows = r.keys[i] == key || r.kind == "topic" && pattern.Match(r.keys[i], key)
		}
		if !follows {
			continue
		}
		routed = true
		if next.Queue != nil {
			queues[next.Queue] = true
		} else if !next.Next.reach(key, queues, visited) {
			return false
		}
	}
	return true
}
