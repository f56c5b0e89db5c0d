package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/topology"
)

func (a *app) cutOverCommand() *cobra.Command {
	var (
		flags       jobFlags
		name, state string
		command     *cobra.Command
	)
	command = a.jobCommand("cut-over", "Give a stopped job the state and results of a backfill",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			if name == "" || state == "" {
				return wrongCallf("cut-over needs --from with the --name that the backfill ran under, and --from-state with its store")
			}
			theirs := flags
			theirs.storeFlags = flags.beside(state)
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			a.naming = nameFlags{name: name}
			forked, _, err := a.job(command, command.Flags().Args())
			if err != nil {
				return wrongCall{err}
			}
			backfill, err := theirs.newRunner(forked, a)
			if err != nil {
				return fmt.Errorf("--from-state: %w", err)
			}
			defer a.showProgress(ctx, "cutting over", nil)()
			done, err := group.CutOver(ctx, backfill)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(done)
			}
			fmt.Fprintf(a.out, "Job %s now has the state of %s, as its epoch %d. Start it with this pipeline.\n", job.Name(), name, done.Epoch.Epoch)
			return a.printMended(done.Output, "were")
		})
	flags.bindMember(command.Flags())
	flags.bindRewind(command.Flags())
	flags.bindMend(command.Flags())
	command.Flags().StringVar(&name, "from", "", "the `NAME` that the backfill ran under (required)")
	command.Flags().StringVar(&state, "from-state", "", "the backfill's `DIR` or s3://BUCKET/PREFIX (required)")
	a.bindJSON(command)
	return command
}

// beside returns the flags of a second store. The endpoint serves whichever of the two is on S3.
func (f *storeFlags) beside(state string) storeFlags {
	other := storeFlags{state: state}
	if isOnS3(state) {
		other.s3Endpoint = f.s3Endpoint
		if !isOnS3(f.state) {
			f.s3Endpoint = ""
		}
	}
	return other
}
