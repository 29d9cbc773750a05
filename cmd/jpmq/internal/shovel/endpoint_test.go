package shovel

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jpmq/jpmq/amqp"
)

func TestSplit(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://h/q":                           "amqp://h q",
		"amqps://u:p%2F@h:1//queues/a%2Fb":     "amqps://u:p%2F@h:1 /queues/a%2Fb",
		"amqp://[::1]/queue://q":               "amqp://[::1] queue://q",
		"amqp://h/q?type=T&of=@priority/2":     "amqp://h q?type=T&of=@priority/2",
		"ws://h/q?sp=@group_id = '#/%' & of=a": "ws://h q?sp=@group_id = '#/%' & of=a",

		"amqp://u:p,w@a,b/q,r":                     "amqp://u:p,w@a amqp://u:p,w@b q,r",
		"amqp://a,amqps://u:p@b/q":                 "amqp://a amqps://u:p@b q",
		"amqp://a/q?sp=s='x', amqp://b/q?sp=s='x'": "amqp://a amqp://b q?sp=s='x'",
		"amqp://a/q?sp=s IN ('x', 'y,amqp://b/q')": "amqp://a q?sp=s IN ('x', 'y,amqp://b/q')",
	} {
		if urls, address, err := Split(text); strings.Join(urls, " ")+" "+address != want {
			t.Errorf("%s: %s, %s, %v", text, urls, address, err)
		}
	}
	for _, text := range []string{"", "q", "amqp://a/q,amqp://u:secret@b/r", "amqp://a/q,amqp://u:secret@b", "amqp://a/q,u:secret@b/q", "u:secret@h/q", "u:secret@h/queue://q", "amqp://u:secret@h", "amqp://u:secret@h/ ", "amqp://u:12/secret@h:1/q", "amqp://u:12/?secret@h/q?sp=a"} {
		if _, _, err := Split(text); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTermini(t *testing.T) {
	for _, c := range []struct {
		dialect
		address, want string
	}{
		{rabbitMQ, "queues/q", "/queues/q []"},
		{rabbitMQ, "/queues/a%2Fb", "/queues/a%2Fb []"},
		{rabbitMQ, "exchanges/x/key", "/exchanges/x/key []"},
		{rabbitMQ, "a/b c", "/queues/a%2Fb%20c []"},
		{artemis, "queues/q", "queues/q [queue]"},
		{artemis, "topic://t", "t [topic]"},
		{jpmq, "topic://t", "topic://t []"},
		{"other", "queues/q", "queues/q []"},
	} {
		if address, capabilities := c.terminus(c.address); fmt.Sprint(address, " ", capabilities) != c.want {
			t.Errorf("%s, %s: %s %v", c.dialect, c.address, address, capabilities)
		}
	}
}

func TestTopicsOfArtemis(t *testing.T) {
	for address, want := range map[string]bool{"topic://t": true, "topic://t::durable": false, "t::durable": false, "q": false} {
		if got := artemis.describe(address, &amqp.Attach{}).topic; got != want {
			t.Errorf("%s: %v", address, got)
		}
	}
}
