// Package failover reads a list of a cluster's nodes, and finds one that serves.
package failover

import (
	"regexp"
	"strings"
)

// NextURL matches the comma before a URL of a list. It cannot occur in a login, where a
// slash must be percent-encoded.
var NextURL = regexp.MustCompile(`(?i),\s*(amqps?|wss?|https?)://`)

// Split returns the addresses in some lists. A comma parts two whole URLs, or two hosts that
// share all else, as in amqps://ann@a,b. A comma in a login or a path belongs to that.
func Split(lists ...string) (addresses []string) {
	for _, list := range lists {
		for _, url := range splitURLs(list) {
			addresses = append(addresses, splitHosts(url)...)
		}
	}
	return addresses
}

func splitURLs(list string) (urls []string) {
	for {
		at := NextURL.FindStringSubmatchIndex(list)
		if at == nil {
			return append(urls, list)
		}
		comma, scheme := at[0], at[2]
		urls, list = append(urls, list[:comma]), list[scheme:]
	}
}

func splitHosts(url string) (addresses []string) {
	var scheme, path string
	if before, after, found := strings.Cut(url, "://"); found {
		scheme, url = before+"://", after
	}
	if end := strings.IndexAny(url, "/?#"); end >= 0 {
		url, path = url[:end], url[end:]
	}
	// ann@a:1,ann@b:2 is two hosts, and not the user ann@a with the password 1,ann.
	if login, _, found := strings.Cut(url, "@"); found {
		url = strings.NewReplacer(","+login+"@", ",", ", "+login+"@", ",").Replace(url)
	}
	hostsAt := strings.LastIndex(url, "@") + 1
	for host := range strings.SplitSeq(url[hostsAt:], ",") {
		addresses = append(addresses, scheme+url[:hostsAt]+strings.TrimSpace(host)+path)
	}
	return addresses
}
