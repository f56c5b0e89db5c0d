package cli

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/columnar/jsoncodec"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func (a *app) stateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "state", Short: "Read the job's state", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return wrongCallf("state needs a subcommand: dump") },
	}
	command.AddCommand(a.stateDumpCommand())
	return command
}

func (a *app) stateDumpCommand() *cobra.Command {
	var (
		flags     jobFlags
		epochText string
	)
	command := a.jobCommand("dump NODE", "Print a node's state as JSON lines, one per key",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if _, err := dataflow.PlanOf(job).StatefulNode(args[0]); err != nil {
				return wrongCall{err}
			}
			epoch, ok := parseEpoch(epochText)
			if epochText == "" {
				epoch = statestore.LiveEpoch
			} else if !ok {
				return wrongCallf("--epoch takes a number that `epochs` lists, not %q", epochText)
			}
			group, err := flags.newRunner(job, a.logger)
			if err != nil {
				return err
			}
			return a.dump(ctx, group, args[0], epoch)
		})
	flags.bindJob(command.Flags())
	command.Flags().StringVar(&epochText, "epoch", "", "read epoch `N`, which needs no brokers, in place of the last commit")
	return command
}

func (a *app) dump(ctx context.Context, group *runner.GroupRunner, node string, epoch int64) error {
	var rows atomic.Int64
	defer a.showProgress(ctx, "reading state", func() []zap.Field { return []zap.Field{zap.Int64("rows", rows.Load())} })()
	var line []byte
	return group.ReadState(ctx, node, epoch, func(batch *columnar.Batch) error {
		encoder := jsoncodec.NewEncoder(batch.Schema)
		for row := range batch.Rows {
			line = append(encoder.AppendRow(line[:0], batch.Columns, row), '\n')
			if _, err := a.out.Write(line); err != nil {
				return err
			}
		}
		rows.Add(int64(batch.Rows))
		return context.Cause(ctx)
	})
}
