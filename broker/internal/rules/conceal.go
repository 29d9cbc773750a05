package rules

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

// A typeError is about a message type that a user named. How much it may tell depends
// on who reads it, so it goes through Conceal on its way out.
type typeError struct {
	error
	name string
	kind typeErrorKind
}

type typeErrorKind int

const (
	typeUnknown     typeErrorKind = iota
	typeNotAccepted               // by the queue
	typeMismatch                  // of a message or an expression; the error describes the type
)

func (e typeError) Unwrap() error { return e.error }

// UnknownType is the error for a name that no type has.
func UnknownType(name string) error {
	return typeError{fault.Errorf(fault.NotFound, "unknown message type %s", source.Quote(name)), name, typeUnknown}
}

// Mismatch marks an error, if there is one, that came of checking something against t.
func Mismatch(t *Type, err error) error {
	if err == nil || t == Untyped {
		return err
	}
	return typeError{err, t.Name, typeMismatch}
}

// Conceal returns an error as reader may have it.
func (r *Rules) Conceal(reader *access.Client, err error) error {
	about, ok := errors.AsType[typeError](err)
	if !ok {
		return err
	}
	switch {
	case about.kind == typeUnknown:
		return fmt.Errorf("%w%s", err, source.Suggest(about.name, r.Catalog.VisibleTypes(reader.AsAuthor())))
	case r.Catalog.SeesType(reader.AsAuthor(), about.name):
		if bare, ok := err.(typeError); ok { //nolint:errorlint // a front end fits only an unwrapped caret to its frame
			return bare.error
		}
		return err
	case about.kind == typeNotAccepted:
		return r.Conceal(reader, UnknownType(about.name))
	}
	return fault.Errorf(fault.CodeOf(err), "this does not fit the type %s; the reason is left out, since user %s has no right to see that type",
		source.Quote(about.name), source.Quote(reader.User()))
}
