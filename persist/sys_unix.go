//go:build unix

package persist

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/jpmq/jpmq/internal/files"
)

// initialMapping is address space, not memory. While the file is smaller, no
// commit waits for readers in order to map it again.
const initialMapping = min(64<<30, math.MaxInt/8)

// The file may have any size.
func fileSizeAtLeast(bytes int64) int64 { return bytes }
func fileSizeAtMost(bytes int64) int64  { return bytes }

// allocate extends f with blocks that are really its own, or leaves it as it was.
func allocate(f *os.File, from, to int64) error {
	err := allocateBlocks(f, from, to)
	if err != nil {
		_ = f.Truncate(from) // a longer file does no harm
	}
	return err
}

// tryLock locks the folder itself, which needs no write to it.
func tryLock(dir string) (io.Closer, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := files.Lock(f, false); err != nil {
		f.Close()
		if errors.Is(err, files.ErrLocked) {
			return nil, ErrLocked
		}
		return nil, err
	}
	return f, nil
}

// createTemporary creates a file that goes when it is closed, or with the process.
func createTemporary(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func mapFile(f *os.File, size int) (image, error) {
	return unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
}

func unmap(im image) { _ = unix.Munmap(im) }

func diskFree(dir string) (int64, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, err
	}
	if st.Blocks == 0 { // a file system that keeps no count
		return 0, errors.ErrUnsupported
	}
	return int64(st.Bavail) * int64(st.Bsize), nil //nolint:unconvert // the types vary by system
}

// copyOwner gives path the owner of like, so that a store compacted by root
// still belongs to the broker's user.
func copyOwner(path string, like fs.FileInfo) {
	if st, ok := like.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(path, int(st.Uid), int(st.Gid)) // only root may, and only root needs to
	}
}
