// Package rejection remembers the latest sends that the broker refused, in bounded memory,
// so that an operator can see what was sent and why it failed.
package rejection

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/rules"
)

const (
	// KeptPerNode is how many rejections are kept for each queue or topic.
	KeptPerNode = 200
	// LargestKept is the size of the largest message that is kept with its rejection.
	LargestKept = 32 << 10

	mostMemory = 32 << 20 // for all nodes together
)

var (
	errNotKept     = fmt.Errorf("a refused message is kept only up to %d bytes", LargestKept)
	errNotReceived = errors.New("the broker refused it before it had a whole message")
)

// An Entry is a send, or a sender's link, that the broker refused.
type Entry struct {
	Time   time.Time
	Node   string // that it was for, which need not exist; empty if unknown
	Sender *access.Client
	Reason string
	Size   int

	Message []byte // as it was sent
	Omitted error  // why Message is nil

	cause  error // before it was worded for anyone's rights
	serial uint64
}

// New returns the entry for a refusal. raw is nil if there was no whole message.
func New(at time.Time, sender *access.Client, raw []byte, cause error) *Entry {
	copied := *sender // the original would keep its whole connection in memory
	r := &Entry{Time: at, Sender: &copied, Reason: cause.Error(), Size: len(raw), Message: raw, cause: cause}
	switch {
	case raw == nil:
		r.Omitted = errNotReceived
	case r.Size > LargestKept:
		r.Message, r.Omitted = nil, errNotKept
	}
	return r
}

func (r *Entry) memory() int {
	const overhead = 512
	return overhead + len(r.Node) + len(r.Sender.Container) + len(r.Reason) + len(r.Message)
}

// Show returns the latest entries at the names that by may receive from, newest first: those
// at one name, or with an empty name at all of them. If that makes too many, each name has its
// latest among them. The reasons tell only what by may know. It overwrites all.
func Show(all []*Entry, by *access.Client, name string, rs *rules.Rules) (shown []Entry) {
	all = slices.DeleteFunc(all, func(r *Entry) bool { return name != "" && r.Node != name || !by.MayInspect(r.Node) })
	for _, r := range shareOut(all) {
		copied := *r
		copied.Reason = rs.Conceal(by, r.cause).Error()
		shown = append(shown, copied)
	}
	return shown
}

// shareOut returns the newest rejections of each name, and about equally many of each.
func shareOut(all []*Entry) []*Entry {
	newestFirst := func(a, b *Entry) int { return cmp.Compare(b.serial, a.serial) }
	slices.SortFunc(all, newestFirst)
	var rounds [][]*Entry // the newest of each name, then the second newest, and so on
	seen := map[string]int{}
	for _, r := range all {
		round := seen[r.Node]
		seen[r.Node]++
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], r)
	}
	chosen := slices.Concat(rounds...)
	chosen = chosen[:min(len(chosen), max(KeptPerNode, len(seen)))]
	slices.SortFunc(chosen, newestFirst)
	return chosen
}
