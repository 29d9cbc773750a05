package persist_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jpmq/jpmq/internal/replica"
	"github.com/jpmq/jpmq/persist"
)

// A copy that passes its limit would have stopped on a disk of that size.
func TestAStandbyHasRoomForAllThatItsLeaderAdmits(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const limit = 24 << 20
			random := rand.New(rand.NewPCG(seed, 17))
			first, standby := newCopyWith(t, replica.Options{MaxSize: limit}), newCopyWith(t, replica.Options{MaxSize: limit})
			leader := first.lead(func(payload []byte) error {
				_, err := standby.append(payload)
				standby.applyLog()
				if random.IntN(20) == 0 { // so that its chunks are not the leader's
					standby.Checkpoint()
				}
				return err
			})

			var live []uint64
			for _, size := range []int{6000, 1_500_000, 6000, 100_000, 300, 20_000, 2100} {
				live = append(live, fillCopy(first, leader, size)...)
				var purge persist.Batch
				live = slices.DeleteFunc(live, func(id uint64) bool {
					if random.IntN(10) >= 3 {
						return false
					}
					purge.Delete(id)
					return true
				})
				first.check(commitBatch(leader, &purge))

				file, err := os.Stat(filepath.Join(standby.dir, "jpmq.db"))
				first.check(err)
				if most := int64(limit - limit/16); file.Size() > most {
					t.Fatalf("after records of %d bytes the standby's file has %d bytes, of at most %d", size, file.Size(), most)
				}
			}
		})
	}
}

// fillCopy puts records until the leader has no room, as a broker would, and returns their ids.
func fillCopy(c *testCopy, leader testLeader, size int) (ids []uint64) {
	data := make([]byte, size)
	count := max(1, 100_000/size)
	cost := int64(count) * persist.Cost(size)
	for {
		if leader.Secure(cost) != nil {
			reclaimed := make(chan struct{})
			leader.Reclaim(cost, func(error) { close(reclaimed) }) // Secure will tell
			<-reclaimed
		}
		err := leader.Secure(cost)
		if errors.Is(err, persist.ErrFull) {
			if len(ids) == 0 {
				c.t.Fatalf("there was no room for any record of %d bytes", size)
			}
			return ids
		}
		c.check(err)
		var b persist.Batch
		for i := range uint64(count) {
			ids = append(ids, leader.LastID()+1+i)
			b.Put(ids[len(ids)-1], 1, data)
		}
		c.check(commitBatch(leader, &b))
	}
}
