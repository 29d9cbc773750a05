package shovel

import (
	"errors"
	"regexp"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/cmd/jpmq/internal/failover"
)

// An Endpoint is an address at a broker.
type Endpoint struct {
	Broker  client.Config
	Address string
}

var (
	strayHost  = regexp.MustCompile(`@[\w.:\[\]-]*/`)
	expression = regexp.MustCompile(`[?&](sp|of)=`)
)

// HoldsLogin reports whether an address holds the rest of a URL, as when a password has a
// slash or the scheme was left out. Such an address must be neither shown nor sent.
func HoldsLogin(address string) bool {
	// In an expression, @priority/2 is a division.
	return strayHost.MatchString(expression.Split(address, 2)[0])
}

var errMalformed = errors.New("must be SCHEME://[USER[:PASSWORD]@]HOST[:PORT]/ADDRESS")

// Split reads URL/ADDRESS, or lists of them for the nodes of a cluster. The last must have
// the address, and the others may repeat it. The address is not decoded, so it may hold
// a JPMQ expression or RabbitMQ's percent-encoding. An error repeats no part of a list.
func Split(lists ...string) (urls []string, address string, err error) {
	for _, list := range lists {
		for _, item := range splitItems(list) {
			scheme, rest, found := strings.Cut(item, "://")
			hosts, own, _ := strings.Cut(rest, "/")
			switch {
			case !found || strings.Contains(scheme, "/"):
				return nil, "", errMalformed
			case HoldsLogin(own):
				return nil, "", errors.New("a slash in a password must be written %2F")
			case address != "" && own != address:
				return nil, "", errors.New("several URLs are the nodes of one cluster, and must have the same address")
			}
			urls, address = append(urls, failover.Split(scheme+"://"+hosts)...), own
		}
	}
	if strings.TrimSpace(address) == "" {
		return nil, "", errMalformed
	}
	return urls, address, nil
}

// splitItems parts a list before each URL that is not within the quotes of an expression.
func splitItems(list string) (items []string) {
	start := 0
	for _, at := range failover.NextURL.FindAllStringSubmatchIndex(list, -1) {
		comma, scheme := at[0], at[2]
		item := list[start:comma]
		if parts := expression.Split(item, 2); len(parts) == 1 || strings.Count(parts[1], "'")%2 == 0 {
			items, start = append(items, item), scheme
		}
	}
	return append(items, list[start:])
}

// String leaves out the credentials.
func (e Endpoint) String() string {
	brokers, _ := e.Broker.Brokers() // an invalid one is refused when it is dialled
	return strings.Join(brokers, ",") + "/" + e.Address
}
