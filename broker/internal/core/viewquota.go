package core

import (
	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/typesys/source"
)

// viewsByUser counts each user's consumers in each view, but for the queues' own priority orders.
type viewsByUser map[string]map[*view]int

func (all viewsByUser) add(by *access.Client, v *view) {
	if v.spec.Index == nil {
		return
	}
	user := by.Identity()
	if all[user] == nil {
		all[user] = map[*view]int{}
	}
	all[user][v]++
}

func (all viewsByUser) remove(by *access.Client, v *view) {
	user := by.Identity()
	switch own := all[user]; {
	case own[v] > 1:
		own[v]--
	case own[v] == 1 && len(own) == 1:
		delete(all, user)
	default:
		delete(own, v)
	}
}

// check says why a user may not read from one more view. v is nil if it is yet to be made.
// A view that a definition asks for is there anyway, and counts against nobody.
func (all viewsByUser) check(by *access.Client, v *view) error {
	limit, own := by.Limits().Views, all[by.Identity()]
	if limit == 0 || v != nil && (v.spec.Index == nil || len(v.pins) > 0 || own[v] > 0) {
		return nil
	}
	used := 0
	for other := range own {
		if len(other.pins) == 0 {
			used++
		}
	}
	if used < limit {
		return nil
	}
	return fault.Errorf(fault.Exhausted, "user %s is at their limit of %s", source.Quote(by.User()), fault.Plural(limit, "distinct SP/OF pair"))
}
