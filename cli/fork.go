package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// nameFlags make one pipeline, or one binary, serve as another job.
type nameFlags struct {
	name        string
	sameOutputs bool
}

func (f *nameFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "name", "", "be the job `NAME`, such as a fork, whose sinks write to NAME-TOPIC")
	flags.BoolVar(&f.sameOutputs, "same-outputs", false, "as a fork, write to the sinks' own topics, even if the job that was forked does")
}

func (f *nameFlags) option() topology.BuildOption {
	switch {
	case f.sameOutputs:
		return topology.CutOver(f.name)
	case f.name == "":
		return topology.BuildOption{}
	}
	return topology.Fork(f.name)
}

func (a *app) forkCommand() *cobra.Command {
	var (
		flags     jobFlags
		from      moment
		fromState string
	)
	command := a.jobCommand("fork", "Start a separate job from another's epoch",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			if from.epoch == "" || fromState == "" || flags.state == "" {
				return wrongCallf("fork needs --from-state with the source job's store, --epoch with one of its epochs, and --state with an empty store for the new job")
			}
			if err := from.check(); err != nil {
				return err
			}
			source := flags.beside(fromState)
			store, err := source.openStore()
			if err != nil {
				return fmt.Errorf("--from-state: %w", err)
			}
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			defer a.showProgress(ctx, "forking", nil)()
			done, err := group.Fork(ctx, runner.Origin{Store: store, Epoch: from.epoch})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(done)
			}
			fmt.Fprintf(a.out, "Forked job %s from epoch %d of job %s, as its epoch %d.\n", job.Name(), done.SourceEpoch, done.Source, done.Epoch)
			if outputs := dataflow.PlanOf(job).Outputs; len(outputs) > 0 {
				fmt.Fprintf(a.out, "It will write to %s.\n", listText(outputs))
			}
			fmt.Fprintf(a.out, "Give `run`, and every other command on it: %s--state %s\n", a.naming.text(), flags.state)
			return nil
		})
	flags.bindMember(command.Flags())
	flags.bindRewind(command.Flags())
	flags.bindMend(command.Flags())
	command.Flags().StringVar(&fromState, "from-state", "", "the source job's `DIR` or s3://BUCKET/PREFIX (required)")
	command.Flags().StringVar(&from.epoch, "epoch", "", "the source's epoch: its number `N`, its name, or latest (required)")
	a.bindJSON(command)
	return command
}

func (f *nameFlags) text() (flags string) {
	if f.name != "" {
		flags = "--name " + f.name + " "
	}
	if f.sameOutputs {
		flags += "--same-outputs "
	}
	return flags
}
