package runner

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/state/spill"
)

const defaultSegmentCacheMiB = 1024

func (r *GroupRunner) cacheSegments() {
	if !r.store.Engine.IsRemote() || r.config.SegmentCacheMiB < 0 {
		return
	}
	limit := int64(cmp.Or(r.config.SegmentCacheMiB, defaultSegmentCacheMiB)) << 20
	r.segments.Start(spill.Of(r.config.StateCache).SpoolDir(), limit, func(cause error) {
		r.config.Logger.Warn("segments are no longer cached, since the local disk failed", zap.Error(cause))
	})
}
