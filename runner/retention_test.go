package runner_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
)

func TestAStopFinishesTheRetentionThatItInterrupts(t *testing.T) {
	w := ranWorld(t, 2)
	r := w.rig()
	var interrupted atomic.Bool
	reclaiming, released := make(chan struct{}), make(chan struct{})
	r.bucket.Before(func(ctx context.Context, op faults.Op, name string) error {
		if op != faults.Put || !strings.Contains(name, "retired") || interrupted.Swap(true) {
			return nil
		}
		close(reclaiming)
		select {
		case <-released:
		case <-w.Context().Done():
		}
		return ctx.Err()
	})
	m := r.start(func(c *runner.Config) {
		c.Store = segstore.FacadeOf(segstore.New(r.bucket, segstore.Options{KeepEpochs: 1}))
	})
	m.awaitOwning(2)
	w.cut()
	w.awaitClosed("retention to begin", reclaiming)
	m.cancel()
	r.awaitLogged("partitions saved and released", 1)
	close(released)
	require.NoError(t, m.wait())
	require.Equal(t, []int64{2}, w.epochNumbers())
}
