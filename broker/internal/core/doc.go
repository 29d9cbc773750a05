// Package core runs a broker's queues, topics, consumers and transactions. It never
// sees a frame or a socket, and reaches the disk and the time only through a
// [journal.Log] and an [alarm.Clock]. docs/architecture.md follows a message through it.
//
// # Guarantees
//
//  1. A send becomes visible, and is reported done, only after its records are synced.
//  2. An outcome takes effect in memory at once and is logged behind it. The log is
//     ordered, so whatever is synced later implies it. If the store has no room for it,
//     it is logged once there is (space.go), and until then a crash undoes it.
//  3. A transaction changes nothing until it is synced, and then everything.
//  4. A consumer is served only from a complete order.
//  5. No hold of the lock does more than a slice of work that grows with a backlog.
//
// # Files
//
//   - The core and its lock: core, lock, slices, gate, timers.
//   - The store: space, recovery, standby, users.
//   - What has a name: directory, node, queue, subscription, addressed, branches, filter.
//   - Sending: connection, producer, send, publish, rejections.
//   - Consuming: attach, consumer, seniority, delivery, holds, render, stream.
//   - Settling: outcome, change, poison, and for transactions txn and commit.
//   - Views: view, viewcache, viewquota, definedview, build, family, fair.
//   - Definitions: define, drop, plan, check, feeds, survey, install, adoption.
//   - Reading a backlog without the lock: pass, snapshot.
//   - For operators: source, walk, move, replace, rerank, status, consumerstatus, txnstatus.
//
// # Concurrency
//
// One mutex guards all state, which makes work across queues atomic for free. What is
// slow happens outside it: a message is validated on its sender's goroutine (send.go),
// a body is read on its consumer's (render.go), and views are built in the background
// (build.go). Work that needs the lock for long takes turns (slices.go).
//
// Unexported methods need the lock, unless their comments say that they take it or that
// they do not need it. Callbacks given to the core run without it, and must not block.
//
// The lock order is Core.defining, Core.largeCommits, Core.lockTurn, and Core.mu.
package core
