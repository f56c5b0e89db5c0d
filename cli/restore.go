package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) restoreCommand() *cobra.Command {
	var (
		flags  jobFlags
		epoch  string
		asJSON bool
	)
	command := a.jobCommand("restore", "Take the whole group back to an epoch",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			group, err := flags.newRunner(job, a.logger)
			if err != nil {
				return err
			}
			defer a.showProgress(ctx, "restoring", nil)()
			restored, err := restore(ctx, group, epoch)
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(restored)
			}
			return a.printRestored(dataflow.PlanOf(job), restored)
		})
	flags.bindMember(command.Flags())
	flags.bindRewind(command.Flags())
	command.Flags().StringVar(&epoch, "epoch", "", "the epoch's number `N`, or latest (required)")
	bindJSON(command, &asJSON)
	return command
}

func restore(ctx context.Context, group *runner.GroupRunner, epoch string) (runner.Restored, error) {
	if epoch == "latest" {
		return group.RestoreToLatestCut(ctx)
	}
	number, ok := parseEpoch(epoch)
	if !ok {
		return runner.Restored{}, wrongCallf("restore needs --epoch N, with a number that `epochs` lists, or --epoch latest")
	}
	return group.RestoreToEpoch(ctx, number)
}

func parseEpoch(text string) (epoch int64, ok bool) {
	epoch, err := strconv.ParseInt(text, 10, 64)
	return epoch, err == nil && epoch >= 0
}

func (a *app) printRestored(plan *dataflow.Plan, restored runner.Restored) error {
	fmt.Fprintf(a.out, "Restored job %s to epoch %d, on timeline %d.\n", plan.Name, restored.Epoch.Epoch, restored.Timeline)
	var rows [][]string
	for _, topic := range slices.Sorted(maps.Keys(restored.Epoch.Offsets)) {
		cut := restored.Epoch.Offsets[topic]
		for _, partition := range slices.Sorted(maps.Keys(cut)) {
			if from, to := cut[partition], restored.Before[topic][partition]; from < to {
				rows = append(rows, []string{topic, fmt.Sprint(partition), fmt.Sprintf("%d to %d", from, to-1)})
			}
		}
	}
	if len(rows) == 0 {
		fmt.Fprintln(a.out, "The job stood no further than the epoch, so this restore sends no output again.")
		return nil
	}
	fmt.Fprintf(a.out, "The output for this input will be sent again to %s, with the header varve-timeline: %d.\n\n", listText(plan.Outputs), restored.Timeline)
	return a.printTable([]string{"TOPIC", "PARTITION", "OFFSETS"}, rows)
}
