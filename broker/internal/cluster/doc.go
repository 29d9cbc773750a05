// Package cluster replicates a broker's store with hashicorp/raft. A [Node] offers its
// broker a journal's log while it leads, and applies the leader's batches while it does not.
//
// It guarantees that:
//
//   - a batch is reported done only when a majority has synced it, and so is a barrier;
//   - what one spell of leadership commits is a prefix of what it proposed, and the next
//     spell replays all of that;
//   - a node that may have forgotten what it promised neither votes nor stands, until it
//     holds all that the leader held when it came back;
//   - a cluster is founded only when all its nodes agree on who they are, and no
//     folder's data is dropped in order to join one.
//
// A node (node.go) first founds or joins a cluster (join.go), and is then a member
// (member.go): a store and a Raft, with the adapters between them (logstore.go, state.go,
// fsm.go, transport.go). A member that the log cannot catch up is stopped, refilled from a
// snapshot, and started again (refill.go). The leader runs the broker (lead.go) and changes
// the membership (membership.go). Every connection between nodes opens with a greeting
// (peers.go) that says what it is for: one of those, or a client's bytes (forward.go, relayed.go).
package cluster
