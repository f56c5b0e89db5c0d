package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) stateDiffCommand() *cobra.Command {
	r := &stateReader{app: a}
	var from, to string
	command := a.jobCommand("diff NODE", "Print the keys that were added, changed or removed between two moments, as JSON lines",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if _, err := dataflow.PlanOf(job).Catalog(args[0]); err != nil {
				return wrongCall{err}
			}
			if from == "" {
				return wrongCallf("diff needs --from, with an epoch's number or name, latest, or a time")
			}
			if err := momentOf(to).check(); err != nil {
				return err
			}
			r.moment = momentOf(from)
			return r.read(ctx, job, func(group *runner.GroupRunner, earlier *runner.Snapshot) error {
				later, err := momentOf(to).open(ctx, group)
				if err != nil {
					return err
				}
				defer later.Close()
				return r.printDiff(ctx, earlier, later, args[0])
			})
		})
	r.bindJob(command.Flags())
	command.Flags().StringVar(&from, "from", "", "the earlier `MOMENT`: an epoch's number or name, latest, or a time (required)")
	command.Flags().StringVar(&to, "to", "", "the later `MOMENT`; the last commit by default")
	return command
}

func (r *stateReader) printDiff(ctx context.Context, earlier, later *runner.Snapshot, node string) error {
	text := func(row *columnar.Batch) []byte {
		if row == nil {
			return []byte("null")
		}
		return jsoncodec.NewEncoder(row.Schema).AppendRow(nil, row.Columns, 0)
	}
	counts := map[string]int{}
	err := earlier.Diff(ctx, later, node, func(before, after *columnar.Batch) error {
		change := "changed"
		if before == nil {
			change = "added"
		} else if after == nil {
			change = "removed"
		}
		counts[change]++
		r.rows.Add(1)
		_, err := fmt.Fprintf(r.out, `{"change":%q,"before":%s,"after":%s}`+"\n", change, text(before), text(after))
		return err
	})
	if err == nil {
		r.logger.Info("compared", zap.Int("added", counts["added"]), zap.Int("changed", counts["changed"]), zap.Int("removed", counts["removed"]))
	}
	return err
}
