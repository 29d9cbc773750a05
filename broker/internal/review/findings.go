// Package review gathers the reasons to refuse a text of definitions, and words them for its
// author: it points into the text, and leaves out what the author has no right to see.
// The core finds the reasons. Nothing here needs its lock.
package review

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys/source"
)

// mostErrors is how many reasons for a refusal are worth showing at once.
const mostErrors = 20

// Findings are the errors and warnings about one text.
type Findings struct {
	author   *access.Client
	text     source.Span
	errs     []error
	warnings []string
	hidden   bool // there are further errors, about what the author may not see
}

// New returns no findings.
func New(author *access.Client, text source.Span) Findings {
	return Findings{author: author, text: text}
}

// Refuse adds an error that points at a definition.
func (f *Findings) Refuse(at defs.Place, format string, args ...any) {
	if len(f.errs) < mostErrors { // finding a line is too slow to do for errors that nobody sees
		f.add(at, at.Errorf(format, args...))
	}
}

// Warn adds a warning.
func (f *Findings) Warn(format string, args ...any) {
	if len(f.warnings) < mostErrors {
		f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
	}
}

// add keeps an error that points into the same text as at.
func (f *Findings) add(at defs.Place, err error) {
	if !at.In(f.text) {
		err = f.author.AsAuthor().Earlier(err)
	}
	if len(f.errs) < mostErrors {
		f.errs = append(f.errs, err)
	}
}

// About runs the checks of one object. If the author may not see it, only the fact that they failed is kept.
func (f *Findings) About(visible func(name string) bool, name string, check func()) {
	before := len(f.errs)
	check()
	if len(f.errs) > before && !visible(name) {
		f.errs, f.hidden = f.errs[:before], true
	}
}

// RefuseView points at the fault in a view's expression, or else at its name.
func (f *Findings) RefuseView(view *defs.View, cause error) {
	lead := "view " + source.Quote(view.Name)
	if !view.At.In(f.text) {
		lead = "this would break " + lead
	}
	located, ok := errors.AsType[*source.Error](cause)
	if !ok {
		f.Refuse(view.At, "%s: %v", lead, cause)
		return
	}
	led := *located
	led.Message = lead + ": " + located.Message
	f.add(view.At, &led)
}

// RefuseType points at a changed type, and then at the expression that it breaks.
func (f *Findings) RefuseType(t *defs.Type, victim string, cause error) {
	f.Refuse(t.At, "this would break %s", victim)
	f.add(t.At, f.author.AsAuthor().Earlier(cause))
}

// Warnings returns those so far.
func (f *Findings) Warnings() []string { return f.warnings }

// Err returns the refusal of the text, if there is any reason for one.
func (f *Findings) Err() error {
	if f.hidden {
		return errors.Join(append(f.errs, errors.New("this would break "+defs.Hidden))...)
	}
	return errors.Join(f.errs...)
}
