// Package files does what the operating systems do differently: it locks a file, syncs a
// folder, and gives a file its name only once it is whole and on disk.
package files

import "errors"

// ErrLocked says that another open file has the lock.
var ErrLocked = errors.New("the file is locked")
