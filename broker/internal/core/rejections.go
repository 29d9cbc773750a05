package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
)

const (
	keptRejections = 200
	largestKept    = 32 << 10 // refused message
)

var errNotKept = fmt.Errorf("a refused message is kept only up to %d bytes", largestKept)

// A Rejection is a send that a queue or topic refused.
type Rejection struct {
	Time   time.Time
	Node   string
	Sender *access.Client
	Reason string
	Size   int

	Message []byte // as it was sent
	Omitted error  // why Message is nil

	unconcealed error // if set, Reason depends on who reads it
}

// A rejectionLog is the latest rejections, oldest first.
type rejectionLog []Rejection

// noteRejection counts and remembers a send whose Err is final.
func (c *Core) noteRejection(s *Send) {
	if s.producer == nil {
		return
	}
	n, raw := s.producer.node, s.request.Raw
	n.meter.add(Refusal, c.now)
	sender := *s.producer.conn.client // the original would keep its whole connection in memory
	r := Rejection{Time: time.UnixMilli(c.now), Node: n.name, Sender: &sender, Reason: s.Err.Error(), Size: len(raw), Message: raw, unconcealed: s.unconcealed}
	if r.Size > largestKept {
		r.Message, r.Omitted = nil, errNotKept
	}
	c.rejections = append(c.rejections, r)
	if len(c.rejections) > keptRejections {
		c.rejections[0], c.rejections = Rejection{}, c.rejections[1:]
	}
}

// Rejections returns the latest refused sends to the nodes that by may receive from,
// newest first.
func (c *Core) Rejections(by *access.Client) []Rejection {
	c.lock()
	all, rs := slices.Clone(c.rejections), c.rules
	c.unlock()
	slices.Reverse(all)
	all = slices.DeleteFunc(all, func(r Rejection) bool { return !by.MayInspect(r.Node) })
	for i, r := range all {
		if r.unconcealed != nil {
			all[i].Reason = rs.Conceal(by, r.unconcealed).Error()
		}
	}
	return all
}
