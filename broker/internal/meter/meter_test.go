package meter

import "testing"

func TestRatesCoverTheLatestWholeSeconds(t *testing.T) {
	var m Meter
	for second := range int64(20) {
		for range second {
			m.Add(Enqueued, second*1000+500)
		}
	}
	for now, want := range map[int64]float64{
		19_999: (14 + 15 + 16 + 17 + 18) / 5,
		20_000: (15 + 16 + 17 + 18 + 19) / 5,
		24_999: 19.0 / 5,
		25_000: 0,
	} {
		if got := m.Rates(now); got != [Events]float64{Enqueued: want} {
			t.Errorf("the rates at %d are %v, want %v enqueued", now, got, want)
		}
	}
	if got := m.Totals(); got != [Events]uint64{Enqueued: 190} {
		t.Errorf("the totals are %v", got)
	}
}
