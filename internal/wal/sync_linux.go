package wal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// syncData spares the file system's journal the file's times.
func syncData(f *os.File) error {
	for {
		err := unix.Fdatasync(int(f.Fd()))
		if !errors.Is(err, unix.EINTR) {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
