package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) cutCommand() *cobra.Command {
	command, flags := a.groupCommand("cut", "Take an epoch now, and print its number",
		func(ctx context.Context, _ *topology.Topology, group *runner.GroupRunner, _ []string) error {
			defer a.showProgress(ctx, "waiting for every partition to save the epoch", nil)()
			epoch, err := group.Cut(ctx)
			if err != nil {
				return err
			}
			fmt.Fprintln(a.out, epoch.Epoch)
			return nil
		})
	flags.bindMember(command.Flags())
	return command
}
