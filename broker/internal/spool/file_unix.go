//go:build !windows

package spool

import "os"

// createTemporary returns a file that is gone once it is closed, or the process dies.
func createTemporary(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
