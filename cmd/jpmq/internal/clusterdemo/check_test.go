package clusterdemo

import "testing"

func TestCompareFindsEachFault(t *testing.T) {
	got := compare(3, []any{int64(2), int64(0), int64(2), int64(2), int64(3), int64(-1), "1"})
	if want := (tally{lost: 1, duplicated: 2, unexpected: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
