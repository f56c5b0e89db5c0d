package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/files/datafile"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/tools/load"
	"github.com/varve-stream/varve/topology"
)

const maxPartitions = 10_000

func (a *app) loadCommand() *cobra.Command {
	var (
		flags      jobFlags
		partitions int32
		topic      string
	)
	command := a.jobCommand("load SOURCE FILE", "Send a file of rows to a source's topic",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			source, err := dataflow.PlanOf(job).Source(args[0])
			if err != nil {
				return wrongCall{err}
			}
			if topic = cmp.Or(topic, source.Topics[0]); !slices.Contains(source.Topics, topic) {
				return wrongCallf("source %q does not read topic %q: it reads %s", source.Name, topic, listText(source.Topics))
			}
			config, err := flags.connection()
			if err = cmp.Or(err, checkPartitions(partitions)); err != nil {
				return err
			}
			result, err := a.loadFile(ctx, load.Request{
				Brokers: config.Brokers, KafkaOptions: kafka.Secured(config.TLS, config.SASL),
				Source: source, Topic: topic, Partitions: partitions, Path: args[1],
			})
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(result)
			}
			fmt.Fprintf(a.out, "Loaded %d records into topic %s (%d partitions).\n", result.Records, result.Topic, result.Partitions)
			return nil
		})
	flags.bindBrokers(command.Flags())
	bindPartitions(command, &partitions)
	command.Flags().StringVar(&topic, "topic", "", "the `TOPIC` to send to, among the source's; its first by default")
	a.bindJSON(command)
	return command
}

func bindPartitions(command *cobra.Command, partitions *int32) {
	command.Flags().Int32Var(partitions, "partitions", 4, "the partition count `N` of an input topic that has to be created")
}

func checkPartitions(partitions int32) error {
	if partitions < 1 || partitions > maxPartitions {
		return wrongCallf("--partitions is from 1 to %d, not %d", maxPartitions, partitions)
	}
	return nil
}

// loadFile is load.File with progress, and a warning if it sends nothing.
func (a *app) loadFile(ctx context.Context, request load.Request) (load.Result, error) {
	type position struct {
		pass        string
		read, total int64
	}
	var latest atomic.Pointer[position]
	latest.Store(&position{pass: "opening"})
	request.Progress = func(pass string, read, total int64) { latest.Store(&position{pass, read, total}) }
	defer a.showProgress(ctx, "loading", func() []zap.Field {
		at := latest.Load()
		done := zap.Int64("bytes", at.read)
		if at.total > 0 {
			done = zap.Int64("percent", 100*at.read/at.total)
		}
		return []zap.Field{zap.String("file", request.Path), zap.String("pass", at.pass), done}
	})()
	result, err := load.File(ctx, request)
	if err == nil && result.Records == 0 {
		a.logger.Warn("the input is empty: it has no rows", zap.String("file", datafile.Name(request.Path)), zap.String("source", request.Source.Name))
	}
	return result, err
}
