package fromartemis

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/internal/pattern"
	"github.com/jpmq/jpmq/typesys/source"
)

const defaultDeliveryAttempts = 10

type addressSetting struct {
	match  string // in the usual syntax
	names  *regexp.Regexp
	fields fields
}

func (im *importer) readSetting(e *element) {
	f := e.fields()
	written := f.take("match")
	s := &addressSetting{match: im.syntax.normalize(written), fields: f}
	var err error
	if s.names, err = matcher(s.match); err != nil {
		im.plan.Notef("the address setting %s is left out: %v", source.Quote(written), err)
		return
	}
	im.settings = append(im.settings, s)
}

// settingsFor merges the settings that match an address.
func (im *importer) settingsFor(address string) fields {
	merged, address := fields{}, im.syntax.normalize(address)
	for _, s := range slices.Backward(im.settings) {
		if s.names.MatchString(address) {
			maps.Copy(merged, s.fields)
		}
	}
	return merged
}

func (im *importer) setAllOptions() {
	slices.Reverse(im.settings) // of two with one match, the later counts
	slices.SortStableFunc(im.settings, func(a, b *addressSetting) int { return compareMatches(a.match, b.match) })
	for _, a := range im.sortedAddresses() {
		if a.topic != nil {
			im.setOptions(a.topic, a.name, fields{})
		}
		for _, q := range a.queues {
			if q.node != nil {
				im.setOptions(q.node, a.name, q.fields)
			}
		}
	}
	im.addDefaults("#")
	for _, s := range slices.Backward(im.settings) {
		where := "in the address setting " + source.Quote(s.match) + ", "
		im.noteSetting(s, where)
		if !strings.ContainsAny(s.match, "*#") && im.addresses[s.match] != nil {
			continue
		}
		if !im.addDefaults(s.match) {
			im.plan.Notef("%sthe values are written into the queues and topics that it matches now; later ones will not get them", where)
		}
	}
}

// addDefaults carries settings over to the nodes that clients will create, if a pattern can say the match.
func (im *importer) addDefaults(match string) bool {
	text := match
	if stem, ok := strings.CutSuffix(match, "#"); ok && stem != "" && !strings.HasSuffix(stem, ".") {
		text = stem + ".#"
	}
	inWord := slices.ContainsFunc(strings.Split(text, "."), func(word string) bool {
		return strings.ContainsAny(word, "*#") && !pattern.IsPattern(word)
	})
	if inWord || text != "#" && !im.syntax.isOurs() || topology.CheckName(text) != nil {
		return false
	}
	if d, err := im.plan.Add(topology.Defaults, text); err == nil { // or else it is there already
		im.setOptions(d, topology.Sample(text), fields{})
	}
	return true
}

// noteSetting lists once what an address setting loses, and not for each of its queues.
func (im *importer) noteSetting(s *addressSetting, where string) {
	rest := maps.Clone(s.fields)
	(&translator{&topology.Node{Options: topology.Options{}}, fields{}, rest}).translate()
	for _, name := range []string{"dead-letter-address", "dead-letter-queue-prefix", "dead-letter-queue-suffix"} {
		rest.take(name)
	}
	rest.flag("auto-create-dead-letter-resources")
	if expiry := rest.take("expiry-address"); expiry != "" && expiry != s.fields["dead-letter-address"] {
		im.plan.Notef("%swhat expires goes with the other dead letters, and not to %s", where, source.Quote(expiry))
	}
	rest.noteRest(&im.plan.Notes, where)
}

func (im *importer) setOptions(n *topology.Node, address string, own fields) {
	settings := im.settingsFor(address)
	im.setDeadLetter(n, address, settings)
	(&translator{n, own, settings}).translate()
	own.noteRest(&n.Notes, "")
}

func (im *importer) setDeadLetter(n *topology.Node, address string, settings fields) {
	name := settings["dead-letter-address"]
	if name == "" || name == address {
		return
	}
	if strings.EqualFold(settings["auto-create-dead-letter-resources"], "true") {
		prefix, given := settings["dead-letter-queue-prefix"]
		if !given {
			prefix = "DLQ."
		}
		queue := prefix + address + settings["dead-letter-queue-suffix"]
		if other := im.plan.Node(queue); topology.CheckName(queue) != nil || queue == n.Name || other != nil && other.Kind == topology.Topic {
			n.Notef("each queue has its own dead letters, in the usual queue whose name ends in .dead")
		} else {
			n.Options.SetDeadLetter(queue)
		}
		return
	}
	if target := im.addresses[name]; target != nil && len(target.queues) == 1 && target.queues[0].node != nil {
		if len(target.queues[0].filter) > 0 || len(target.diverts) > 0 {
			target.queues[0].node.Notef("dead letters enter it whatever its filter and the diverts of its address say")
		}
		n.Options.SetDeadLetter(target.queues[0].node.Name)
		return
	}
	im.plan.Notef("the dead-letter-address %s does not have exactly one queue, so its dead letters go to the usual queues, whose names end in .dead", source.Quote(name))
}

