//go:build linux

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"encoding/xml"
	"errors"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jpmq/jpmq/interop/internal/peers"
)

var (
	//go:embed topologies/rabbitmq.json
	rabbitDefinitions string
	//go:embed topologies/artemis.xml
	artemisSections string
)

var rabbitTopology = topology{
	importer: "rabbitmq",
	expiring: []string{"/queues/offers", "/queues/short.quotes"},
	create: func(ctx context.Context, s *server) (func() (string, error), error) {
		node, err := peers.CreateRabbitMQFrom(ctx, s.Site, rabbitDefinitions)
		s.launch, s.helper = node.Launch, node.EPMD
		file := filepath.Join(s.Dir, "export.json")
		return func() (string, error) { return file, node.Export(ctx, file) }, err
	},
	queues: func(file []byte) (addresses []string, err error) {
		var export struct{ Queues []struct{ Name string } }
		err = json.Unmarshal(file, &export)
		for _, q := range export.Queues {
			addresses = append(addresses, "/queues/"+url.PathEscape(q.Name))
		}
		return addresses, err
	},
	next: func(random *rand.Rand) publication {
		p := publication{properties: someProperties(random), priority: 4, relayed: random.IntN(4) == 0}
		exchange := pick(random, "orders", "orders", "orders", "jobs", "broadcast", "match", "amq.topic", "celery", "a/b c", "sieve.dead", "")
		if exchange == "" {
			p.address = "/queues/" + url.PathEscape(pick(random, "audit", "eu/café orders", "celery", "offers"))
			return p
		}
		p.address = "/exchanges/" + url.PathEscape(exchange)
		words := make([]string, random.IntN(4))
		for i := range words {
			words[i] = pick(random, [][]string{{"eu", "us", "print"}, {"created", "paid", ""}, {"created", "é/?"}}[i]...)
		}
		if key := strings.Join(words, "."); key != "" {
			p.address += "/" + url.PathEscape(key)
			p.subject = pick(random, "", "eu.created") // which the key overrules
		}
		return p
	},
}

var artemisTopology = topology{
	importer: "artemis",
	expiring: []string{"offers::offers"},
	create: func(ctx context.Context, s *server) (_ func() (string, error), err error) {
		var file string
		if s.launch, file, err = peers.CreateArtemis(ctx, s.Site, "1G", "--no-autotune"); err != nil {
			return nil, err
		}
		return func() (string, error) { return file, nil }, replaceTopology(file)
	},
	queues: func(file []byte) (addresses []string, err error) {
		type queue struct {
			Name string `xml:"name,attr"`
		}
		var configuration struct {
			Addresses []struct {
				Name      string  `xml:"name,attr"`
				Anycast   []queue `xml:"anycast>queue"`
				Multicast []queue `xml:"multicast>queue"`
			} `xml:"core>addresses>address"`
		}
		err = xml.Unmarshal(file, &configuration)
		for _, a := range configuration.Addresses {
			for _, q := range append(a.Anycast, a.Multicast...) {
				addresses = append(addresses, a.Name+"::"+q.Name)
			}
		}
		return addresses, err
	},
	next: func(random *rand.Rand) publication {
		p := publication{
			properties: someProperties(random), subject: pick(random, "", "Order", "Refund"), priority: uint8(random.IntN(10)),
			address: pick(random, "orders", "orders", "news.eu.sport", "news.eu.tech", "news.us.sport", "news.us.local"), capability: "topic",
		}
		if random.IntN(2) == 0 {
			p.address, p.capability = pick(random, "jobs", "payments", "payments", "shipping", "prices", "offers", "once"), "queue"
		}
		if p.address == "once" {
			p.properties["_AMQ_DUPL_ID"] = string(rune('A' + random.IntN(50)))
		}
		return p
	},
}

// replaceTopology puts ours in the place of the address settings and addresses that a new instance has.
func replaceTopology(file string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(text), "<address-settings>")
	_, after, found := strings.Cut(rest, "</addresses>")
	if !found {
		return errors.New("broker.xml has no address settings before its addresses")
	}
	return os.WriteFile(file, []byte(before+artemisSections+after), 0o644)
}
