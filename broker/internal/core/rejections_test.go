package core_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/jpmq/jpmq/broker/internal/core"
)

func TestNoisyQueuesLeaveAQuietOneItsRejections(t *testing.T) {
	const noisy = 10 // whose largest rejections together pass the limit on memory
	definitions := "DEFINE QUEUE quiet; END;"
	for i := range noisy {
		definitions += fmt.Sprintf("DEFINE QUEUE noisy%d; END;", i)
	}
	r := newRig(t, definitions)
	conn, large := r.Connect(r.client), make([]byte, core.LargestKept)
	conn.NoteRefusal("quiet", large, errors.New("the evidence"))
	for i := range 2 * noisy * core.KeptRejections {
		conn.NoteRefusal(fmt.Sprint("noisy", i%noisy), large, errors.New("noise"))
	}

	all := r.Rejections(r.client, "")
	if oldest := all[len(all)-1]; len(all) != core.KeptRejections || oldest.Reason != "the evidence" || oldest.Message == nil {
		t.Errorf("%d rejections, of which the oldest is for %s", len(all), oldest.Node)
	}
	if kept := len(r.Rejections(r.client, "noisy3")); kept < 90 || kept > 110 {
		t.Errorf("a noisy queue keeps %d, which is not a tenth of 32 MiB", kept)
	}
}
