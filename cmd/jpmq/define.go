package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/jpmq/jpmq/cmd/jpmq/internal/client"
	"github.com/jpmq/jpmq/typesys/source"
)

type defineCmd struct {
	Files  []input `arg:"" name:"file" sep:"none" help:"Definition files; - is standard input."`
	DryRun bool    `help:"Give the verdict that applying would, print what would be added and replaced, and change nothing."`
	connectionFlags
}

func (*defineCmd) Help() string {
	return `Files are applied in order, each whole or not at all. The first that fails stops the rest.

Examples:

  jpmq define examples/orders.jpmq
  jpmq define --dry-run examples/orders.jpmq
  echo 'DEFINE QUEUE jobs; END;' | jpmq define -`
}

func (c *defineCmd) Validate() error {
	if c.DryRun && len(c.Files) > 1 {
		return errors.New("--dry-run takes one file, since the verdict on a later one depends on applying the earlier; to judge them as one text, use cat FILE... | jpmq define --dry-run -")
	}
	return nil
}

func (c *defineCmd) Run() error {
	for _, file := range c.Files {
		if err := file.check(); err != nil {
			return err
		}
	}
	ctx := context.Background()
	conn, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	definer, err := conn.Definer(ctx, c.DryRun)
	if err != nil {
		return err
	}
	for i, file := range c.Files {
		if err := c.define(ctx, definer, file); err != nil {
			notef("%v", err)
			for _, skipped := range c.Files[i+1:] {
				notef("skipped %s", skipped)
			}
			return errReported
		}
	}
	return nil
}

func (c *defineCmd) define(ctx context.Context, definer client.Definer, file input) error {
	limit := definer.MaxMessageSize()
	text, err := readDefinitions(file, limit)
	if len(text) > limit {
		err = fmt.Errorf("the text is over the broker's limit of %d bytes (--max-message-size)", limit)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	report, err := definer.Define(ctx, text)
	if rejection, ok := errors.AsType[client.Rejection](err); ok {
		return errors.New(nameErrors(file.String(), string(rejection)))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return c.show(file, report)
}

func (c *defineCmd) show(file input, report client.Report) error {
	if c.DryRun {
		if err := printText(report.Changes); err != nil {
			return err
		}
	}
	for warning := range strings.Lines(report.Warnings) {
		notef("warning: %s", strings.TrimSuffix(warning, "\n"))
	}
	switch {
	case !c.DryRun:
		notef("applied %s", file)
	case report.Changes == "":
		notef("%s would apply, and change nothing", file)
	default:
		notef("%s would apply; nothing was changed", file)
	}
	return nil
}

// readDefinitions stops one byte past the limit, which is enough for the text to be refused.
func readDefinitions(file input, limit int) (string, error) {
	r, err := file.open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(source.NewReader(r), int64(limit)+1))
	return string(text), err
}

// positionedError matches one of the broker's errors: its head, and then the source
// line and caret, so that a source line is never taken for a head.
var positionedError = regexp.MustCompile(`(?m)^\d+:\d+: .*(\n.*\n *\^$)?`)

// nameErrors puts a file's name on the errors of a broker, which saw only its text.
func nameErrors(name, description string) string {
	named := positionedError.ReplaceAllStringFunc(description, func(e string) string { return name + ":" + e })
	if !strings.HasPrefix(named, name+":") {
		named = name + ": " + named
	}
	return named
}
