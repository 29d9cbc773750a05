package status

import "testing"

func TestATallyNamesItsFirstHoldsAndCountsAll(t *testing.T) {
	const holds = ListedHolds + 5
	tally, at := TxnTally{}, Location{Node: "orders"}
	for id := range uint64(holds) {
		tally.AddHold(at, Hold{Message: id})
	}
	before := tally.Shares()

	tally.RemoveHold(at, 0)
	if s := tally.Shares()[0]; s.Holding != holds-1 || s.Held[0].Message != 1 {
		t.Errorf("without the first hold: %+v", s)
	}
	if s := before[0]; s.Holding != holds || len(s.Held) != ListedHolds || s.Held[0].Message != 0 {
		t.Errorf("the earlier report has become %+v", s)
	}

	for id := uint64(1); id < holds; id++ {
		tally.RemoveHold(at, id)
	}
	if shares := tally.Shares(); len(shares) != 0 {
		t.Errorf("with no holds and no sends: %+v", shares)
	}
}
