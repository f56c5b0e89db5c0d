// Package toslog sends a zap logger's entries to log/slog.
package toslog

import (
	"context"
	"log/slog"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// New returns a logger that passes on the entries from a level up.
func New(to *slog.Logger, least slog.Level) *zap.Logger { return zap.New(core{to.Handler(), least}) }

type core struct {
	to    slog.Handler
	least slog.Level
}

// levelOf goes by info being 0 in both, and slog's levels being 4 apart.
func levelOf(level zapcore.Level) slog.Level { return slog.Level(4 * level) }

func attrsOf(fields []zap.Field) (attrs []slog.Attr) {
	for _, field := range fields {
		encoded := zapcore.NewMapObjectEncoder()
		field.AddTo(encoded)
		if value, ok := encoded.Fields[field.Key]; ok {
			attrs = append(attrs, slog.Any(field.Key, value))
		}
	}
	return attrs
}

func (c core) Enabled(level zapcore.Level) bool {
	return levelOf(level) >= c.least && c.to.Enabled(context.Background(), levelOf(level))
}

func (c core) With(fields []zap.Field) zapcore.Core {
	return core{c.to.WithAttrs(attrsOf(fields)), c.least}
}

func (c core) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c core) Write(entry zapcore.Entry, fields []zap.Field) error {
	record := slog.NewRecord(entry.Time, levelOf(entry.Level), entry.Message, 0)
	record.AddAttrs(attrsOf(fields)...)
	return c.to.Handle(context.Background(), record)
}

func (core) Sync() error { return nil }
