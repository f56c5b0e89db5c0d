package commit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/scope"
)

// tableWrites is a confirmed commit's writes to external tables. The commit's
// number fences them, so whoever knows of the commit may apply them, at any time.
type tableWrites struct {
	writes []scope.Writes
	fence  scope.Fence
}

func tableWritesOf(writes []scope.Writes, h protocol.Header, seq uint64) tableWrites {
	return tableWrites{writes, scope.Fence{Job: h.Job, Partition: h.Partition, Commit: int64(seq)}}
}

// apply treats no failure as fatal: the writes are committed, and must land once the table is mended.
func (t tableWrites) apply(ctx context.Context) error {
	for _, writes := range t.writes {
		if err := writes.Apply(ctx, t.fence); err != nil {
			return err
		}
	}
	return nil
}

func (o *Owner) writeTables(ctx context.Context) error {
	var owed tableWrites
	if err := o.locked(ctx, func() error { owed = o.postCommit.tables; return nil }); err != nil || len(owed.writes) == 0 {
		return err
	}
	if err := owed.apply(ctx); err != nil {
		return err
	}
	// One more commit, with no writes, frees the next version of the job to change the tables.
	return o.locked(ctx, func() error {
		o.postCommit.tables = tableWrites{}
		o.noteChanges(true)
		return nil
	})
}

func (j *Job) tablesOf(all []scope.Writes) map[string]plan.TableWriter {
	if len(all) == 0 {
		return nil
	}
	writers := j.Plan.TableWriters()
	maps.DeleteFunc(writers, func(table string, _ plan.TableWriter) bool {
		return !slices.ContainsFunc(all, func(w scope.Writes) bool { return w.Name == table })
	})
	return writers
}

// errUnwritten is a refusal that not even a restore overrides.
var errUnwritten = errors.New("may not be in it yet, and this version of the job cannot make them: run `cut` with the old version, and then start this one")

// checkTables refuses a commit whose writes this version would make differently, or not at all.
func (j *Job) checkTables(h protocol.Header) error {
	for table := range h.Tables {
		if err := CheckTable(j.Plan, h, table); err != nil {
			return err
		}
	}
	return nil
}

// CheckTable is that refusal for one of the header's tables.
func CheckTable(p *plan.Plan, h protocol.Header, table string) error {
	was := h.Tables[table]
	claims, err := p.Claims(map[string]plan.Shape{was.Node: h.Nodes[was.Node]})
	if is := p.TableWriters()[table]; err != nil || is.Columns != was.Columns || is.Node != claims[was.Node] {
		return fatal.Errorf("the last writes of node %q to table %q %w", was.Node, table, errUnwritten)
	}
	return nil
}

// settleTables applies the writes of a commit that is about to be replaced.
func (j *Job) settleTables(ctx context.Context, last *backend.Stored) error {
	if last == nil || len(last.Header.Tables) == 0 {
		return nil
	}
	if err := j.checkTables(last.Header); err != nil {
		return err
	}
	// The other nodes need not fit.
	writers := *last
	writers.Header.Nodes = map[string]plan.Shape{}
	for _, writer := range last.Header.Tables {
		writers.Header.Nodes[writer.Node] = last.Header.Nodes[writer.Node]
	}
	flow, err := j.openFlow(ctx, last.Header.Partition, &writers, loadOptions{timeline: last.Header.Timeline})
	if err != nil {
		return err
	}
	defer flow.Close()
	return tableWritesOf(flow.TakeLoadedWrites(), last.Header, last.Commit.Seq).apply(ctx)
}

// SettleTables applies the writes of a partition's last commit before a reset. Those of a commit that cannot be read are given up.
func (j *Job) SettleTables(ctx context.Context, partition int32) error {
	err := j.AtLastCommit(ctx, partition, func(last *backend.Stored) error { return j.settleTables(ctx, last) })
	if fatal.Is(err) && !errors.Is(err, errUnwritten) {
		j.Logger.Warn("the tables may lack the last commit's writes", zap.Int32("partition", partition), zap.Error(err))
		return nil
	}
	return err
}
