package server

import (
	"errors"
	"strings"

	"github.com/jpmq/jpmq/amqp"
	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/typesys/source"
)

var (
	errNotReading  = errors.New("the client has stopped reading")
	errSendDropped = errors.New("one of its sends was under way when its link ended")
	errLateOutcome = errors.New("one of its outcomes came after the delivery's link had ended, when the message had gone back to its queue")
)

var conditions = map[fault.Code]amqp.Condition{
	fault.Invalid:      amqp.InvalidField,
	fault.NotFound:     amqp.NotFound,
	fault.Undecodable:  amqp.DecodeError,
	fault.Exhausted:    amqp.ResourceLimitExceeded,
	fault.Precondition: amqp.PreconditionFailed,
	fault.Locked:       amqp.ResourceLocked,
	fault.Deleted:      amqp.ResourceDeleted,
	fault.Unauthorized: amqp.UnauthorizedAccess,
	fault.RolledBack:   amqp.TransactionRollback,
	fault.Internal:     amqp.InternalError,
}

// wireError puts an error in the form that this client can be sent. If it is the loss of
// leadership, the connection is closed first: a client fails over only after that, and would
// take the refusal of a link or a send for final.
func (c *conn) wireError(err error) *amqp.Error {
	if errors.Is(err, journal.ErrNotLeader) {
		reason := storeStopped(err)
		c.engine.Close(reason)
		return reason
	}
	switch err := err.(type) { //nolint:errorlint // a wrapper's own text and code must not be lost
	case nil:
		return nil
	case *amqp.Error:
		return err
	case *source.Error:
		return &amqp.Error{Condition: amqp.InvalidField, Description: err.Clip(c.engine.DescriptionRoom(amqp.InvalidField))}
	default:
		reason := &amqp.Error{Condition: conditions[fault.CodeOf(err)], Description: err.Error()}
		if fault.IsNoRoom(err) {
			reason.Info = codec.Map{{Key: codec.Symbol("jpmq:no-room"), Value: true}}
		}
		return reason
	}
}

func storeStopped(cause error) *amqp.Error {
	if errors.Is(cause, journal.ErrNotLeader) {
		return amqp.Errorf(amqp.ConnectionForced, "%v; what was not acknowledged is in doubt; connect again", cause)
	}
	return amqp.Errorf(amqp.InternalError, "the broker's store has stopped, and what was not acknowledged is in doubt: %v", cause)
}

func quote(text string) string { return source.Quote(text) }

// clip shortens a client's text for a log field, which the logger escapes.
func clip(text string) string {
	const most = 500
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
