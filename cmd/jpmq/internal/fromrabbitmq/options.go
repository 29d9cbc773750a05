package fromrabbitmq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/topology"
	"github.com/jpmq/jpmq/typesys/source"
)

// queueSettings are what is carried over from a policy, or from an argument with x- before its name.
var queueSettings = []string{
	"message-ttl", "max-length", "max-length-bytes", "overflow", "delivery-limit", "consumer-timeout",
	"dead-letter-exchange", "dead-letter-routing-key",
}

var otherArguments = []string{"x-queue-type", "x-max-priority", "x-single-active-consumer"}

// quorumDeliveryLimit is the default since RabbitMQ 4.0.
const quorumDeliveryLimit = 20

// settings are those of one queue, from its three sources.
type settings struct {
	node                        *topology.Node
	arguments, policy, operator table
}

// limit returns the lowest value that is given. A negative one means no limit.
func (s *settings) limit(name string) (least int64, given bool) {
	least = math.MaxInt64
	for _, v := range []value{s.arguments["x-"+name], s.policy[name], s.operator[name]} {
		n, isNumber := v.integer()
		switch {
		case v == "":
		case !isNumber:
			s.node.Notef("%s = %s is left out, since it is not a whole number", name, v)
		case n >= 0:
			least, given = min(least, n), true
		default:
			given = true
		}
	}
	return least, given
}

// positive returns a limit that an option can have.
func (s *settings) positive(name string) (int64, bool) {
	n, _ := s.limit(name)
	if n == 0 {
		s.node.Notef("%s = 0 is left out, since a limit here is above zero", name)
	}
	return n, n > 0 && n < math.MaxInt64
}

// text returns the first of some values that is given.
func (s *settings) text(name string, values ...value) (string, bool) {
	v := cmp.Or(values...)
	text, ok := v.text()
	if !ok && v != "" {
		s.node.Notef("%s = %s is left out, since it is not a string", name, v)
	}
	return text, ok
}

func (s *settings) argumentFirst(name string) (string, bool) {
	return s.text(name, s.arguments["x-"+name], s.policy[name])
}

func (im *importer) setOptions(n *topology.Node, q queue) {
	kind := im.typeOf(q)
	s := &settings{n, q.Arguments, definitionFor(im.policies, kind, q.Name), definitionFor(im.operatorPolicies, kind, q.Name)}
	for _, key := range q.Arguments.keys() {
		name, prefixed := strings.CutPrefix(key, "x-")
		if carried := prefixed && slices.Contains(queueSettings, name) || slices.Contains(otherArguments, key); !carried {
			n.Notef("%s = %s has no counterpart", key, q.Arguments[key])
		}
	}
	switch kind {
	case "classic":
		if q.Arguments["x-max-priority"] == "" && n.Kind == topology.Queue {
			n.Options["header_priority"] = "FALSE"
		}
	case "quorum":
		s.setDeliveryLimit(im.majorVersion())
	case "stream":
		n.Notef("it was a stream, and here it is a queue without its limits: each message waits for one consumer and is then gone")
		return
	default:
		n.Notef("its type %s has no counterpart", source.Quote(kind))
	}
	if q.Arguments["x-single-active-consumer"].isTrue() {
		n.Options["single_consumer"] = "TRUE"
	}
	if ms, ok := s.positive("consumer-timeout"); ok {
		n.Options.SetMillis("ack_timeout", ms)
	}
	if ms, ok := s.positive("message-ttl"); ok {
		n.Options.SetMillis("ttl", ms)
	}
	s.setLength(kind, len(im.keysOf[q.Name]) > 0)
	im.setDeadLetter(s, q.Name)
}

// setDeliveryLimit turns a limit on returns into one on deliveries.
func (s *settings) setDeliveryLimit(majorVersion int) {
	returns, given := s.limit("delivery-limit")
	if !given && majorVersion >= 4 {
		returns = quorumDeliveryLimit
	}
	if returns < math.MaxInt32 {
		s.node.Options.SetCount("max_deliveries", returns+1)
	}
}

func (s *settings) setLength(kind string, bound bool) {
	messages, hasMessages := s.positive("max-length")
	if hasMessages {
		s.node.Options.SetCount("max_messages", messages)
	}
	bytes, hasBytes := s.positive("max-length-bytes")
	if hasBytes {
		s.node.Options.SetCount("max_bytes", bytes)
	}
	if !hasMessages && !hasBytes {
		return
	}
	argument, policy := s.arguments["x-overflow"], cmp.Or(s.operator["overflow"], s.policy["overflow"])
	overflow, _ := s.text("overflow", argument, policy)
	if kind == "quorum" {
		overflow, _ = s.text("overflow", policy, argument)
	}
	switch overflow {
	case "", "drop-head":
		s.node.Options["when_full"] = "'drop_oldest'"
		return
	case "reject-publish":
	default:
		s.node.Notef("overflow = %s has no counterpart, so a full queue just rejects", source.Quote(overflow))
	}
	if bound {
		s.node.Notef("while it is full, a publish that it matches is rejected for the other queues too")
	}
}

func (im *importer) setDeadLetter(s *settings, queue string) {
	n := s.node
	exchange, given := s.argumentFirst("dead-letter-exchange")
	if !given {
		// Discarding is the purpose of these. What consumers reject is otherwise kept, to be safe.
		if n.Options["ttl"] != "" || n.Options["when_full"] != "" {
			n.Options.SetDeadLetter("")
		}
		return
	}
	// Without a key of its own, a dead letter keeps the one that it came with.
	keys := im.keysOf[queue]
	if key, given := s.argumentFirst("dead-letter-routing-key"); given {
		keys = []string{key}
	} else if len(keys) == 0 {
		keys = []string{queue}
	}
	target, err := im.deadLetterQueue(exchange, keys)
	if err != nil {
		n.Notef("dead letters go to the usual queue, whose name ends in .dead, and not through the exchange %s: %v", source.Quote(exchange), err)
		return
	}
	n.Options.SetDeadLetter(target.Name)
}

// deadLetterQueue returns the one queue that an exchange routes some keys to.
func (im *importer) deadLetterQueue(exchange string, keys []string) (*topology.Node, error) {
	r := im.routers[exchange]
	if r == nil && exchange != "" {
		return nil, errors.New("it is not imported")
	}
	reached := map[*topology.Node]bool{}
	for _, key := range keys {
		if r == nil {
			reached[im.queues[key]] = true
		} else if !r.reach(key, reached, map[*router]bool{}) {
			return nil, errors.New("where it sends them depends on their headers")
		}
	}
	delete(reached, nil)
	queues := slices.Collect(maps.Keys(reached))
	switch len(queues) {
	case 0:
		return nil, errors.New("it has no queue for their key")
	case 1:
		return queues[0], nil
	}
	return nil, fmt.Errorf("it leads to %d queues", len(queues))
}
