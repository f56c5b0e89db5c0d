package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/topology"
)

const (
	maxTail     = 100_000
	followPause = 250 * time.Millisecond
)

func (a *app) tailCommand() *cobra.Command {
	var (
		flags       jobFlags
		count       int
		all, follow bool
	)
	command := a.jobCommand("tail TOPIC", "Print the last records of one of the job's topics, decoded",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			plan := dataflow.PlanOf(job)
			topic, err := findTopic(plan, args[0])
			if err != nil {
				return err
			}
			if count < 0 || count > maxTail {
				return wrongCallf("--last is from 0 to %d: for more, use --all", maxTail)
			}
			cluster, err := a.connect(ctx, &flags)
			if err != nil {
				return err
			}
			defer cluster.Close()
			if all {
				count = -1
			}
			undoneBy := func(*kgo.Record) int64 { return 0 }
			if slices.Contains(plan.Outputs, topic) {
				log, err := cluster.VisitControl(ctx, plan.ControlTopic())
				if err != nil {
					a.logger.Warn("records that a restore has undone are not marked", zap.Error(err))
				} else if log != nil {
					defer log.Close()
					undoneBy = func(r *kgo.Record) int64 { return log.State().UndoneBy(kafka.WrittenOf(r)) }
				}
			}
			err = a.tail(ctx, cluster.NewTail(topic), newDescriber(plan), undoneBy, count, follow)
			if follow && ctx.Err() != nil {
				return nil
			} else if err != nil {
				return fmt.Errorf("topic %q: %w", topic, err)
			}
			return nil
		})
	command.Long = command.Short + ".\nTOPIC is a topic's name, a source's or a sink's, dead-letters or late."
	flags.bindBrokers(command.Flags())
	command.Flags().IntVarP(&count, "last", "n", 10, "print the newest `N` records")
	command.Flags().BoolVar(&all, "all", false, "print every record, partition by partition")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing records as they are committed")
	return command
}

func findTopic(plan *plan.Plan, name string) (string, error) {
	topics := slices.Concat(plan.Reads(), plan.Outputs, []string{plan.ControlTopic()})
	for _, topic := range []string{name, plan.Name + "-" + name} {
		if slices.Contains(topics, topic) {
			return topic, nil
		}
	}
	for _, node := range plan.Nodes() {
		if node.Name == name && len(node.Topics) == 1 {
			return node.Topics[0], nil
		}
	}
	return "", wrongCallf("job %q has no topic %q: %s", plan.Name, name, suggest.Among(name, topics))
}

func (a *app) connect(ctx context.Context, flags *jobFlags) (*kafka.Cluster, error) {
	config, err := flags.connection()
	if err != nil {
		return nil, err
	}
	return kafka.Connect(ctx, config.Brokers, "", kafka.Secured(config.TLS, config.SASL), a.logger)
}

// tail prints the last records, or all of them for a count of -1.
func (a *app) tail(ctx context.Context, tail *kafka.Tail, records describer, undoneBy func(*kgo.Record) int64, count int, follow bool) (err error) {
	show := func(record *kgo.Record) error {
		printed := records.describe(ctx, record)
		printed.Partition, printed.Offset, printed.Timestamp = &record.Partition, &record.Offset, record.Timestamp.UTC()
		printed.UndoneBy = undoneBy(record)
		if printed.Timestamp.Year() > 9999 { // JSON has no spelling for it
			printed.Timestamp = time.Time{}
		}
		return a.printJSON(printed)
	}
	if count < 0 {
		err = tail.Rest(ctx, show)
	} else {
		var last []*kgo.Record
		last, err = tail.Last(ctx, count)
		for _, record := range last {
			err = cmp.Or(err, show(record))
		}
	}
	if err == nil && !follow && !tail.Exists() {
		return errors.New("it does not exist yet: `load` makes a source's topic, and `run` the others")
	}
	for err == nil && follow {
		if err = cmp.Or(a.out.Flush(), retry.Sleep(ctx, followPause)); err == nil {
			err = tail.Rest(ctx, show)
		}
	}
	return err
}
