package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) leasesCommand() *cobra.Command {
	var breakID string
	command, flags := a.groupCommand("leases", "List the leases that keep epochs from retention, or break one",
		func(ctx context.Context, _ *topology.Topology, group *runner.GroupRunner, _ []string) error {
			if breakID == "" {
				return a.printLeases(ctx, group)
			}
			if err := group.BreakLease(ctx, breakID); err != nil {
				return err
			}
			fmt.Fprintf(a.out, "Broke lease %s.\n", breakID)
			return nil
		})
	flags.bindJob(command.Flags())
	command.Flags().StringVar(&breakID, "break", "", "end the lease with this `ID`, whoever holds it")
	a.bindJSON(command)
	return command
}

func (a *app) printLeases(ctx context.Context, group *runner.GroupRunner) error {
	leases, err := group.Leases(ctx)
	if err != nil {
		return err
	}
	if a.asJSON {
		return a.printJSON(leases)
	}
	rows := make([][]string, len(leases))
	for i, lease := range leases {
		expires := "when broken"
		if lease.ForRestore {
			expires = "when its restore ends"
		} else if !lease.Expires.IsZero() {
			expires = timeText(lease.Expires)
		}
		rows[i] = []string{lease.ID, fmt.Sprint(lease.Epoch), lease.Holder, expires}
	}
	return a.printTable([]string{"ID", "EPOCH", "HOLDER", "EXPIRES"}, rows)
}
