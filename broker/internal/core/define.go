package core

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/jpmq/jpmq/broker/internal/access"
	"github.com/jpmq/jpmq/broker/internal/defs"
	"github.com/jpmq/jpmq/broker/internal/fault"
	"github.com/jpmq/jpmq/broker/internal/journal"
	"github.com/jpmq/jpmq/broker/internal/record"
	"github.com/jpmq/jpmq/broker/internal/rules"
	"github.com/jpmq/jpmq/internal/grammar"
	"github.com/jpmq/jpmq/typesys/source"
)

// A Report says what a text of definitions did, or would do.
type Report struct {
	Defined  []string // all that it names, changed or not
	Changes  []rules.Change
	Warnings []string
}

// Define applies a text of definitions, all or none, and returns when they are on disk.
// If ctx ends while the backlog is being checked against them, nothing is defined.
func (c *Core) Define(ctx context.Context, by *access.Client, src source.Span) (Report, error) {
	return c.define(ctx, by, src, (*plan).carryOut)
}

// DefineIf is Define, or with dryRun Rehearse, if allow has no objection to the changes.
// No other definition or drop comes between the two.
func (c *Core) DefineIf(ctx context.Context, by *access.Client, src source.Span, dryRun bool, allow func([]rules.Change) error) (Report, error) {
	return c.define(ctx, by, src, func(p *plan, ctx context.Context) error {
		if err := allow(p.report().Changes); err != nil {
			return err
		}
		if dryRun {
			return p.rehearse(ctx)
		}
		return p.carryOut(ctx)
	})
}

// Rehearse gives the answer that Define would, and changes nothing.
func (c *Core) Rehearse(ctx context.Context, by *access.Client, src source.Span) (Report, error) {
	return c.define(ctx, by, src, (*plan).rehearse)
}

func (c *Core) define(ctx context.Context, by *access.Client, src source.Span, act func(*plan, context.Context) error) (Report, error) {
	if err := c.defining.Acquire(ctx, 1); err != nil {
		return Report{}, err
	}
	defer c.defining.Release(1)
	p, err := c.planText(by, src)
	if err == nil {
		err = act(p, ctx)
	}
	if err != nil {
		return Report{}, err
	}
	return p.report(), nil
}

// planText does not need the lock.
func (c *Core) planText(by *access.Client, src source.Span) (*plan, error) {
	limits := defs.Limits{Text: c.cfg.Limits.DefinitionSize, Expr: c.cfg.Limits.Expression()}
	catalog, err := c.Rules().Catalog.ApplyAs(by.AsAuthor(), src, limits)
	if err != nil {
		return nil, err
	}
	p, err := c.newPlan(by, catalog)
	if err != nil {
		return nil, err
	}
	p.src = src
	return p, nil
}

func (p *plan) report() Report {
	defined := slices.Clone(p.next.Catalog.Latest)
	for _, pattern := range p.next.Catalog.LatestDefaults {
		defined = append(defined, "DEFAULTS "+grammar.SpellText(pattern))
	}
	return Report{Defined: defined, Changes: p.old.Changes(p.next), Warnings: p.warnings()}
}

func (p *plan) warnings() []string {
	warnings := slices.Concat(p.next.Catalog.Warnings, p.findings.Warnings())
	if p.untyped == 0 {
		return warnings
	}
	return append(warnings,
		"the new text leaves "+fault.Plural(p.untyped, "dead letter")+" untyped; the bytes stay, and a replay validates them again")
}

// rehearse takes the lock.
func (p *plan) rehearse(ctx context.Context) error {
	c := p.core
	p.compile()
	needsSurvey := false
	err := c.space.withRoom(func() error {
		err := p.check()
		needsSurvey = p.needsSurvey()
		return err
	})
	if err != nil || !needsSurvey {
		return err
	}
	s := c.startSurvey(p)
	defer s.end()
	err = s.readBacklog(ctx)
	p.untyped = len(s.toUntype)
	return err
}

var errNeedsSurvey = errors.New("the backlog has yet to be checked")

// carryOut takes the lock.
func (p *plan) carryOut(ctx context.Context) error {
	c := p.core
	p.compile()
	p.buildNodes()
	c.largeCommits.Lock()
	err := c.space.withRoom(func() error {
		if err := p.check(); err != nil {
			return err
		}
		if p.needsSurvey() {
			return errNeedsSurvey
		}
		p.install()
		return nil
	})
	c.largeCommits.Unlock()
	if errors.Is(err, errNeedsSurvey) {
		s := c.startSurvey(p)
		err = s.installIfValid(ctx)
		s.end()
	}
	if err != nil {
		return err
	}
	for _, a := range p.adoptions {
		if err := a.run(); err != nil {
			return err
		}
	}
	for _, warning := range p.warnings() {
		c.cfg.Log.Warn("a definition needs attention", zap.String("warning", warning))
	}
	return c.Sync()
}

// An appliedFile is a definition file that was named at some start.
type appliedFile struct {
	record uint64
	sum    string
}

// DefineFile is Define for a file that is named at every start. It skips the file
// if it holds what it held when last applied, so that a restart never reverts a
// later change. A file that only moved counts as applied.
func (c *Core) DefineFile(ctx context.Context, path string, src source.Span) (report Report, applied bool, err error) {
	if err := c.defining.Acquire(ctx, 1); err != nil {
		return Report{}, false, err
	}
	defer c.defining.Release(1)
	digest := sha256.Sum256([]byte(src.String()))
	file := record.File{Path: path, SHA256: hex.EncodeToString(digest[:])}
	last, known := c.files[path]
	sameSum := func(f appliedFile) bool { return f.sum == file.SHA256 }
	if sameSum(last) {
		return Report{}, false, nil
	}
	if moved := !known && slices.ContainsFunc(slices.Collect(maps.Values(c.files)), sameSum); moved {
		c.lock()
		if c.space.admit(fileCost(file)) == nil { // or else at the next start
			c.rememberFile(file)
		}
		c.unlock()
		return Report{}, false, c.Sync()
	}

	p, err := c.planText(&access.Client{}, src)
	if err != nil {
		return Report{}, false, err
	}
	p.file = &file
	p.cost += fileCost(file)
	if err := p.carryOut(ctx); err != nil {
		return Report{}, false, err
	}
	return p.report(), true, nil
}

func fileCost(f record.File) int64 { return journal.Cost(len(record.Encode(f))) }

func (c *Core) rememberFile(f record.File) {
	id := c.journal.Replace(c.files[f.Path].record, record.KindFile, record.Encode(f))
	c.files[f.Path] = appliedFile{id, f.SHA256}
}
