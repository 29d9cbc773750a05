package admin

import (
	"cmp"

	"github.com/jpmq/jpmq/amqp/message"
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/fault"
)

// Send stores one message in a node that exists, and returns when it is on disk. The
// result says whether it was a repeat, or had no subscriber.
func Send(c *core.Core, by *access.Client, to core.Address, raw []byte) (*core.Send, error) {
	var m message.Message
	if err := m.Parse(raw); err != nil {
		return nil, fault.Wrap(fault.Undecodable, err)
	}
	conn := c.Connect(by)
	p, err := conn.OpenExisting(to)
	if err != nil {
		conn.NoteRefusal(to.Name, raw, err)
		return nil, err
	}
	defer p.Close()
	s, done := p.Prepare(raw, &m), make(chan error, 1)
	conn.Publish([]*core.Send{s}, func(err error) { done <- err })
	err = <-done
	return s, cmp.Or(s.Err, err)
}
