// Package nodename has the rules for the names of queues, topics and views, which the
// broker shares with the commands that write definitions.
package nodename

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jpmq/jpmq/typesys/source"
)

// DeadSuffix makes the default name of a dead-letter queue. Only a queue's name may end in it.
const DeadSuffix = ".dead"

const maxNameBytes = 255

// addressPrefixes are stripped from an address, so no link could reach a node
// whose name starts with one.
var addressPrefixes = []string{"/queues/", "/topics/", "queue://", "topic://"}

// Check returns an error if name cannot be that of a queue, topic or view.
func Check(name string) error {
	switch {
	case name == "":
		return errors.New("a name cannot be empty")
	case len(name) > maxNameBytes:
		return fmt.Errorf("the name %s has %d bytes; a name may have at most %d", source.Quote(name), len(name), maxNameBytes)
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %s is not valid UTF-8", source.Quote(name))
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("the name %s holds a control character", source.Quote(name))
	case name[0] == '$':
		return fmt.Errorf("the name %s starts with $, which is kept for the broker's own addresses", source.Quote(name))
	case name == "/": // an HTTP router takes it for the end of a path, however it is encoded
		return errors.New("a name cannot be just a slash")
	case strings.Contains(name, "?"):
		return fmt.Errorf("the name %s holds a ?, which starts the options of an address", source.Quote(name))
	}
	for _, prefix := range addressPrefixes {
		if strings.HasPrefix(name, prefix) {
			return fmt.Errorf("the name %s starts with %s, which belongs to an address and not to a name", source.Quote(name), prefix)
		}
	}
	return nil
}

// ForExchange returns the name of the topic that stands in for an exchange which cannot have its
// own: RabbitMQ lets an exchange and a queue share one. It is the exchange's address.
func ForExchange(exchange string) string {
	name := "/exchanges/" + url.PathEscape(exchange)
	if stem, ok := strings.CutSuffix(name, DeadSuffix); ok {
		return stem + "%2Edead"
	}
	return name
}

// Qualified returns Artemis's full name for a queue of an address. It is the name of a queue
// that cannot have its own, since its topic has that.
func Qualified(topic, queue string) string { return topic + "::" + queue }
