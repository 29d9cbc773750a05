package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/jpmq/jpmq/broker/internal/auth"
	"github.com/jpmq/jpmq/broker/internal/inspect"
	"github.com/jpmq/jpmq/persist"
)

// Restored describes a backup and the folder that was made of it.
type Restored struct {
	Info
	Messages, Users int
}

// Restore makes a data folder of a backup. dir must be new or empty, and is left as
// it was found if anything fails. The source is read once, so it may be a pipe.
func Restore(ctx context.Context, source io.Reader, dir string) (Restored, error) {
	if dir == "" {
		return Restored{}, errors.New("the folder to restore into has no name")
	}
	r, err := newReader(cancellable{ctx, source})
	if err != nil {
		return Restored{}, err
	}
	users, err := io.ReadAll(io.LimitReader(r, r.users))
	if err != nil {
		return Restored{}, err
	}

	var (
		restored    Restored
		usersCopied bool
	)
	verify := sync.OnceValue(func() (err error) {
		restored.Info, err = r.finish()
		return err
	})
	err = persist.Import(dir, r, func(staging string) error {
		if err := verify(); err != nil {
			return err
		}
		if err := restored.check(staging, users); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// Users first: a store without them could let anyone in.
		usersCopied = true
		return auth.Copy(staging, dir)
	})
	if err == nil {
		return restored, nil
	}
	if usersCopied {
		_ = os.Remove(filepath.Join(dir, auth.FileName)) // there may be none
	}
	if r.content.N < r.records || errors.Is(err, io.ErrUnexpectedEOF) {
		// Damage to the backup explains whatever was wrong with its records.
		err = cmp.Or(verify(), err)
	}
	return Restored{}, err
}

// check completes the staged folder with its users, checks it and counts what it holds.
func (r *Restored) check(staging string, users []byte) (err error) {
	if len(users) > 0 {
		if err := os.WriteFile(filepath.Join(staging, auth.FileName), users, 0o600); err != nil {
			return err
		}
	}
	r.Messages, r.Users, err = inspect.Verify(staging)
	return err
}
