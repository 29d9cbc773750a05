// Package wal is a write-ahead log: a ring of pages in one file, written through
// beforehand so that an append costs one write and one sync of data alone.
//
// It guarantees that:
//
//   - the entries of one [Log.Append] are on disk, all or none, and all when it returns;
//   - what a crash tore off an unfinished append is cut when the log is opened;
//   - damage to a finished append is reported, even if it was the last one.
//
// The last two can be told apart because every sector of the file has a checksum of its
// own, and names the append that wrote it (sector.go). A disk writes a sector whole or not
// at all. So a crash leaves sectors that are sound but old, and only damage leaves bad ones.
//
// The log does not record where it starts. Its user applies entries to some state, saves a
// [Mark] atomically with that state, releases the entries up to it, and opens the log from it.
//
// An append is stored as a frame (frame.go). Opening and checking follow the frames from a
// mark (recover.go). docs/disk-format.md describes the bytes.
package wal
