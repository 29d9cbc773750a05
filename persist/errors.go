package persist

import (
	"errors"
	"fmt"
	"runtime/debug"
)

// Errors to match with [errors.Is]. The errors returned add the cause and the
// next step.
var (
	ErrFull     = errors.New("the store is full")
	ErrDamaged  = errors.New("the store is damaged")
	ErrNotFound = errors.New("no such record")
	ErrClosed   = errors.New("the store is closed")
	ErrLocked   = errors.New("the store is in use")
	ErrFormat   = errors.New("the store's format is unknown")
)

var errForeign = fmt.Errorf("%w: this is not a jpmq store, or all of it was overwritten; move it away, or use another folder", ErrFormat)

// A rewordedError matches one of those above, whose own words would mislead.
type rewordedError struct {
	is   error
	text string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.is }

func damaged(dir string, cause error) error {
	return fmt.Errorf("%w: %w; run `jpmq check %s` to see what is affected, and `jpmq check %[3]s --salvage NEWDIR` to copy out what is intact",
		ErrDamaged, cause, dir)
}

func writeFailed(cause error) error {
	return fmt.Errorf("a write or sync failed, so what is on disk is unknown (%w); check the disk, then start again", cause)
}

var errFault = errors.New("part of the file cannot be read: it is truncated, or the disk is failing")

// isFault reports whether a recovered value is a fault in mapped memory.
func isFault(recovered any) bool {
	_, ok := recovered.(interface{ Addr() uintptr })
	return ok
}

// catchFaults runs fn, which reads the mapped file of the store in dir, and turns a
// fault into an error. Other panics pass through.
func catchFaults(dir string, fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); isFault(r) {
			err = damaged(dir, errFault)
		} else if r != nil {
			panic(r)
		}
	}()
	return fn()
}
