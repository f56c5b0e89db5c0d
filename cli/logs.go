package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// quietLogs is the annotation of a command that logs only warnings by default.
	quietLogs        = "quiet-logs"
	progressInterval = 2 * time.Second
)

// logs is everything that goes to standard error.
type logs struct {
	format, level string
	logger        *zap.Logger
	// progress stays on under a command's quiet default, and follows only --log-level.
	progress *zap.Logger
}

func (l *logs) bindLogFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.format, "log-format", "console", "the log's `FORMAT`: console or json")
	flags.StringVar(&l.level, "log-level", "", "the lowest `LEVEL` to log: debug, info, warn or error; info by default, and warn in try")
}

func (l *logs) openLogs(command *cobra.Command) error {
	config := zap.NewProductionEncoderConfig()
	config.TimeKey, config.EncodeTime, config.EncodeDuration = "time", zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch l.format {
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	case "console":
		config.EncodeLevel, config.ConsoleSeparator = zapcore.CapitalLevelEncoder, " "
		encoder = zapcore.NewConsoleEncoder(config)
	default:
		return fmt.Errorf("--log-format is console or json, not %q", l.format)
	}
	chosen, err := zapcore.ParseLevel(cmp.Or(l.level, "info"))
	if err != nil || chosen > zapcore.ErrorLevel {
		return fmt.Errorf("--log-level is debug, info, warn or error, not %q", l.level)
	}
	l.progress = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), chosen))
	l.logger = l.progress
	if l.level == "" && command.Annotations[quietLogs] != "" {
		l.logger = l.logger.WithOptions(zap.IncreaseLevel(zapcore.WarnLevel))
	}
	return nil
}

func (l *logs) logFailure(program string, err error) {
	if l.format == "json" {
		l.logger.Error(err.Error())
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", program, err)
}

// showProgress logs a message at intervals until stop is called, so quick work shows nothing.
func (l *logs) showProgress(ctx context.Context, message string, details func() []zap.Field) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	started, stopped := time.Now(), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			var fields []zap.Field
			if details != nil {
				fields = details()
			}
			l.progress.Info(message, append(fields, zap.Duration("elapsed", time.Since(started).Round(time.Second)))...)
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