// A translator sets a node's options from a queue's own fields and its address's settings.
type translator struct {
	node          *topology.Node
	own, settings fields
}

func (t *translator) translate() {
	options := t.node.Options
	if attempts := t.settings.number("max-delivery-attempts", defaultDeliveryAttempts); attempts > 0 {
		options.SetCount("max_deliveries", min(attempts, math.MaxInt32))
	}
	longest := t.settings.number("max-expiry-delay", -1)
	if ms := t.settings.number("expiry-delay", -1); ms > 0 {
		options.SetMillis("ttl", ms)
	} else if longest > 0 {
		options.SetMillis("ttl", longest)
	}
	exclusive := t.flag("exclusive", "default-exclusive-queue")
	consumers := t.number("max-consumers")
	if exclusive || consumers == 1 {
		options["single_consumer"] = "TRUE"
	} else if consumers >= 0 {
		t.node.Notef("there is no counterpart for max-consumers = %d", consumers)
	}
	t.setRetries()
	t.setLimits()
	t.setKeys()
}

// flag reads a queue's field, or else the setting that is its default.
func (t *translator) flag(own, setting string) bool {
	inherited := t.settings.flag(setting)
	if _, given := t.own[own]; given {
		return t.own.flag(own)
	}
	return inherited
}

func (t *translator) number(name string) int64 {
	return t.own.number(name, t.settings.number("default-"+name, -1))
}

func (t *translator) setRetries() {
	const ceilingFactor = 10 // Artemis's default
	delay := min(t.settings.number("redelivery-delay", 0), topology.MaxMillis)
	ceiling := t.settings.number("max-redelivery-delay", ceilingFactor*delay)
	multiplier, err := strconv.ParseFloat(t.settings["redelivery-delay-multiplier"], 64)
	if err == nil {
		t.settings.take("redelivery-delay-multiplier")
	} else {
		multiplier = 1
	}
	delay = min(delay, ceiling)
	if delay <= 0 {
		return
	}
	t.node.Options.SetMillis("retry_delay", delay)
	if multiplier > 1 {
		t.node.Options.SetMillis("retry_delay_max", ceiling)
	}
	if multiplier != 1 && multiplier != 2 {
		t.node.Notef("there is no counterpart for redelivery-delay-multiplier = %g; a wait here stays the same, or doubles up to retry_delay_max", multiplier)
	}
}

func (t *translator) setLimits() {
	messages, bytes := t.settings.number("max-size-messages", -1), t.settings.number("max-size-bytes", -1)
	policy := cmp.Or(t.settings.take("address-full-policy"), "PAGE")
	if ring := t.number("ring-size"); ring > 0 {
		t.node.Options.SetCount("max_messages", ring)
		t.node.Options["when_full"] = "'drop_oldest'"
		t.node.Notef("it was a ring, and what it drops here becomes a dead letter; to discard that, SET dead_letter = '';")
		return
	}
	if policy == "PAGE" || messages <= 0 && bytes <= 0 { // bodies are on disk anyway
		return
	}
	if messages > 0 {
		t.node.Options.SetCount("max_messages", messages)
	}
	if bytes > 0 {
		t.node.Options.SetCount("max_bytes", bytes)
	}
	if policy != "FAIL" {
		t.node.Notef("there is no counterpart for address-full-policy = %s, so a full queue rejects the send", source.Quote(policy))
	}
}

// setKeys also turns on what Artemis does for every queue: message groups and duplicate detection.
func (t *translator) setKeys() {
	options := t.node.Options
	if t.number("group-buckets") != 0 {
		options["group_by"], options["group_affinity"] = "@group_id", "TRUE"
	}
	if t.settings.number("id-cache-size", -1) != 0 {
		options["dedup_by"] = "@props._AMQ_DUPL_ID"
	}
	olderSpelling := t.settings.flag("last-value-queue")
	lastValue := t.flag("last-value", "default-last-value-queue") || olderSpelling
	key := cmp.Or(t.own.take("last-value-key"), t.settings.take("default-last-value-key"))
	if !lastValue && key == "" {
		return
	}
	property := topology.Property(cmp.Or(key, "_AMQ_LVQ_NAME"))
	if test, err := topology.Canonical(property + " IS NULL"); err != nil {
		t.node.Notef("the last-value-key %s is left out: %v", source.Quote(key), err)
	} else {
		options["last_value_by"] = strings.TrimSuffix(test, " IS NULL")
	}
}
