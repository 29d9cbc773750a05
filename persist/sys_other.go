//go:build !linux

package persist

import "os"

// allocateBlocks gives f blocks of its own for a range of bytes.
func allocateBlocks(f *os.File, from, to int64) error { return writeZeros(f, from, to) }

// These have no portable form, and the store is correct without them.
func fillHoles(*os.File, int64) {}
func prefetch(image)            {}
func allowReadAhead(image)      {}
func forbidReadAhead(image)     {}
func requestPages([]byte)       {}
