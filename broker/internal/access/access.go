// Package access says who asks, and what they may do and learn. Rights can change at
// any time, so they are checked on every use.
package access

import (
	"strings"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/internal/audit"
	"github.com/jpmq/jpmq/typesys/source"
)

// TemporaryPrefix starts the name of every temporary queue and topic.
const TemporaryPrefix = "$tmp/"

// IsTemporary reports whether a name is that of a temporary queue or topic.
func IsTemporary(name string) bool { return strings.HasPrefix(name, TemporaryPrefix) }

// Rights say what a user may do.
type Rights interface {
	Name() string
	Identity() string
	Limits() auth.Limits
	May(right auth.Right, name string) bool
	MaySome(right auth.Right) bool
}

// A Client is one connection or request. Its address is its identity.
type Client struct {
	ID        uint64 // 0 unless it is an AMQP connection
	Remote    string // HOST:PORT
	Container string
	Rights    Rights // nil allows everything
}

// User returns the name under which the client logged in.
func (c *Client) User() string {
	if c.Rights == nil {
		return auth.Anonymous
	}
	return c.Rights.Name()
}

// Identity is equal for two clients if they are the same user. It is not for showing.
func (c *Client) Identity() string {
	if c.Rights == nil {
		return auth.Anonymous
	}
	return c.Rights.Identity()
}

// Limits returns those of the client's user.
func (c *Client) Limits() auth.Limits {
	if c.Rights == nil {
		return auth.Limits{}
	}
	return c.Rights.Limits()
}

// Audit returns the logger for a change that the client made.
func (c *Client) Audit(log *zap.Logger) *zap.Logger {
	return audit.Log(log).With(audit.By(c.User(), c.Remote)...)
}

// May reports whether the client has a right.
func (c *Client) May(right auth.Right, name string) bool {
	return c.Rights == nil || c.Rights.May(right, name)
}

// Check returns the refusal of a right that the client lacks.
func (c *Client) Check(right auth.Right, name string) error {
	if c.May(right, name) {
		return nil
	}
	return fault.Errorf(fault.Unauthorized, "user %s lacks the %s right on %s", source.Quote(c.User()), right, source.Quote(name))
}

// CheckUse is Check for a send or a receive. Temporary nodes need no rights:
// their names cannot be guessed, and only their owner can receive from them.
func (c *Client) CheckUse(right auth.Right, name string) error {
	if IsTemporary(name) {
		return nil
	}
	return c.Check(right, name)
}

// CheckInspect is Check for looking into a node from outside. Temporary nodes are
// guarded only by their names, so seeing one takes rights that cover it.
func (c *Client) CheckInspect(name string) error {
	if err := c.Check(auth.Receive, name); err != nil || !IsTemporary(name) {
		return err
	}
	return c.Check(auth.Send, name)
}

// MayInspect reports whether CheckInspect passes.
func (c *Client) MayInspect(name string) bool {
	return c.May(auth.Receive, name) && (!IsTemporary(name) || c.May(auth.Send, name))
}

// Sees reports whether the client may learn that a node exists, and its counts.
func (c *Client) Sees(name string) bool {
	if c.MayInspect(name) {
		return true
	}
	return !IsTemporary(name) && (c.May(auth.Send, name) || c.May(auth.Define, name))
}

// AsAuthor returns the client's rights as definitions need them.
func (c *Client) AsAuthor() defs.Access { return defs.Access{Check: c.Check, Sees: c.Sees} }
