// Package logerrors changes the errors that a logger is given.
package logerrors

import (
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Reword returns a logger that passes each error of an entry through a function.
func Reword(logger *zap.Logger, reword func(error) error) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return rewording{core, reword} }))
}

type rewording struct {
	zapcore.Core
	reword func(error) error
}

func (r rewording) With(fields []zap.Field) zapcore.Core {
	return rewording{r.Core.With(fields), r.reword}
}

func (r rewording) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if r.Enabled(entry.Level) {
		return checked.AddCore(entry, r)
	}
	return checked
}

// Write checks again, since the core within may sample, or be several with levels of their own.
func (r rewording) Write(entry zapcore.Entry, fields []zap.Field) error {
	fields = slices.Clone(fields)
	for i, field := range fields {
		if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
			fields[i].Interface = r.reword(err)
		}
	}
	r.Core.Check(entry, nil).Write(fields...)
	return nil
}
