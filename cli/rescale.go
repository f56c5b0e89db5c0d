package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) rescaleCommand() *cobra.Command {
	var (
		flags   jobFlags
		options runner.RescaleOptions
		epoch   string
	)
	command := a.jobCommand("rescale", "Move a stopped job's state to another partition count, or to its keys' new homes",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			if epoch != "" && !segstore.IsEpochText(epoch) {
				return wrongCallf("--epoch is %q: give a number or name that `epochs` lists, or leave it out for the newest state", epoch)
			}
			if options.Partitions < 0 || options.Partitions > exchange.KeyGroups {
				return wrongCallf("--partitions is %d: make it from 1 to %d", options.Partitions, exchange.KeyGroups)
			}
			if options.Partitioner != "" && !slices.Contains(catalog.Partitioners, options.Partitioner) {
				return wrongCallf("--partitioner is %q: choose one of %s", options.Partitioner, strings.Join(catalog.Partitioners, ", "))
			}
			group, err := flags.newRunner(job, a)
			if err != nil {
				return err
			}
			if epoch != "" {
				number, err := group.FindEpoch(ctx, epoch)
				if err != nil {
					return err
				}
				options.Epoch = &number
			}
			defer a.showProgress(ctx, "rescaling", nil)()
			done, err := group.Rescale(ctx, options)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(done)
			}
			return a.printRescaled(dataflow.PlanOf(job), done)
		})
	flags.bindMember(command.Flags())
	flags.bindRewind(command.Flags())
	flags.bindMend(command.Flags())
	command.Flags().Int32Var(&options.Partitions, "partitions", 0, "the new count `N` of the job's repartition topics; by default they keep theirs")
	command.Flags().StringVar(&epoch, "epoch", "", "the epoch `N` to move; by default a fresh one if the job can still run, or else the latest")
	command.Flags().StringVar(&options.Partitioner, "partitioner", "", "the `PARTITIONER` of an input under partitioned_by: murmur2 (Java, franz-go), crc32 (librdkafka) or fnv1a (Sarama)")
	command.Flags().BoolVar(&options.AllowLate, "allow-late", false, "accept that unread rows may be late, where the old partitions had reached different times")
	a.bindJSON(command)
	return command
}

func (a *app) printRescaled(plan *plan.Plan, done runner.Rescaled) error {
	if done.Timeline == 0 {
		fmt.Fprintf(a.out, "The state of job %s is already where its keys belong.\n", plan.Name)
		return nil
	}
	for _, node := range done.Moved {
		fmt.Fprintf(a.out, "Moved node %s from %d partitions to %d.\n", node.Node, node.From, node.To)
		if !node.LateBefore.IsZero() {
			fmt.Fprintf(a.out, "Its rows from before %s are now late in every partition.\n", node.LateBefore.Format(time.RFC3339Nano))
		}
	}
	return a.printRestored(plan, moment{}, done.Restored, false)
}
