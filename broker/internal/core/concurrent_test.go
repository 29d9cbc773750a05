package core_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/core"
)

// TestEverythingAtOnce has senders, transactional movers and consumers race with
// view builds, timers and redefinitions. Each message is sent twice, and must come
// out at the far end once. TestMain checks that no goroutine is left.
func TestEverythingAtOnce(t *testing.T) {
	const senders = 3
	each := sized(150, 1500)
	definitions := func(version int) string {
		fields := ""
		for i := range version {
			fields += fmt.Sprintf("extra%d: OPTIONAL DATE; ", i)
		}
		return "DEFINE MESSAGETYPE Job; NODE job; " + fields + `n: INTEGER; key: STRING; END; ROOT job; END;
			DEFINE QUEUE q; ACCEPT Job PRIORITY n % 7; SET dedup_by = n; SET dedup_window = '50m'; SET group_by = key;
			  SET retry_delay = '1ms'; SET max_deliveries = 2; SET max_unsettled = 3; SET dead_letter = 'out'; END;
			DEFINE QUEUE out; ACCEPT Job; END;`
	}
	r := newRig(t, definitions(0))

	var workers sync.WaitGroup
	finished := make(chan struct{})
	running := func() bool {
		select {
		case <-finished:
			return false
		default:
			return true
		}
	}
	for s := range senders {
		workers.Go(func() {
			for i := range 2 * each {
				n := s*each + i/2
				r.send("q", keyed(n, fmt.Sprint(n%40)))
			}
		})
	}
	// serve hands a link's messages to handle, and attaches anew now and then.
	serve := func(seed uint64, req link, handle func(rng *rand.Rand, d *core.Delivery, id int)) {
		workers.Go(func() {
			for rng := rand.New(rand.NewPCG(seed, 0)); running(); {
				k := r.attach(req.by(fmt.Sprint("n % ", 2+rng.IntN(2*core.MostIdleViews))))
				for running() && rng.IntN(10) > 0 {
					deliveries := k.pull(5)
					for i, s := range r.read(deliveries) {
						handle(rng, deliveries[i], s.id)
					}
					if len(deliveries) == 0 {
						select {
						case <-k.woken:
						case <-finished:
						}
					}
				}
				k.close()
			}
		})
	}
	for i, req := range []link{at("q"), at("q").where("n % 2 = 0"), at("q").where("key = '7'")} {
		serve(uint64(i), req, func(rng *rand.Rand, d *core.Delivery, id int) {
			if rng.IntN(4) == 0 {
				r.decide(pick(rng, core.Released, core.Failed, core.Rejected), d)
				return
			}
			txn := r.Begin()
			r.must(r.stage(txn, "out", keyed(id, "moved")))
			if txn.Pledge(d); rng.IntN(5) == 0 {
				txn.Rollback()
				r.decide(core.Released, d)
			} else {
				r.must(r.commit(txn, settlements(core.Accepted, d)...))
			}
		})
	}
	arrivals, progress := make([]atomic.Int32, senders*each), make(chan struct{}, 2*senders*each)
	for i := range 2 {
		serve(uint64(i), at("out"), func(_ *rand.Rand, d *core.Delivery, id int) {
			r.decide(core.Accepted, d)
			arrivals[id].Add(1)
			progress <- struct{}{}
		})
	}
	workers.Go(func() {
		ticker := time.NewTicker(time.Millisecond)
		defer ticker.Stop()
		for ; running(); <-ticker.C {
			r.clock.advance(time.Millisecond)
		}
	})

	func() {
		defer workers.Wait()
		defer close(finished)
		for i := range senders * each {
			if await(t, progress, "a message at the far end"); i%(each/5) == 0 {
				r.define(definitions(i / (each / 5)))
			}
		}
	}()
	for id := range arrivals {
		if n := arrivals[id].Load(); n != 1 {
			t.Errorf("message %d came out %d times", id, n)
		}
	}
	r.checkEmpty()
}
