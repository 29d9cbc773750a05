package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// A node's log must hold whatever it has taken and not yet applied, and grows if it cannot.
// Raft counts the entries of a call but not their bytes, so a node that catches up on large
// messages would need room for all of them twice. These keep that to about one entry.
const (
	partBytes = 2 << 20
	// applyPatience bounds a wait, since Raft commits some entries that the store never sees.
	applyPatience = time.Second
)

// appendInParts sends a request in calls of about partBytes, until one fails.
func (t *transport) appendInParts(id raft.ServerID, to raft.ServerAddress, r raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for rest := r.Entries; ; {
		count, _ := firstPart(rest)
		r.Entries, rest = rest[:count], rest[count:]
		*response = raft.AppendEntriesResponse{}
		err := t.NetworkTransport.AppendEntries(id, to, &r, response)
		if err != nil || !response.Success || len(rest) == 0 {
			return err
		}
		last := r.Entries[count-1]
		r.PrevLogEntry, r.PrevLogTerm = last.Index, last.Term
	}
}

// firstPart returns how many entries make the next call, and whether they fill it.
func firstPart(entries []*raft.Log) (count int, full bool) {
	for bytes := 0; count < len(entries) && !full; count++ {
		bytes += len(entries[count].Data)
		full = bytes >= partBytes
	}
	return count, full
}

// awaitApplied holds a large request back until the store has applied what came before.
func (t *transport) awaitApplied(r *raft.AppendEntriesRequest) {
	if _, full := firstPart(r.Entries); !full {
		return
	}
	m := t.member
	deadline := time.Now().Add(applyPatience)
	for m.store.Applied() < m.raft.CommitIndex() && time.Now().Before(deadline) {
		if !sleep(m.streams.ctx, time.Millisecond) {
			return
		}
	}
}
