package commit

import (
	"context"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/scope"
)

// tableDebt is a confirmed commit's writes to external tables. The commit's
// number fences them, so whoever knows of the commit may apply them, at any time.
type tableDebt struct {
	writes []scope.Writes
	fence  scope.Fence
}

func tableDebtOf(writes []scope.Writes, h Header, seq uint64) tableDebt {
	return tableDebt{writes, scope.Fence{Job: h.Job, Partition: h.Partition, Commit: int64(seq)}}
}

// apply treats no failure as fatal: the writes are committed, and must land once the table is mended.
func (d tableDebt) apply(ctx context.Context) error {
	for _, writes := range d.writes {
		if err := writes.Apply(ctx, d.fence); err != nil {
			return err
		}
	}
	return nil
}

func (o *Owner) payTables(ctx context.Context) error {
	var owed tableDebt
	if err := o.locked(ctx, func() error { owed = o.debt.tables; return nil }); err != nil || len(owed.writes) == 0 {
		return err
	}
	if err := owed.apply(ctx); err != nil {
		return err
	}
	return o.locked(ctx, func() error { o.debt.tables = tableDebt{}; return nil })
}

// settleTables applies the writes of a commit that a restore is about to replace.
func (j *Job) settleTables(ctx context.Context, last *stored) error {
	if len(j.Plan.WrittenTables()) == 0 {
		return nil
	}
	flow, err := j.openFlow(ctx, last.header.Partition, last, last.header.Timeline)
	if err != nil {
		return err
	}
	j.Logger.Info("applying the last commit to its tables before the restore", zap.Int32("partition", last.header.Partition))
	return tableDebtOf(flow.TakeLoadedWrites(), last.header, last.commit.Seq).apply(ctx)
}
