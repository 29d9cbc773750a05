// Package fault sorts the broker's errors into the kinds that a client can act on.
// Each front end has its own spelling of a [Code].
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jpmq/jpmq/amqp/codec"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Code is a kind of error.
type Code int

// The codes.
const (
	Invalid      Code = iota // the default: something in the request is wrong
	NotFound                 // no such node, type or subscription
	Undecodable              // a message that cannot be read
	Exhausted                // a limit, a full queue or a full disk
	Precondition             // a durable message for a queue in memory, or an outdated confirmation
	Locked                   // in use by another connection or consumer
	Deleted                  // the node went away or changed under a link
	Unauthorized
	RolledBack
	Internal
)

type coded struct {
	code Code
	error
}

func (e coded) Unwrap() error { return e.error }

// Wrap gives an error a code.
func Wrap(code Code, err error) error { return coded{code, err} }

// Errorf is fmt.Errorf with a code.
func Errorf(code Code, format string, args ...any) error {
	return Wrap(code, fmt.Errorf(format, args...))
}

// CodeOf returns an error's outermost code.
func CodeOf(err error) Code {
	if found, ok := errors.AsType[coded](err); ok {
		return found.code
	}
	return Invalid
}

type noRoom struct{ error }

func (e noRoom) Unwrap() error { return e.error }

// NoRoom makes an error Exhausted, by something that fills up and empties again.
func NoRoom(err error) error { return Wrap(Exhausted, noRoom{err}) }

// IsNoRoom reports whether an error comes from NoRoom, and so is no message's fault.
func IsNoRoom(err error) bool {
	_, found := errors.AsType[noRoom](err)
	return found
}

// Clip shortens a client's text for an error or a log.
func Clip(text string) string {
	const most = 300
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// Plural counts something in an error.
func Plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(n, " ", noun, "s")
}

// Describe shows an AMQP value in an error.
func Describe(v codec.Value) string {
	kind := v.Kind()
	if kind.IsText() {
		return kind.String() + " " + source.Quote(string(v.Bytes()))
	}
	if n, ok := v.Int(); ok {
		return fmt.Sprint(kind, " ", n)
	}
	if kind == codec.KindFloat || kind == codec.KindDouble {
		return fmt.Sprint(kind, " ", v.Float())
	}
	return kind.String()
}
