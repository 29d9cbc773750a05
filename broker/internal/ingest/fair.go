package ingest

import (
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/oql"
	"github.com/jpmq/jpmq/typesys"
)

// fairKey returns the number that stands for the fair_by key of the reader's message. It has
// 52 bits, so that a real holds it. Keys that have the same number share their turns.
//
// The key is NULL for a message that the expression was not compiled for, such as a dead
// letter of another type, or on which it runs out of steps. The only error is oql.ErrInterrupted.
func (r *Reader) fairKey(v *View) (uint64, error) {
	r.fairBytes = r.fairBytes[:0]
	if key := fairBy(v.Fair, r.typ.Def); key != nil {
		bytes, err := key.Append(r.fairBytes, &r.Env)
		switch {
		case errors.Is(err, oql.ErrInterrupted):
			return 0, err
		case err != nil:
			v.Overruns.note(err)
		default:
			r.fairBytes = bytes
		}
	}
	return xxhash.Sum64(r.fairBytes) >> 12, nil
}

// fairBy returns a queue's fair_by for this very version of a type, or nil.
func fairBy(def *defs.Queue, t *typesys.Type) *oql.Key {
	if len(def.Accepts) == 0 {
		return def.Untyped.Fair
	}
	accept := def.AcceptFor(t)
	for ; accept != nil && t != nil; t = t.Parent {
		if t == accept.Type {
			return accept.Keys.Fair
		}
	}
	return nil
}
