package client

import (
	"errors"
	"fmt"
	"strings"

	"github.com/Azure/go-amqp"
)

// The kinds of error, for [errors.Is].
var (
	// ErrInvalid is a body that breaks its type, or a mistake in an address, SP, OF or parameter.
	ErrInvalid = errors.New("jpmq: invalid")
	// ErrNotFound is a queue or type that does not exist, or no longer does.
	ErrNotFound = errors.New("jpmq: not found")
	// ErrUnauthorized is a failed login or a missing right.
	ErrUnauthorized = errors.New("jpmq: unauthorized")
	// ErrLimit is a full queue or disk, a message that is too large, or another of the broker's limits.
	ErrLimit = errors.New("jpmq: over a limit")
	// ErrDecode is a message that does not fit the value that it was to be read into.
	ErrDecode = errors.New("jpmq: cannot decode the message")
	// ErrRolledBack means that a transaction has had no effect, and can be run again.
	ErrRolledBack = errors.New("jpmq: the transaction was rolled back")
	// ErrInDoubt means that no answer came, so the broker may or may not have done what was asked.
	ErrInDoubt = errors.New("jpmq: the outcome is unknown")
	// ErrUnavailable means that no URL gave a connection, so nothing was done.
	ErrUnavailable = errors.New("jpmq: cannot connect")
	// ErrClosed is a call on a closed client, a settled delivery or a transaction that has ended.
	ErrClosed = errors.New("jpmq: closed")
)

// An Error is a refusal by the broker. It matches the kind of error that its condition stands for.
type Error struct {
	Condition   amqp.ErrCond
	Description string
	// NoRoom says that a queue or the store is full, so the same call may work later.
	// The error then matches [ErrLimit] too.
	NoRoom bool
}

func (e *Error) Error() string { return "jpmq: " + e.Description }

var kinds = map[amqp.ErrCond]error{
	amqp.ErrCondInvalidField:          ErrInvalid,
	amqp.ErrCondDecodeError:           ErrInvalid,
	amqp.ErrCondPreconditionFailed:    ErrInvalid,
	amqp.ErrCondNotFound:              ErrNotFound,
	amqp.ErrCondResourceDeleted:       ErrNotFound,
	amqp.ErrCondUnauthorizedAccess:    ErrUnauthorized,
	amqp.ErrCondResourceLimitExceeded: ErrLimit,
	amqp.ErrCondMessageSizeExceeded:   ErrLimit,
	"amqp:transaction:rollback":       ErrRolledBack,
	"amqp:transaction:timeout":        ErrRolledBack,
}

// Is implements [errors.Is].
func (e *Error) Is(kind error) bool {
	return kinds[e.Condition] == kind || e.NoRoom && kind == ErrLimit
}

// explain returns the broker's reason for an error, if it gave one.
func explain(err error) error {
	if reason, ok := errors.AsType[*amqp.Error](err); ok {
		return &Error{reason.Condition, reason.Description, reason.Info["jpmq:no-room"] == true}
	}
	return err
}

// A doubtError is ErrInDoubt and its cause.
type doubtError struct{ cause error }

func (e doubtError) Error() string   { return ErrInDoubt.Error() + ": " + withoutKind(e.cause).Error() }
func (e doubtError) Unwrap() []error { return []error{ErrInDoubt, withoutKind(e.cause)} }

// withoutKind keeps only the text of the broker's reason for ending a connection or a link,
// which says nothing about the call that was under way.
func withoutKind(cause error) error {
	if reason, ok := errors.AsType[*amqp.Error](cause); ok {
		return errors.New(reason.Description)
	}
	return cause
}

// explainDial is explain for a failed dial. go-amqp gives a SASL outcome only as text.
func explainDial(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed with code 0x1"):
		return fmt.Errorf("%w: the user name or password is wrong, or the token is expired or not for this broker", ErrUnauthorized)
	case strings.Contains(text, "auth failed with code 0x4"):
		return errors.New("the broker cannot check the login now: its identity provider does not answer, or too many logins from this host have failed")
	}
	return explain(err)
}

func lacksRoom(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.NoRoom
}
