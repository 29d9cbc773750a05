package persist

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/jpmq/jpmq/internal/files"
)

// stagingName is the folder, inside a new store's own, where it waits for approval.
const stagingName = "import.tmp"

// Import makes a store in dir, which must be new or empty, from the bytes of an
// [Export]. It builds the store in a folder of its own, and moves it to dir only if
// approve accepts that folder. If it fails, it removes all that it made.
func Import(dir string, export io.Reader, approve func(staging string) error) (err error) {
	made := missingFolders(dir)
	defer func() {
		if err != nil {
			for _, folder := range made {
				_ = os.Remove(folder) // it fails if another process has put something there
			}
		}
	}()
	if err := makeDir(dir); err != nil {
		return err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := checkEmpty(dir); err != nil {
		return err
	}

	staging := filepath.Join(dir, stagingName)
	if err := os.RemoveAll(staging); err != nil { // of an import that was killed
		return err
	}
	defer os.RemoveAll(staging)
	if err := buildStaging(staging, export); err != nil {
		return err
	}
	if err := approve(staging); err != nil {
		return err
	}
	owner, err := os.Stat(dir)
	if err != nil {
		return err
	}
	staged, path := filepath.Join(staging, fileName), filepath.Join(dir, fileName)
	copyOwner(staged, owner)
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	if err := files.SyncDir(dir); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// missingFolders lists dir and its parents, as far as they do not exist.
func missingFolders(dir string) (missing []string) {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

func checkEmpty(dir string) error {
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	ignored := []string{stagingName, lockName, "lost+found"} // the last as at the root of a new disk
	for _, f := range files {
		if !slices.Contains(ignored, f.Name()) {
			return fmt.Errorf("%s is not empty (it holds %s); use a new or empty folder", dir, f.Name())
		}
	}
	return nil
}

func buildStaging(dir string, export io.Reader) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	_, err := buildDraft(dir, func(add visitor) (*Report, error) { return readExport(bufio.NewReader(export), add) })
	if err != nil {
		return err
	}
	return publishDraft(dir)
}

func readExport(r *bufio.Reader, visit visitor) (*Report, error) {
	var header [exportHeader]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, malformed(err)
	}
	if v := le.Uint32(header[:]); v == 0 || v > formatVersion {
		return nil, unknownFormat(v)
	}
	report := &Report{LastID: le.Uint64(header[4:]), applied: le.Uint64(header[12:])}
	var data bytes.Buffer // it grows with what comes, and not with what a length claims
	for id := uint64(0); ; {
		step, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return report, nil
		} else if err != nil {
			return nil, malformed(err)
		}
		length, err := binary.ReadUvarint(r)
		if err != nil {
			return nil, malformed(err)
		}
		if step == 0 || step > report.LastID-id || length > maxData {
			return nil, malformed(fmt.Errorf("the record after %d is out of bounds", id))
		}
		id += step
		data.Reset()
		if _, err := io.CopyN(&data, r, 1+int64(length)); err != nil {
			return nil, malformed(err)
		}
		if err := visit(id, data.Bytes()[0], data.Bytes()[1:]); err != nil {
			return nil, err
		}
	}
}

func malformed(cause error) error {
	if errors.Is(cause, io.EOF) {
		cause = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("cannot read the records: %w", cause)
}
