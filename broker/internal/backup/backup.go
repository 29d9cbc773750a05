// Package backup puts a broker's store and users in one stream, and makes a data
// folder of such a stream again.
//
// A backup holds the store as one commit left it, which is what a crash at that
// moment would have left. A stream that is cut short or changed in any bit is
// refused, and a folder gets a store only once that has passed every check.
//
// format.go has the bytes, and docs/disk-format.md describes them.
package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/persist"
)

// Info describes a backup.
type Info struct {
	Taken time.Time
	Size  int64
}

// A Store is what a backup is taken of.
type Store interface {
	Export(ctx context.Context) (*persist.Export, error)
}

// Write writes a backup of store, and of any users.json in dir. It has the whole copy
// before its first write, so a later error is one of w, of ctx or of the disk.
func Write(ctx context.Context, w io.Writer, store Store, dir string) error {
	users, err := readUsers(dir)
	if err != nil {
		return err
	}
	taken := time.Now()
	records, err := store.Export(ctx)
	if err != nil {
		return err
	}
	defer records.Close()

	h := header{version: version, taken: taken.UnixMilli(), users: int64(len(users)), records: records.Size()}
	sum := sha256.New()
	content := io.MultiReader(bytes.NewReader(h.encode()), bytes.NewReader(users), records)
	if _, err := io.Copy(io.MultiWriter(w, sum), cancellable{ctx, content}); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// readUsers returns the users file, or nothing if there is none.
func readUsers(dir string) ([]byte, error) {
	// A restore would refuse a damaged one, and that is too late to find out.
	if _, _, err := auth.CheckFile(dir); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(filepath.Join(dir, auth.FileName))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read users: %w", err)
	}
	return content, nil
}

// A cancellable reader fails once its context has ended.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.Reader.Read(p)
}
