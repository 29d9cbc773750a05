package rejection

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

func TestNoisyQueuesLeaveAQuietOneItsRejections(t *testing.T) {
	const noisy = 10 // whose largest rejections together pass the limit on memory
	var log Log
	client, large := &access.Client{}, make([]byte, LargestKept)
	log.Add("quiet", New(time.Time{}, client, large, errors.New("the evidence")))
	for i := range 2 * noisy * KeptPerNode {
		log.Add(fmt.Sprint("noisy", i%noisy), New(time.Time{}, client, large, errors.New("noise")))
	}

	all := Show(log.All(), client, "", &rules.Rules{})
	if oldest := all[len(all)-1]; len(all) != KeptPerNode || oldest.Reason != "the evidence" || oldest.Message == nil {
		t.Errorf("%d rejections, of which the oldest is for %s", len(all), oldest.Node)
	}
	if kept := len(Show(log.All(), client, "noisy3", &rules.Rules{})); kept < 90 || kept > 110 {
		t.Errorf("a noisy queue keeps %d, which is not a tenth of 32 MiB", kept)
	}
}

func TestUnknownNamesShareOneNodesRoom(t *testing.T) {
	var log Log
	for i := range 2 * KeptPerNode {
		log.AddUnknown(fmt.Sprint("typo", i), New(time.Time{}, &access.Client{}, nil, errors.New("no such queue")))
	}
	if all := log.All(); len(all) != KeptPerNode || all[0].Node != fmt.Sprint("typo", KeptPerNode) {
		t.Errorf("%d are kept, from %s on", len(all), all[0].Node)
	}
}
