package server

import (
	"slices"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/core"
)

// capDescribeNode asks for facts about a link's node, in the properties of our attach.
const capDescribeNode codec.Symbol = "jpmq:describe-node"

// describeNode adds those facts to the reply, if the client desires them. The node goes by
// a number, since a user with a right to a view may have none to its queue's name.
func describeNode(remote, reply *amqp.Attach, node func() core.NodeInfo) {
	if !slices.Contains(remote.DesiredCapabilities, capDescribeNode) {
		return
	}
	info := node()
	reply.OfferedCapabilities = append(reply.OfferedCapabilities, capDescribeNode)
	reply.Properties = append(reply.Properties,
		codec.Pair{Key: codec.Symbol("jpmq:node-id"), Value: info.ID},
		codec.Pair{Key: codec.Symbol("jpmq:topic"), Value: info.Topic},
		codec.Pair{Key: codec.Symbol("jpmq:subscribed"), Value: info.Subscribed},
		codec.Pair{Key: codec.Symbol("jpmq:time"), Value: info.At},
	)
}
