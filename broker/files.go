package broker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/core"
	"github.com/jpmq/jpmq/internal/audit"
	"github.com/jpmq/jpmq/typesys/source"
)

// A definitionFile is one of Config.DefinitionFiles, as it was at the start.
type definitionFile struct {
	name, text string
	key        string // under which the store remembers what was last applied
}

func (b *Broker) readFiles() (files []definitionFile, _ error) {
	for _, name := range b.cfg.DefinitionFiles {
		text, err := b.readDefinitions(name)
		if err != nil {
			return nil, err
		}
		key, err := filepath.Abs(name)
		if err != nil {
			return nil, err
		}
		// A cluster applies each text once. Or a node with an older file would undo a newer one whenever it led.
		if b.cfg.Cluster.isSet() {
			key = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
		}
		files = append(files, definitionFile{name, text, key})
	}
	return files, nil
}

func (b *Broker) readDefinitions(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// One byte past the limit is enough for the parser to refuse the text.
	text, err := io.ReadAll(io.LimitReader(source.NewReader(f), b.cfg.Limits.DefinitionSize+1))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(text), nil
}

func (b *Broker) applyFiles(c *core.Core) error {
	files, err := b.readFiles()
	if err != nil {
		return err
	}
	return b.apply(context.Background(), c, files)
}

func (b *Broker) apply(ctx context.Context, c *core.Core, files []definitionFile) error {
	for _, f := range files {
		_, applied, err := c.DefineFile(ctx, f.key, source.New(f.name, f.text))
		switch {
		case err != nil:
			return err
		case applied:
			audit.Log(b.log).With(audit.By("", "a file")...).Info("applied definitions", zap.String("file", f.name))
		default:
			b.log.Info("skipped definitions that were applied before", zap.String("file", f.name))
		}
	}
	return nil
}
