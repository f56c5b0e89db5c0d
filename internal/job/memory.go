package job

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/job/member"
)

// memoryLimit is the container's, or GOMEMLIMIT if that is lower. Without either it is the largest int64.
func memoryLimit() int64 {
	limit := debug.SetMemoryLimit(-1)
	if container, err := memlimit.FromCgroup(); err == nil && container < uint64(limit) {
		return int64(container)
	}
	return limit
}

// watchMemory warns while there is still time. The garbage collector lets the heap double, and
// a merge holds a partition's state again, so trouble starts at about a third of the limit, and it warns at a quarter.
func (r *Runner) watchMemory(ctx context.Context, session *member.Session) {
	limit := memoryLimit()
	for warnAt := limit / 4; retry.Sleep(ctx, time.Second) == nil; {
		var held int64
		owned, _ := session.Progress()
		for _, progress := range owned {
			for _, node := range progress.Nodes {
				held += node.StateBytes
			}
		}
		if held > warnAt {
			r.Logger.Warn("state is on its way to the memory limit: cap it with --state-memory (StateCache in Go), or add members",
				zap.Int64("state_bytes", held), zap.Int64("limit_bytes", limit))
			warnAt = held + held/4
		}
	}
}
