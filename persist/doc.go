// Package persist keeps immutable records, numbered in ascending order, in one
// bbolt file. It knows bytes, not messages.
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
// Records are packed into chunks (chunk.go), and removals are logged as
// tombstone batches (tombstone.go). Those blobs, and the head that sums them
// up, are stored as self-describing segments (segment.go). One goroutine
// groups proposals (committer.go), writes them (writer.go) and compacts as it
// goes (compaction.go), in space that it has secured first (space.go).
//
// bbolt does all the writing, but it trusts its file, and panics, faults or
// loops on a damaged one. So all reading goes through a parser that trusts
// nothing (page.go), and bbolt is only led to pages that have passed it.
//
// Opening and checking scan the whole file (scan.go, walk.go). What is intact in
// a damaged one can be put together again (salvage.go).
//
// A store that is in use can be copied as a stream of records (export.go), of
// which a new store can be made (import.go).
//
// docs/disk-format.md describes the bytes.
package persist
