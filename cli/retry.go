package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) retryCommand() *cobra.Command {
	var late bool
	command, flags := a.groupCommand("retry", "Send dead letters or late rows through the mended job, each once",
		func(ctx context.Context, _ *topology.Topology, group *runner.GroupRunner, _ []string) error {
			defer a.showProgress(ctx, "sending the letters through the job", nil)()
			retry := group.RetryDeadLetters
			if late {
				retry = group.RetryLateRows
			}
			done, err := retry(ctx)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(done)
			}
			a.printRetried(done)
			return nil
		})
	flags.bindMember(command.Flags())
	command.Flags().BoolVar(&late, "late", false, "retry the late rows, in place of the dead letters")
	a.bindJSON(command)
	return command
}

func (a *app) printRetried(done runner.Retried) {
	var total int64
	for _, left := range done.Left {
		total += left.Count
	}
	fmt.Fprintf(a.out, "Sent: %d. Retried before: %d. Left: %d.\n", done.Sent, done.Repeats, total)
	if done.SetAside > 0 {
		fmt.Fprintf(a.out, "Of those sent, a later node set aside %d as bad or late: see the job's newest dead letters and late rows.\n", done.SetAside)
	}
	for _, left := range done.Left {
		fmt.Fprintf(a.out, "%d left because %s.\n", left.Count, left.Reason)
		if left.Example != "" {
			fmt.Fprintf(a.out, "  One is %s\n", left.Example)
		}
	}
}
