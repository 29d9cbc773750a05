//go:build linux

package durability

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// A sabotage breaks one rule of replication. Its scene makes that cost an acknowledged message,
// and costs a sound cluster none.
type sabotage struct {
	name    string
	patches []patch
	scene   func(*stage)
}

var sabotages = []sabotage{
	{"the leader acknowledges before a majority has the entry", []patch{{
		"broker/internal/cluster/transport.go", "\theartbeat := request.",
		"if err != nil { response.Success, err = true, nil }; heartbeat := request.",
	}}, (*stage).sendToIsolatedLeader},

	{"a standby skips its syncs", nil, (*stage).sendAndLosePower},

	{"a wiped node votes", []patch{
		{"broker/internal/cluster/join.go", "witnesses < need", "witnesses < 1"},
		{"broker/internal/cluster/join.go", "Members: found.Members, Abstaining: true", "Members: found.Members"},
		{"broker/internal/cluster/member.go", "n.folder.HasStore() || n.state.get().Abstaining", "true"},
	}, (*stage).sendAndWipe},
}

// A stage is three nodes, which hold the same records when a scene begins.
type stage struct {
	*cluster
	*workload
	sabotaged            bool
	first, second, third *node // the first leads
	client               *client
}

func TestClusterLedgerNoticesSabotage(t *testing.T) {
	for _, s := range sabotages {
		t.Run(s.name, func(t *testing.T) {
			binary := jpmqPath
			if patchedFiles(t, s.patches...); s.patches != nil {
				onlyInLongMode(t)
				binary = buildVariant(t, s.patches...)
			}
			b := play(t, binary, s.scene, true)
			if len(b.classes[lost]) == 0 {
				t.Errorf("the ledger missed the loss:\n%v", b)
			}
			t.Logf("as it should, the ledger found:\n%s", strings.Join(b.faults(), "\n"))
		})
		t.Run("unless "+s.name, func(t *testing.T) {
			onlyInLongMode(t)
			for _, fault := range play(t, jpmqPath, s.scene, false).faults() {
				t.Error(fault)
			}
		})
	}
}

func onlyInLongMode(t *testing.T) {
	if scale(0, 1) == 0 {
		t.Skip("this runs with JPMQ_LONG=1")
	}
}

// play runs a scene, lets the standbys elect a leader if they will, and drains the queue.
func play(t *testing.T, binary string, scene func(*stage), sabotaged bool) balance {
	s := &stage{cluster: startCluster(t, binary, 3, "--election-timeout", "1s"), workload: &workload{ledger: newLedger()}, sabotaged: sabotaged}
	s.anyLeader().connect().close()
	s.wantSameRecords()
	s.first = s.anyLeader()
	s.second, s.third = s.others(s.first)[0], s.others(s.first)[1]
	s.client = s.first.connect()
	scene(s)

	s.first.halt()
	s.network.heal()
	s.second.revive()
	s.third.revive()
	if !sabotaged { // they may need it
		time.Sleep(5 * time.Second)
		s.first.start()
	}
	c := s.second.connect()
	s.recordLeftOver("large", c.drain("large"))
	check(t, c.err)
	return s.balance()
}

func (s *stage) send() {
	for range 5 {
		s.sendLarge(s.client, 100)
	}
}

func (s *stage) sendToIsolatedLeader() {
	s.separate([]*node{s.first}, s.others(s.first), rejected)
	s.send()
}

// sendWithoutThird leaves the second node as the only standby that has the messages.
func (s *stage) sendWithoutThird() {
	s.third.halt()
	s.send()
	check(s.t, s.client.err)
	s.first.halt()
}

func (s *stage) sendAndLosePower() {
	if s.sabotaged {
		s.second.disk.deafen()
	}
	s.sendWithoutThird()
	s.second.halt()
	s.second.disk.losePower(rand.New(rand.NewPCG(0, 0)), 0)
}

func (s *stage) sendAndWipe() {
	s.sendWithoutThird()
	s.second.wipe()
}
