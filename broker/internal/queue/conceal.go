package queue

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys/source"
)

// A typeError is about a message type that a user named. How much it may tell depends
// on who reads it, so it goes through conceal on its way out of the core.
type typeError struct {
	error
	name  string
	fault typeFault
}

type typeFault int

const (
	typeUnknown     typeFault = iota
	typeNotAccepted           // by the queue
	typeMisfit                // of a message or an expression; the error describes the type
)

func (e typeError) Unwrap() error { return e.error }

func unknownType(name string) error {
	return typeError{errorf(NotFound, "unknown message type %s", quote(name)), name, typeUnknown}
}

// misfit marks an error, if there is one, that came of checking something against t.
func misfit(t *messageType, err error) error {
	if err == nil || t == untyped {
		return err
	}
	return typeError{err, t.name, typeMisfit}
}

func (cl *Client) access() defs.Access { return defs.Access{Check: cl.check, Sees: cl.sees} }

// conceal returns an error as reader may have it. It takes no lock.
func (c *Core) conceal(reader *Client, err error) error {
	about, ok := errors.AsType[typeError](err)
	if !ok {
		return err
	}
	catalog, access := c.schema.Load().catalog, reader.access()
	switch {
	case about.fault == typeUnknown:
		return fmt.Errorf("%w%s", err, source.Suggest(about.name, catalog.VisibleTypes(access)))
	case catalog.SeesType(access, about.name):
		if bare, ok := err.(typeError); ok { //nolint:errorlint // a front end fits only an unwrapped caret to its frame
			return bare.error
		}
		return err
	case about.fault == typeNotAccepted:
		return c.conceal(reader, unknownType(about.name))
	}
	return errorf(CodeOf(err), "this does not fit the type %s; the reason is left out, since user %s has no right to see that type",
		quote(about.name), quote(reader.User()))
}
