package queue

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/typesys/source"
)

// Define applies a text of definitions, all or none, and returns when they are on disk.
func (c *Core) Define(by *Client, src source.Span) error {
	_, err := c.DefineNames(by, src)
	return err
}

// DefineNames is Define, and returns the names that the text defines.
func (c *Core) DefineNames(by *Client, src source.Span) ([]string, error) {
	c.defining.Lock()
	defer c.defining.Unlock()
	return c.define(by, src, func() {})
}

type appliedFile struct {
	rec uint64
	sum string
}

// DefineFile is Define for a file that is named at every start. It skips the file
// if it holds what it held when last applied, so that a restart never reverts a
// later change. A file that only moved counts as applied.
func (c *Core) DefineFile(path string, src source.Span) (applied bool, err error) {
	c.defining.Lock()
	defer c.defining.Unlock()
	digest := sha256.Sum256([]byte(src.String()))
	sum := hex.EncodeToString(digest[:])
	last, known := c.files[path]
	if last.sum == sum {
		return false, nil
	}
	remember := func() {
		c.files[path] = appliedFile{c.replace(last.rec, record.KindFile, record.Encode(record.File{Path: path, SHA256: sum})), sum}
	}
	if !known && slices.ContainsFunc(slices.Collect(maps.Values(c.files)), func(f appliedFile) bool { return f.sum == sum }) {
		c.mu.Lock()
		remember()
		c.unlock()
		return false, c.Sync()
	}
	_, err = c.define(&Client{}, src, remember)
	return err == nil, err
}

// Rehearse checks a text as Define would, but for the messages that an untyped queue
// would have to adopt. It returns the names that the text defines.
func (c *Core) Rehearse(by *Client, src source.Span) ([]string, error) {
	c.defining.Lock()
	defer c.defining.Unlock()
	r, err := c.draft(by, src)
	if err != nil {
		return nil, err
	}
	return r.catalog.Latest, r.rehearse()
}

// define calls also under the lock, for records that belong in the same batch.
func (c *Core) define(by *Client, src source.Span, also func()) ([]string, error) {
	r, err := c.draft(by, src)
	if err != nil {
		return nil, err
	}
	return r.catalog.Latest, r.carryOut(also)
}

func (c *Core) draft(by *Client, src source.Span) (*redefinition, error) {
	limits := c.cfg.Limits
	next, err := c.catalog.ApplyAs(by.access(), src, defs.Limits{Text: limits.DefinitionSize, Expr: limits.expression()})
	if err != nil {
		return nil, err
	}
	r := &redefinition{core: c, by: by, src: src, catalog: next}
	r.schema, err = c.schema.Load().with(next)
	return r, err
}

func (r *redefinition) rehearse() error {
	r.core.mu.Lock()
	defer r.core.unlock()
	return r.check()
}

func (r *redefinition) carryOut(also func()) error {
	c := r.core
	c.pause()
	err := r.readBacklogs()
	c.mu.Lock()
	if err == nil {
		err = r.check()
	}
	if err == nil && r.drop == nil { // dropping is a way out of a full disk
		err = storeError(c.store.Room(int64(len(r.src.String())) + r.adoptionBytes()))
	}
	if err == nil {
		r.apply()
		also()
	}
	c.pipeline.paused = false
	c.advance()
	c.unlock()
	if err != nil {
		return err
	}
	return c.Sync()
}

// pause holds back new sends and commits, and waits for those under way, so that
// a definition meets no message that is half in a queue.
func (c *Core) pause() {
	c.mu.Lock()
	defer c.unlock()
	c.pipeline.paused = true
	for c.pipeline.inFlight > 0 {
		c.pipeline.idle.Wait()
	}
}
