// Package fromrabbitmq turns RabbitMQ's exported definitions into ours. An exchange becomes a
// topic, a binding a FROM clause, and arguments and policies become options.
package fromrabbitmq

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/typesys/source"
)

type importer struct {
	*export
	plan  topology.Plan
	vhost string

	policies, operatorPolicies []*rule // by falling priority
	queues                     map[string]*topology.Node
	routers                    map[string]*router
	keysOf                     map[string][]string // by queue: the keys that bind it
}

// Import translates one virtual host of an export. vhost may be empty if there is no choice.
func Import(src source.Span, vhost string) (topology.Result, error) {
	e, err := parse(src)
	if err != nil {
		return topology.Result{}, err
	}
	im := &importer{export: e, queues: map[string]*topology.Node{}, routers: map[string]*router{}, keysOf: map[string][]string{}}
	if im.vhost, err = e.chooseVhost(vhost); err != nil {
		return topology.Result{}, err
	}
	im.noteTheRest()
	im.readPolicies()
	queues := im.addQueues() // first, so that a queue keeps a name that an exchange has too
	im.addExchanges()
	im.addUnlisted()
	im.addBindings()
	if err := im.connect(); err != nil {
		return topology.Result{}, err
	}
	for _, q := range queues {
		im.setOptions(im.queues[q.Name], q)
	}
	im.addDefaults()
	return im.plan.Print(), nil
}

func (im *importer) inVhost(name string) bool { return name == "" || name == im.vhost }

func (im *importer) addQueues() (added []queue) {
	for _, q := range im.Queues {
		if !im.inVhost(q.Vhost) {
			continue
		}
		n, err := im.plan.Add(topology.Queue, q.Name)
		if err != nil {
			im.plan.Notef("the queue %s is left out: %v", source.Quote(q.Name), err)
			continue
		}
		im.queues[q.Name], added = n, append(added, q)
		noteLifetime(&n.Notes, q.Durable, q.AutoDelete)
		noteUnknown(&n.Notes, "it", q.Other)
	}
	return added
}

func noteLifetime(n *topology.Notes, durable, autoDelete value) {
	if autoDelete.isTrue() || durable != "" && !durable.isTrue() {
		n.Notef("it was transient or auto-deleted, and here it stays until it is dropped")
	}
}

func noteUnknown(n *topology.Notes, owner string, members table) {
	if len(members) > 0 {
		n.Notef("%s has members that mean nothing here: %s", owner, quoteAll(members.keys()))
	}
}

// describesExport holds the members of an export that define nothing.
var describesExport = []string{
	"rabbitmq_version", "product_name", "product_version", "explanation", "rabbitmq_definition_format",
	"original_cluster_name", "original_vhost_name", "description", "metadata",
}

// noteTheRest lists what is not topology. It never shows a value, which may be a password.
func (im *importer) noteTheRest() {
	if others := slices.DeleteFunc(im.vhostsInUse(), im.inVhost); len(others) > 0 {
		im.plan.Notef("other virtual hosts are left out: %s", quoteAll(others))
	}
	var access []string
	for _, key := range im.Other.keys() {
		switch {
		case im.Other[key].isEmpty() || slices.Contains(describesExport, key):
		case key == "users" || key == "permissions" || key == "topic_permissions":
			access = append(access, key)
		default:
			im.plan.Notef("the section %s is left out", source.Quote(key))
		}
	}
	if len(access) > 0 {
		im.plan.Notef("%s are left out; add users and their rights with jpmq user add", strings.Join(access, " and "))
	}
	for _, p := range im.Parameters {
		switch {
		case !im.inVhost(p.Vhost) || p.Component == operatorPolicy:
		case p.Component == "shovel":
			im.plan.Notef("the shovel %s is left out; run jpmq shovel --follow in its place", source.Quote(p.Name))
		default:
			im.plan.Notef("the %s parameter %s is left out", source.Quote(p.Component), source.Quote(p.Name))
		}
	}
}

func (im *importer) typeOf(q queue) string {
	declared, _ := q.Arguments["x-queue-type"].text()
	if kind := cmp.Or(declared, q.Type); kind != "" {
		return kind
	}
	for _, v := range im.Vhosts {
		inMetadata, _ := v.Metadata["default_queue_type"].text()
		beside, _ := v.DefaultQueueType.text()
		if kind := cmp.Or(inMetadata, beside); v.Name == im.vhost && (kind == "quorum" || kind == "stream") {
			return kind
		}
	}
	return "classic"
}

// majorVersion is that of the broker that wrote the file, or 0.
func (im *importer) majorVersion() int {
	major, _, _ := strings.Cut(im.Version, ".")
	n, _ := strconv.Atoi(major)
	return n
}
