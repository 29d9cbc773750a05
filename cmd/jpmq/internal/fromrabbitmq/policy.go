package fromrabbitmq

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

const operatorPolicy = "operator_policy"

// A rule is a policy that is ready to be matched.
type rule struct {
	policy
	names    *regexp.Regexp
	priority int64
}

func (im *importer) readPolicies() {
	for _, p := range im.Policies {
		if im.inVhost(p.Vhost) {
			im.policies = im.appendRule(im.policies, p)
		}
	}
	for _, parameter := range im.Parameters {
		if parameter.Component != operatorPolicy || !im.inVhost(parameter.Vhost) {
			continue
		}
		p := policy{Name: parameter.Name}
		if err := unmarshal(parameter.Value, &p); err != nil {
			im.plan.Notef("the operator policy %s is left out, since its value is not a policy", source.Quote(p.Name))
			continue
		}
		im.operatorPolicies = im.appendRule(im.operatorPolicies, p)
	}
	for _, rules := range [][]*rule{im.policies, im.operatorPolicies} {
		slices.SortStableFunc(rules, func(a, b *rule) int { return cmp.Compare(b.priority, a.priority) })
	}
}

func (im *importer) appendRule(rules []*rule, p policy) []*rule {
	title := "the policy " + source.Quote(p.Name)
	names, err := regexp.Compile(p.Pattern)
	if err != nil {
		im.plan.Notef("%s is left out, so a weaker one may apply in its place: %v", title, err)
		return rules
	}
	if !slices.Contains([]string{"", "all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}, p.ApplyTo) {
		im.plan.Notef("%s is left out, since it applies to %s", title, source.Quote(p.ApplyTo))
		return rules
	}
	for _, key := range p.Definition.keys() {
		if !slices.Contains(queueSettings, key) && key != alternateExchange {
			im.plan.Notef("in %s, %s = %s has no counterpart", title, key, p.Definition[key])
		}
	}
	noteUnknown(&im.plan.Notes, title, p.Other)
	priority, isNumber := value(strings.Trim(string(p.Priority), `"`)).integer()
	if !isNumber && !p.Priority.isEmpty() {
		im.plan.Notef("%s has the priority %s, which is taken as 0", title, p.Priority)
	}
	return append(rules, &rule{p, names, priority})
}

// appliesTo takes "exchange" or the type of a queue.
func (r *rule) appliesTo(kind string) bool {
	switch r.ApplyTo {
	case "", "all":
		return true
	case "queues":
		return kind != "exchange"
	}
	return r.ApplyTo == kind+"s" || r.ApplyTo == kind+"_queues"
}

// definitionFor returns the one policy that applies. RabbitMQ does not merge them.
func definitionFor(rules []*rule, kind, name string) table {
	for _, r := range rules {
		if r.appliesTo(kind) && r.names.MatchString(name) {
			return r.Definition
		}
	}
	return nil
}

// addDefaults carries policies over to the queues that clients will create, where a pattern can say it.
func (im *importer) addDefaults() {
	kind := im.typeOf(queue{})
	for _, r := range slices.Concat(im.policies, im.operatorPolicies) {
		setsOptions := slices.ContainsFunc(queueSettings, func(key string) bool { return r.Definition[key] != "" })
		if r.ApplyTo == "exchanges" || !setsOptions || namesOne.MatchString(r.Pattern) {
			continue
		}
		text, ok := patternFor(r.Pattern)
		if !ok || !r.appliesTo(kind) || topology.CheckName(text) != nil {
			im.plan.Notef("the policy %s is written into the queues that it matches now; later ones will not get it", source.Quote(r.Name))
			continue
		}
		if d, err := im.plan.Add(topology.Defaults, text); err == nil { // or else another policy has the pattern
			im.setOptions(d, queue{Name: topology.Sample(text)})
		}
	}
}

var (
	namesOne = regexp.MustCompile(`^\^(?:[\w-]|\\\.)+\$$`)
	namesAll = regexp.MustCompile(`^\^?(?:\.[*+]\$?|\.)?$`)
	byPrefix = regexp.MustCompile(`^\^((?:[\w-]+\\\.)+)(?:\.[*+]\$?)?$`)
	bySuffix = regexp.MustCompile(`^(?:\^?\.[*+])?((?:\\\.[\w-]+)+)\$$`)
)

// patternFor returns the pattern for a regular expression that matches all names, or those that
// start or end with whole words.
func patternFor(expression string) (text string, ok bool) {
	if namesAll.MatchString(expression) {
		return "#", true
	}
	if match := byPrefix.FindStringSubmatch(expression); match != nil {
		text = match[1] + "*.#"
	} else if match := bySuffix.FindStringSubmatch(expression); match != nil {
		text = "#.*" + match[1]
	}
	text = strings.ReplaceAll(text, `\`, "")
	return text, pattern.IsPattern(text)
}
