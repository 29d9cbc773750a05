package persist

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allocateBlocks gives f blocks of its own for a range of bytes.
func allocateBlocks(f *os.File, from, to int64) error {
	for {
		err := unix.Fallocate(int(f.Fd()), 0, from, to-from)
		if errors.Is(err, errors.ErrUnsupported) {
			return writeZeros(f, from, to)
		}
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// fillHoles takes back the blocks that a sparse copy of the file gave up, if it can.
func fillHoles(f *os.File, size int64) { _ = unix.Fallocate(int(f.Fd()), 0, 0, size) }

// prefetch reads im in order, which is much faster than in the order of its
// tree, unless memory could not hold it.
func prefetch(im image) {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) == nil && uint64(len(im))/uint64(info.Unit) < uint64(info.Totalram)/2 { //nolint:unconvert // the types vary by system
		_ = unix.Madvise(im, unix.MADV_POPULATE_READ)
	}
}

// allowReadAhead undoes bbolt's advice that its mapping is read at random. Records are mostly
// read near one another, and the system stops reading ahead by itself when that does not pay.
func allowReadAhead(im image) { _ = unix.Madvise(im, unix.MADV_NORMAL) }

// forbidReadAhead is for a scan that needs only a page here and there.
func forbidReadAhead(im image) { _ = unix.Madvise(im, unix.MADV_RANDOM) }

// requestPages starts to read a part of a mapping, and does not wait. The disk serves many such
// requests at once, and faults only one after another.
func requestPages(b []byte) {
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	before := start % uintptr(os.Getpagesize())
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, start-before, before+uintptr(len(b)), unix.MADV_WILLNEED)
}
