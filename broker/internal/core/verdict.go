package core

import (
	"errors"
	"fmt"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/typesys/source"
)

// mostErrors is how many reasons for a refusal are worth showing at once.
const mostErrors = 20

// A verdict gathers the reasons to refuse a text of definitions, as its author may have them.
type verdict struct {
	author *access.Client
	text   source.Span
	errs   []error
	notes  []string // warnings
	hidden bool     // there are further errors, about what the author may not see
}

func (v *verdict) refuse(at defs.Place, format string, args ...any) {
	if len(v.errs) < mostErrors { // finding a line is too slow to do for errors that nobody sees
		v.add(at, at.Errorf(format, args...))
	}
}

func (v *verdict) warn(format string, args ...any) {
	if len(v.notes) < mostErrors {
		v.notes = append(v.notes, fmt.Sprintf(format, args...))
	}
}

// add keeps an error that points into the same text as at.
func (v *verdict) add(at defs.Place, err error) {
	if !at.In(v.text) {
		err = v.author.AsAuthor().Earlier(err)
	}
	if len(v.errs) < mostErrors {
		v.errs = append(v.errs, err)
	}
}

// about runs the checks of one object. If the author may not see it, only the fact that they failed is kept.
func (v *verdict) about(visible func(name string) bool, name string, check func()) {
	before := len(v.errs)
	check()
	if len(v.errs) > before && !visible(name) {
		v.errs, v.hidden = v.errs[:before], true
	}
}

// refuseView points at the fault in a view's expression, or else at its name.
func (v *verdict) refuseView(view *defs.View, cause error) {
	lead := "view " + source.Quote(view.Name)
	if !view.At.In(v.text) {
		lead = "this would break " + lead
	}
	located, ok := errors.AsType[*source.Error](cause)
	if !ok {
		v.refuse(view.At, "%s: %v", lead, cause)
		return
	}
	led := *located
	led.Message = lead + ": " + located.Message
	v.add(view.At, &led)
}

// refuseType points at a changed type, and then at the expression that it breaks.
func (v *verdict) refuseType(t *defs.Type, victim string, cause error) {
	v.refuse(t.At, "this would break %s", victim)
	v.add(t.At, v.author.AsAuthor().Earlier(cause))
}

func (v *verdict) err() error {
	if v.hidden {
		return errors.Join(append(v.errs, errors.New("this would break "+defs.Hidden))...)
	}
	return errors.Join(v.errs...)
}
