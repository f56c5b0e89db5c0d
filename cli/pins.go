package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) pinCommand() *cobra.Command {
	var (
		flags jobFlags
		which moment
	)
	command := a.jobCommand("pin NAME", "Keep an epoch under a name, outside retention",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if err := segstore.CheckPinName(args[0]); err != nil {
				return wrongCall{err}
			}
			if err := which.check(); err != nil {
				return err
			}
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			epoch, err := group.FindEpoch(ctx, which.epoch)
			if err != nil {
				return err
			}
			if err := group.Pin(ctx, args[0], epoch); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Pinned epoch %d as %s.\n", epoch, args[0])
			return nil
		})
	flags.bindJob(command.Flags())
	command.Flags().StringVar(&which.epoch, "epoch", segstore.Latest, "the epoch's number `N`, its name, or latest")
	return command
}

func (a *app) unpinCommand() *cobra.Command {
	command, flags := a.groupCommand("unpin NAME", "Give a named epoch back to retention",
		func(ctx context.Context, _ *topology.Topology, group *runner.GroupRunner, args []string) error {
			if err := group.Unpin(ctx, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Unpinned %s.\n", args[0])
			return nil
		})
	flags.bindJob(command.Flags())
	return command
}

// pinnedText ends a sentence about deleting the job's epochs. It is empty without pins.
func pinnedText(ctx context.Context, group *runner.GroupRunner) (string, error) {
	pins, err := group.Pins(ctx)
	if len(pins) == 0 {
		return "", err
	}
	var names []string
	for _, pin := range pins {
		names = append(names, pin.Name)
	}
	return ", including those pinned as " + listText(names), err
}
