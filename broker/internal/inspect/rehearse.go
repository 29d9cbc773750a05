package inspect

import (
	"math"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/alarm"
	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/typesys"
)

// rehearse runs the broker's recovery on the records that play replays, and
// throws away all that it writes.
func rehearse(play func(journal.Replay) (lastID uint64, err error)) error {
	const most = math.MaxInt32
	c, err := core.Open(core.Config{
		OpenLog: func(replay journal.Replay) (journal.Log, error) {
			lastID, err := play(replay)
			return journal.NoLog{Last: lastID}, err
		},
		Clock: alarm.SystemClock{},
		Log:   zap.NewNop(),
		Limits: core.Limits{
			Depth: typesys.MaxDepth, ExpressionSize: most, DefinitionSize: most, Steps: most,
			Views: most, ViewMemory: most, TransactionSize: most, StagedBytes: most,
		},
	})
	if err != nil {
		return err
	}
	return c.Close()
}
