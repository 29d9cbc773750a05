package server

import (
	"net/url"
	"strconv"

	"github.com/jpmq/jpmq/amqp/codec"
)

// roomForFailoverList is the frame size below which a client goes without the list.
const roomForFailoverList = 8 << 10

// failoverList is the open frame's failover-server-list, as Qpid's clients read it.
func failoverList(servers []*url.URL) codec.Pair {
	var list []any
	for _, u := range servers {
		port, _ := strconv.ParseInt(u.Port(), 10, 32) // an advertised URL has one
		server := codec.Map{
			{Key: codec.Symbol("network-host"), Value: u.Hostname()},
			{Key: codec.Symbol("port"), Value: int32(port)},
			{Key: codec.Symbol("hostname"), Value: u.Hostname()},
			{Key: codec.Symbol("scheme"), Value: u.Scheme},
		}
		list = append(list, server)
	}
	return codec.Pair{Key: codec.Symbol("failover-server-list"), Value: list}
}
