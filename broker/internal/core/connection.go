package core

import (
	"crypto/rand"

	"golang.org/x/sync/semaphore"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/record"
)

// sendWindow bounds the weight of one connection's sends between the core and the disk.
// That is the most that it can put in front of another's send.
const sendWindow = 4 * sliceLength

// A Connection is one client's way to send and to consume. Its sends and commits take
// effect in the order of the calls. It needs no closing.
type Connection struct {
	core   *Core
	client *access.Client
	window *semaphore.Weighted

	isolated *Delivery // see Consumer.CanIsolate
}

// Connect returns a connection for a client.
func (c *Core) Connect(client *access.Client) *Connection {
	return &Connection{core: c, client: client, window: semaphore.NewWeighted(sendWindow)}
}

// CreateTemporary makes an untyped node in memory and returns its name. Anyone
// may send to it, and only this connection may receive.
func (conn *Connection) CreateTemporary(kind Kind) string {
	c := conn.core
	def := defs.Plain(access.TemporaryPrefix+rand.Text(), kind == TopicKind)
	c.lock()
	defer c.unlock()
	c.directory.addNode(c.journal.NextID(), record.Temporary, def).owner = conn
	return def.Name
}

// DeleteTemporary discards a temporary node of this connection, and detaches its links.
func (conn *Connection) DeleteTemporary(name string) {
	c := conn.core
	c.lock()
	defer c.unlock()
	if n := c.directory.nodes[name]; n != nil && n.owner == conn {
		n.delete(fault.Errorf(fault.Deleted, "temporary %s was deleted", n))
	}
}
