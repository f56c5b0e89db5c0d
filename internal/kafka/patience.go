package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
)

// outagePatience outlasts a broker's restart.
const outagePatience = 2 * time.Minute

// WaitOutOutages makes each question outlast a broker that is down. It is for a command, before its
// first question. A member does without, since it starts again by itself and must not hold up its group.
func (c *Cluster) WaitOutOutages() { c.patience = outagePatience }

// ask puts a question that changes nothing, and repeats it for as long as the cluster's patience lasts.
func (c *Cluster) ask(ctx context.Context, question func(context.Context) error) error {
	var backoff retry.Backoff
	for started := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, 2*requestTimeout)
		err := question(attempt)
		cancel()
		if err == nil || isFinal(err) || ctx.Err() != nil || time.Since(started) >= c.patience {
			return err
		}
		delay := backoff.Next()
		c.logger.Warn("waiting for the brokers", zap.Duration("retry_in", delay), zap.Error(err))
		if retry.Sleep(ctx, delay) != nil {
			return err
		}
	}
}

// isFinal reports that asking again would not help.
func isFinal(err error) bool {
	answered, ok := errors.AsType[*kerr.Error](err)
	return ok && !answered.Retriable || errors.As(err, new(finalError)) || fatal.Is(err)
}
