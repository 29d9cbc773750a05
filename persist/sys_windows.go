package persist

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"math/bits"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

// On Windows bbolt makes the file as long as its mapping: a power of two up to
// mappingStep, and then a multiple of it. The store keeps to those sizes.
const (
	initialMapping = 0
	mappingStep    = 1 << 30
)

func fileSizeAtLeast(bytes int64) int64 {
	if bytes > mappingStep {
		return (bytes + mappingStep - 1) / mappingStep * mappingStep
	}
	return 1 << bits.Len64(uint64(bytes-1))
}

func fileSizeAtMost(bytes int64) int64 {
	if bytes > mappingStep {
		return bytes / mappingStep * mappingStep
	}
	return 1 << bits.Len64(uint64(bytes)) / 2
}

// allocate extends f with blocks that are really its own. A mapped file cannot be cut back
// after a failure, so the last page goes first: that one write extends it fully or not at all.
func allocate(f *os.File, from, to int64) error {
	if err := allocateBlocks(f, to-pageSize, to); err != nil {
		return err
	}
	return allocateBlocks(f, from, to-pageSize)
}

// tryLock opens a file that nobody may share, and that goes with the process.
func tryLock(dir string) (io.Closer, error) {
	path := filepath.Join(dir, lockName)
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	h, err := windows.CreateFile(name, windows.GENERIC_WRITE, 0, nil, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

// createTemporary creates a file that goes when it is closed, or with the process.
// It keeps a name until then, so each gets its own.
func createTemporary(path string) (*os.File, error) {
	return os.OpenFile(path+"."+rand.Text(), os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func mapFile(f *os.File, size int) (image, error) {
	h, err := windows.CreateFileMapping(windows.Handle(f.Fd()), nil, windows.PAGE_READONLY, 0, 0, nil)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(h) //nolint:errcheck // the view keeps the mapping
	address, err := windows.MapViewOfFile(h, windows.FILE_MAP_READ, 0, 0, uintptr(size))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size), nil
}

func unmap(im image) { _ = windows.UnmapViewOfFile(uintptr(unsafe.Pointer(&im[0]))) }

func diskFree(dir string) (int64, error) {
	name, err := windows.UTF16PtrFromString(dir)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// A new file inherits the folder's access rules.
func copyOwner(string, fs.FileInfo) {}
