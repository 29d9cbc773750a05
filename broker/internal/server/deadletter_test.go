package server_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/admin"
	"github.com/jpmq/jpmq/broker/internal/alarm"
)

const lapsed = "x-opt-jpmq-absolute-expiry-time"

// A hastyClock is the real clock, but can be put forward.
type hastyClock struct {
	alarm.SystemClock
	ahead atomic.Int64
}

func (c *hastyClock) Now() time.Time       { return time.Now().Add(time.Duration(c.ahead.Load())) }
func (c *hastyClock) skip(d time.Duration) { c.ahead.Add(int64(d)) }
func (c *hastyClock) install(s *settings)  { s.core.Clock = c }

func expiring(at time.Time) section { return properties(fields{propertyExpiry: at}) }

func TestMessagesThatDieTogetherKeepTheirOrder(t *testing.T) {
	const names = "a b c d e f g h i j k l m n o p"
	for name, end := range map[string]func(*peer, []*delivery){
		"close":           func(p *peer, _ []*delivery) { p.close() },
		"lost connection": func(p *peer, _ []*delivery) { p.drop() },
		"rollback": func(p *peer, ds []*delivery) {
			c := p.coordinator()
			id := c.declare()
			for _, d := range ds {
				d.settle(inTxn(id, accepted))
			}
			c.put(rollbackOf(id))
		},
	} {
		t.Run(name, func(t *testing.T) {
			clock := new(hastyClock)
			r := start(t, clock.install)
			r.define("DEFINE QUEUE work; ACCEPT Job; SET ttl = '1h'; END;")
			for i, name := range strings.Fields(names) {
				r.put("work", job(name, float64(i*7%16)))
			}
			p := r.dial()
			ds := slices.Concat(p.receiver("work?of=rank").take(8), p.begin().receiver("work?of=rank ASC").take(8))
			clock.skip(2 * time.Hour)
			end(p, ds)
			r.wantWaiting("work.dead", names)
		})
	}
}

func TestDeadLetterIsDeliveredAndReplayedWithoutItsLapsedExpiryTime(t *testing.T) {
	clock := new(hastyClock)
	r := start(t, clock.install)
	expiry := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	rest := fields{propertySubject: "s", propertyGroup: "g"}
	sent := text("m", with(expiring(expiry), rest), props("k", "v"))
	r.put("plain", sent)
	p := r.dial()
	p.receiver("plain").next().settle(rejected)
	p.close()
	if d := r.wantWaiting("plain.dead", "m")[0]; !bytes.HasSuffix(d.payload, sent) || d.annotation(lapsed) != nil {
		t.Errorf("before its time the dead letter is %x, want it to end in %x", d.payload, sent)
	}

	clock.skip(2 * time.Hour)
	wantLapsed := func(address string) {
		t.Helper()
		d := r.wantWaiting(address, "m")[0]
		if bare := text("m", properties(rest), props("k", "v")); !bytes.HasSuffix(d.payload, bare) {
			t.Errorf("%s has %x, want it to end in %x", address, d.payload, bare)
		}
		if at, _ := d.annotation(lapsed).(time.Time); !at.Equal(expiry) {
			t.Errorf("%s gives the time as %v, want %v", address, d.annotation(lapsed), expiry)
		}
	}
	wantLapsed("plain.dead")
	tally, err := admin.Move(t.Context(), r.core, &access.Client{}, admin.Selection{Name: "plain.dead"}, "", false)
	check(t, err)
	want(t, "moved", tally.Done, 1)
	r.restart()
	wantLapsed("plain")
}

func TestExpiryTimeUpTo1970MeansNone(t *testing.T) {
	r := start(t)
	r.put("plain", text("year-1", expiring(time.Time{})), text("1969", expiring(time.UnixMilli(-1))),
		text("1970", expiring(time.UnixMilli(0))), text("later", expiring(time.UnixMilli(1))))
	r.wantWaiting("plain", "year-1 1969 1970")
}

func TestLongestHeaderTTLYieldsToALaterExpiryTime(t *testing.T) {
	const day = 24 * time.Hour
	clock := new(hastyClock)
	r := start(t, clock.install)
	longest, inAYear := header(fields{headerTTL: uint32(math.MaxUint32)}), expiring(time.Now().Add(365*day))
	r.put("plain", text("year", longest, inAYear), text("day", longest, expiring(time.Now().Add(day))), text("alone", longest),
		text("shorter", header(fields{headerTTL: uint32(math.MaxUint32 - 1)}), inAYear))
	clock.skip(2 * day)
	r.wantWaiting("plain", "year alone shorter")
	clock.skip(50 * day)
	d := r.wantWaiting("plain", "year")[0]
	want(t, "ttl", at(d.section(codeHeader), headerTTL), uint32(math.MaxUint32))
	clock.skip(365 * day)
	r.wantWaiting("plain", "")
}

func TestUpdatesOfAKeyNeedTheRoomOfOneMessage(t *testing.T) {
	size := len(job("a", 1))
	for _, limit := range []string{"max_messages = 3", fmt.Sprintf("max_bytes = %d", 3*size)} {
		t.Run(limit, func(t *testing.T) {
			r := start(t)
			r.define("DEFINE QUEUE latest; ACCEPT Job; SET last_value_by = name; SET " + limit + "; END;")
			in := r.dial().sender("latest")
			in.put(append(slices.Repeat([][]byte{job("a", 1)}, 200), job("b", 1))...)

			r.store.stall()
			var ids []uint32
			for _, name := range strings.Fields("a b a c d") {
				ids = append(ids, in.post(job(name, 2)))
			}
			in.session.catchUp()
			r.store.resume()
			for _, id := range ids[:4] {
				want(t, "outcome", in.outcome(id), accepted)
			}
			wantRejected(t, in.outcome(ids[4]), limitExceeded, "full")
			r.wantWaiting("latest", "b a c")
		})
	}
}

func TestStagedUpdateKeepsItsRoomWhenTheOldValueLeaves(t *testing.T) {
	r := start(t)
	r.define("DEFINE QUEUE latest; ACCEPT Job; SET last_value_by = name; SET max_messages = 1; END;")
	p := r.dial()
	c, in := p.coordinator(), p.sender("latest")
	in.put(job("a", 1))
	id := c.declare()
	want(t, "outcome", in.send(job("a", 2), joining(id)), inTxn(id, accepted))
	p.receiver("latest").next().settle(accepted)
	wantRejected(t, in.send(job("b", 1)), limitExceeded, "full")
	c.put(rollbackOf(id))
	in.put(job("b", 1))
}
