package broker

import (
	"context"
	"io"
	"time"

	"github.com/jpmq/jpmq/broker/internal/backup"
)

// Backup writes the users, and the store as its last commit left it. A slow w holds
// nobody up: the messages are first copied to the data folder's disk, which must have
// room for them. If it has not, or two backups are under way already, Backup fails
// before its first write. In a cluster only the leader can.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	s, err := b.serving()
	if err != nil {
		return err
	}
	return backup.Write(ctx, w, s.store, b.cfg.DataDir)
}

// BackupInfo describes a backup.
type BackupInfo struct {
	Taken time.Time `json:"taken"`
	Size  int64     `json:"bytes"`
}

// VerifyBackup reads a backup to its end, and checks that it is whole and unchanged.
func VerifyBackup(r io.Reader) (BackupInfo, error) {
	info, err := backup.Verify(r)
	return BackupInfo(info), err
}

// Restored describes a backup and the data folder that was made of it.
type Restored struct {
	BackupInfo
	Messages int `json:"messages"`
	Users    int `json:"users"`
}

// Restore makes a data folder of a backup, if that passes both VerifyBackup and Check.
// dataDir must be new or empty. If Restore fails, it leaves nothing behind.
func Restore(ctx context.Context, r io.Reader, dataDir string) (Restored, error) {
	done, err := backup.Restore(ctx, r, dataDir)
	return Restored{BackupInfo(done.Info), done.Messages, done.Users}, err
}
