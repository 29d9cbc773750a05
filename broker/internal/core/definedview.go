package core

import (
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

// A definedView is a view with an address. It keeps its view built.
type definedView struct {
	boundView
	record uint64
	view   *view
}

// A boundView is a view's definition, compiled for its queue.
type boundView struct {
	def     *defs.View
	query   rules.Query
	program *rules.Program
}

// pin makes the defined view stand for the view of its program in a queue.
func (dv *definedView) pin(q *queue) {
	old := dv.view
	dv.view = q.acquireView(dv.program.Fairly(q.fairness))
	if dv.view == old {
		return
	}
	dv.view.pins = append(dv.view.pins, dv)
	if old != nil {
		dv.unpin(old)
	}
}

// pinViewOf makes a view that has parameters keep built what a consumer has asked of it. Which
// view that is may depend on the values, so it cannot be known before.
func (dv *definedView) pinViewOf(k *Consumer) {
	dv.program = k.queue.serving(k.program, k.shares, true)
	dv.pin(k.queue)
}

func (dv *definedView) unpin(v *view) {
	v.pins = slices.DeleteFunc(v.pins, func(other *definedView) bool { return other == dv })
	v.queue.core.views.markIfIdle(v)
}

// consumers returns those that are attached to the view's address.
func (dv *definedView) consumers() (attached []*Consumer) {
	for k := range dv.view.queue.consumers {
		if k.via == dv {
			attached = append(attached, k)
		}
	}
	return attached
}
