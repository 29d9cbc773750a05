// Package persist keeps immutable records, numbered in ascending order, in a bbolt
// file with a write-ahead log in front of it. It knows bytes, not messages.
//
// It guarantees that:
//
//   - batches apply atomically and in order, and a batch's callback reports
//     success only after the sync that covers it;
//   - the file opens after a kill or a power loss at any moment;
//   - damage is reported as [ErrDamaged], never as a crash or as wrong bytes;
//   - a full store refuses new work, and keeps a reserve from which to drain;
//   - after a failure whose effect on disk is unknown, nothing more succeeds.
//
// One goroutine groups proposals into an entry (committer.go, entry.go), syncs that
// in the log (log.go) and adds it to the overlay, from which it can be read
// (overlay.go). Another calls back (completer.go). A third moves what is still live
// to the file in large checkpoints (checkpointer.go), and if that falls behind,
// commits slow down (throttle.go). What does not suit the log goes straight to the
// file (direct.go).
//
// In the file, records are packed into chunks (chunk.go), and removals are kept as
// tombstone batches (tombstone.go). Those blobs, and the head that sums them up,
// are stored as self-describing segments (segment.go). The writer (writer.go,
// staging.go) compacts as it goes (compaction.go), in space that was secured first
// (space.go, growth.go).
//
// bbolt does all the writing, but it trusts its file, and panics, faults or
// loops on a damaged one. So all reading goes through a parser that trusts
// nothing (page.go), and bbolt is only led to pages that have passed it.
//
// Opening and checking scan the whole file (scan.go, walk.go) and the log
// (replay.go). What is intact in a damaged store can be put together again
// (salvage.go, log_check.go).
//
// A store that is in use can be copied as a stream of records (export.go), of
// which a new store can be made (import.go).
//
// A store can also be one copy of a replicated log, through internal/replica
// (replica.go and the files named after it).
//
// docs/disk-format.md describes the bytes.
package persist
