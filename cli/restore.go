package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) restoreCommand() *cobra.Command {
	var to moment
	var dryRun bool
	command, flags := a.groupCommand("restore", "Take the whole group back to an epoch, or to a time",
		func(ctx context.Context, job *topology.Topology, group *runner.GroupRunner, _ []string) error {
			defer a.showProgress(ctx, "restoring", nil)()
			restored, err := restore(ctx, group, to, dryRun)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(restored)
			}
			return a.printRestored(dataflow.PlanOf(job), to, restored, dryRun)
		})
	flags.bindMember(command.Flags())
	flags.bindRewind(command.Flags())
	flags.bindMend(command.Flags())
	command.Flags().BoolVar(&dryRun, "dry-run", false, "make every check and say what would change, but change nothing")
	command.Flags().StringVar(&to.epoch, "epoch", "", "the epoch's number `N`, its name, or latest")
	command.Flags().StringVar(&to.at, "at", "", "in place of an epoch, a `TIME` such as 2026-01-31T09:00:00Z, up to which the input is replayed")
	a.bindJSON(command)
	return command
}

func restore(ctx context.Context, group *runner.GroupRunner, to moment, dryRun bool) (runner.Restored, error) {
	if err := to.check(); err != nil {
		return runner.Restored{}, err
	}
	if at, err := to.time(); err == nil && dryRun {
		return group.PreviewRestoreToTime(ctx, at)
	} else if err == nil {
		return group.RestoreToTime(ctx, at)
	}
	if to.epoch == "latest" && !dryRun {
		return group.RestoreToLatestCut(ctx)
	}
	if to.epoch == "" {
		return runner.Restored{}, wrongCallf("restore needs --epoch N, with a number or name that `epochs` lists, or --epoch latest, or --at TIME")
	}
	number, err := group.FindEpoch(ctx, to.epoch)
	if err != nil {
		return runner.Restored{}, err
	}
	if dryRun {
		return group.PreviewRestore(ctx, number)
	}
	return group.RestoreToEpoch(ctx, number)
}

func (a *app) printRestored(plan *plan.Plan, to moment, restored runner.Restored, dryRun bool) error {
	where := fmt.Sprint("epoch ", restored.Epoch.Epoch)
	if to.at != "" {
		where = fmt.Sprintf("%s, by a replay from %s", to.at, where)
	}
	if dryRun {
		fmt.Fprintf(a.out, "Job %s can be restored to %s. Nothing has changed.\n", plan.Name, where)
		return a.printMended(restored.Output, "would be")
	}
	fmt.Fprintf(a.out, "Restored job %s to %s, on timeline %d.\n", plan.Name, where, restored.Timeline)
	if err := a.printMended(restored.Output, "were"); err != nil {
		return err
	}
	if restored.Epoch.Undone {
		fmt.Fprintf(a.out, "An earlier restore had undone epoch %d. Unkeyed output from before it is not sent again.\n", restored.Epoch.Epoch)
	}
	if restored.Members > 0 {
		fmt.Fprintf(a.out, "Members running: %d. They have this version, and go on from there.\n", restored.Members)
	}
	var rows [][]string
	for _, topic := range slices.Sorted(maps.Keys(restored.Offsets)) {
		cut := restored.Offsets[topic]
		for _, partition := range slices.Sorted(maps.Keys(restored.Before[topic])) {
			if from, to := cut[partition], restored.Before[topic][partition]; from < to {
				rows = append(rows, []string{topic, fmt.Sprint(partition), fmt.Sprintf("%d to %d", from, to-1)})
			}
		}
	}
	if len(rows) == 0 {
		fmt.Fprintln(a.out, "The job stood no further than that, so no input is read again.")
		return nil
	}
	fmt.Fprintf(a.out, "The output for this input will be sent again to %s, with the header varve-timeline: %d.\n\n", listText(plan.Outputs), restored.Timeline)
	return a.printTable([]string{"TOPIC", "PARTITION", "OFFSETS"}, rows)
}
