package auth

import (
	"net/netip"
	"sync"
	"time"
)

const maxRegulars = 4096

// regulars are the clients that have logged in with a password lately. Such a client's next
// check skips the throttle, so the failures of others on its host do not slow it.
//
// That gives a guesser who can pass for a regular one guess without a wait. A wrong one ends
// the privilege, which takes the right password and a pause of maxDelay to get back.
type regulars struct {
	mu    sync.Mutex
	known map[visitor]*regular
}

// A visitor is what tells one client from another before it has proven anything.
type visitor struct {
	host         netip.Addr
	client, user string
}

type regular struct {
	mu       sync.Mutex // held during a check, so that guesses cannot go side by side
	passedAt time.Time
	failedAt time.Time
}

// check runs a regular's check at once. For anyone else it does nothing, and ran is false.
func (rs *regulars) check(v visitor, clock clock, check func() error) (ran bool, err error) {
	rs.mu.Lock()
	r := rs.known[v]
	rs.mu.Unlock()
	if r == nil {
		return false, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := clock.Now()
	if now.Sub(r.passedAt) > forgetAfter {
		return false, nil
	}
	if err := check(); err != nil {
		r.passedAt, r.failedAt = time.Time{}, now
		return true, err
	}
	r.passedAt = now
	return true, nil
}

// admit notes that a visitor has given the right password.
func (rs *regulars) admit(v visitor, now time.Time) {
	r := rs.findOrAdd(v)
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.failedAt) >= maxDelay {
		r.passedAt = now
	}
}

func (rs *regulars) findOrAdd(v visitor) *regular {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if r := rs.known[v]; r != nil {
		return r
	}
	for other := range rs.known { // in random order
		if len(rs.known) < maxRegulars {
			break
		}
		delete(rs.known, other)
	}
	if rs.known == nil {
		rs.known = map[visitor]*regular{}
	}
	rs.known[v] = &regular{}
	return rs.known[v]
}
