//go:build unix

package auth

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// noFollow keeps a link in the folder from making giveToFolderOwner give away another file.
const noFollow = unix.O_NOFOLLOW

// giveToFolderOwner keeps `sudo jpmq user add` from leaving a file that the
// broker's own account cannot read.
func giveToFolderOwner(f *os.File) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var folder unix.Stat_t
	if err := unix.Stat(filepath.Dir(f.Name()), &folder); err != nil || folder.Uid == 0 {
		return err
	}
	return f.Chown(int(folder.Uid), int(folder.Gid))
}
