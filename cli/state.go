package cli

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) stateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "state", Short: "Read, export or import the job's state", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return wrongCallf("state needs a subcommand: get, dump, diff, export or import")
		},
	}
	command.AddCommand(a.stateGetCommand(), a.stateDumpCommand(), a.stateDiffCommand(), a.exportCommand(), a.importCommand())
	return command
}

// stateReader is what the commands that read state share.
type stateReader struct {
	*app
	jobFlags
	moment
	rows atomic.Int64
}

// read opens a moment for use, and reports progress meanwhile.
func (r *stateReader) read(ctx context.Context, job *topology.Topology, use func(*runner.GroupRunner, *runner.Snapshot) error) error {
	if err := r.check(); err != nil {
		return err
	}
	group, err := r.newRunner(job, r.app)
	if err != nil {
		return err
	}
	defer r.showReading(ctx)()
	snapshot, err := r.open(ctx, group)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return use(group, snapshot)
}

func (r *stateReader) showReading(ctx context.Context) (stop func()) {
	return r.showProgress(ctx, "reading state", func() []zap.Field { return []zap.Field{zap.Int64("rows", r.rows.Load())} })
}

func (r *stateReader) printRows(batch *columnar.Batch) error {
	encoder := jsoncodec.NewEncoder(batch.Schema)
	for row := range batch.Rows {
		if _, err := r.out.Write(append(encoder.AppendRow(r.out.AvailableBuffer(), batch.Columns, row), '\n')); err != nil {
			return err
		}
	}
	r.rows.Add(int64(batch.Rows))
	return nil
}

func (a *app) stateDumpCommand() *cobra.Command {
	r := &stateReader{app: a}
	command := a.jobCommand("dump NODE", "Print a node's state as JSON lines, one per key",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if _, err := dataflow.PlanOf(job).Catalog(args[0]); err != nil {
				return wrongCall{err}
			}
			return r.read(ctx, job, func(_ *runner.GroupRunner, s *runner.Snapshot) error {
				return s.Read(ctx, args[0], func(batch *columnar.Batch) error {
					if err := r.printRows(batch); err != nil {
						return err
					}
					return context.Cause(ctx)
				})
			})
		})
	r.bindJob(command.Flags())
	r.bindMoment(command.Flags())
	return command
}

func (a *app) stateGetCommand() *cobra.Command {
	r := &stateReader{app: a}
	var nulls []string
	command := a.jobCommand("get NODE [KEY...]", "Print one key's state as JSON lines; KEY is a value for each key column",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			key, err := parseKey(dataflow.PlanOf(job), args[0], args[1:], nulls)
			if err != nil {
				return wrongCall{err}
			}
			return r.read(ctx, job, func(_ *runner.GroupRunner, s *runner.Snapshot) error {
				if err := s.Get(ctx, args[0], key, r.printRows); err != nil || r.rows.Load() > 0 {
					return err
				}
				return fmt.Errorf("node %q has no such key", args[0])
			})
		})
	r.bindJob(command.Flags())
	r.bindMoment(command.Flags())
	command.Flags().StringSliceVar(&nulls, "null", nil, "a key `COLUMN` that is null, and has no value among the arguments")
	return command
}

func parseKey(plan *plan.Plan, node string, texts, nulls []string) ([]any, error) {
	c, err := plan.Catalog(node)
	if err != nil {
		return nil, err
	}
	keys, err := lookup.KeysOfTexts(c.Key, texts, nulls)
	if err = cmp.Or(c.CheckLookup(), err); err == nil && len(keys) > 1 {
		err = fmt.Errorf("its key is (%s), and %d values were given: give one key", c.Key, len(texts))
	}
	if err == nil {
		_, err = lookup.KeysOf(c.Key, keys)
	}
	if err != nil {
		return nil, fmt.Errorf("node %q: %w", node, err)
	}
	return keys[0], nil
}
