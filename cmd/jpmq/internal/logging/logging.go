// Package logging builds the broker's log. An entry is always one line, whatever text a
// client puts in it, and no client can flood the log by repeating a mistake.
package logging

import (
	"io"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/jpmq/jpmq/internal/audit"
	"github.com/jpmq/jpmq/internal/printable"
)

// Of the entries with one level and message, each second admits the first burst, and
// then one in sampleEvery.
const (
	burst       = 50
	sampleEvery = 1000
)

// Options choose the form of a log.
type Options struct {
	Level    zapcore.Level
	Readable bool // for a person; otherwise JSON
	Complete bool // no sampling: a frame trace with gaps would mislead
}

// New returns a logger that writes to w.
func New(w io.Writer, opts Options) *zap.Logger {
	cfg := zap.NewProductionEncoderConfig()
	cfg.EncodeTime = zapcore.ISO8601TimeEncoder
	cfg.EncodeDuration = zapcore.StringDurationEncoder
	encoder := zapcore.NewJSONEncoder(cfg)
	if opts.Readable {
		cfg.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		cfg.EncodeLevel = zapcore.CapitalLevelEncoder
		cfg.ConsoleSeparator = "  "
		encoder = zapcore.NewConsoleEncoder(cfg)
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(escaper{w})), opts.Level)
	if !opts.Complete {
		core = sampler{zapcore.NewSamplerWithOptions(core, time.Second, burst, sampleEvery), core}
	}
	return zap.New(core)
}

// A sampler spares the audit's record of logins and changes. Failed logins are sampled,
// since anyone can cause those.
type sampler struct {
	zapcore.Core
	whole zapcore.Core
}

func (s sampler) With(fields []zapcore.Field) zapcore.Core {
	return sampler{s.Core.With(fields), s.whole.With(fields)}
}

func (s sampler) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if entry.LoggerName == audit.Name && entry.Level == zapcore.InfoLevel {
		return s.whole.Check(entry, checked)
	}
	return s.Core.Check(entry, checked)
}

// An escaper finishes zap's job. Both encoders write fields as JSON, which leaves DEL,
// the C1 controls and the direction switches raw. Their escapes are valid JSON too.
type escaper struct{ w io.Writer }

func (e escaper) Write(entry []byte) (int, error) {
	if _, err := io.WriteString(e.w, printable.Text(string(entry))); err != nil {
		return 0, err
	}
	return len(entry), nil
}
