package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"

	"github.com/jpmq/jpmq/broker"
	"github.com/jpmq/jpmq/internal/files"
)

type backupCmd struct {
	File  string `arg:"" help:"The file to write, or - for standard output."`
	Force bool   `help:"Replace the file if it exists."`
	jsonFlag
	apiFlags
}

func (*backupCmd) Help() string {
	return `The backup holds the definitions, the messages and the users as of one moment. Clients go on meanwhile. The broker's disk needs room for a copy of the stored messages. The file gets its name only once it is verified and synced, and only its owner can read it.

Examples:

  jpmq backup monday.backup
  jpmq backup - | gzip > monday.backup.gz`
}

func (c *backupCmd) Validate() error {
	switch {
	case c.File == "":
		return errors.New("the file has no name")
	case c.File == "-" && c.JSON:
		return errors.New("--json and the backup cannot both go to standard output")
	case c.File == "-" && isTerminal(os.Stdout):
		return errors.New("a backup is binary, and standard output is a terminal")
	}
	return nil
}

func (c *backupCmd) Run() error {
	ctx := interruptible()
	if c.File == "-" {
		_, err := c.download(ctx, os.Stdout)
		return err
	}
	info, err := c.save(ctx)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; choose another name, or replace it with --force", c.File)
	} else if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(struct {
			File string `json:"file"`
			broker.BackupInfo
		}{c.File, info})
	}
	return printText(fmt.Sprintf("backed up %s to %s\n", roughSize(info.Size), c.File))
}

func (c *backupCmd) save(ctx context.Context) (info broker.BackupInfo, _ error) {
	f, err := files.Create(c.File, c.Force)
	if err != nil {
		return info, err
	}
	defer f.Discard()
	if info, err = c.download(ctx, f); err != nil {
		return info, err
	}
	return info, f.Publish()
}

// download verifies the backup as it passes.
func (c *backupCmd) download(ctx context.Context, to io.Writer) (info broker.BackupInfo, _ error) {
	client, err := c.client()
	if err != nil {
		return info, err
	}
	body, err := client.Open(ctx, http.MethodGet, "/backup", nil)
	if err != nil {
		return info, err
	}
	defer body.Close()
	if info, err = broker.VerifyBackup(io.TeeReader(body, to)); err != nil {
		return info, fmt.Errorf("the backup failed: %w", err)
	}
	return info, nil
}
