package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/tools/devbroker"
	"github.com/varve-stream/varve/internal/tools/load"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

func (a *app) tryCommand() *cobra.Command {
	var (
		inputs     []string
		partitions int32
	)
	command := a.jobCommand("try", "Run files through the job on an embedded broker, and print its output",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			if err := checkPartitions(partitions); err != nil {
				return err
			}
			loads, err := parseInputs(dataflow.PlanOf(job), inputs)
			if err != nil {
				return wrongCall{err}
			}
			return a.try(ctx, job, loads, partitions)
		})
	command.Annotations = map[string]string{quietLogs: "true", isTrial: "true", sortsFiles: "true"}
	bindInputs(command, &inputs)
	bindPartitions(command, &partitions)
	return command
}

func bindInputs(command *cobra.Command, inputs *[]string) {
	command.Flags().StringArrayVar(inputs, "input", nil, "a source's file of rows, as `SOURCE=FILE`; repeat it for each source, or give only FILE if there is one")
}

func parseInputs(plan *plan.Plan, inputs []string) ([]load.Request, error) {
	var sources []string
	for _, node := range plan.Nodes() {
		if node.Kind == "source" {
			sources = append(sources, node.Name)
		}
	}
	var loads []load.Request
	for _, input := range inputs {
		name, path, named := strings.Cut(input, "=")
		if !named && len(sources) == 1 {
			name, path = sources[0], input
		}
		if path == "" {
			return nil, fmt.Errorf("--input takes SOURCE=FILE, not %q; the sources are %s", input, listText(sources))
		}
		source, err := plan.Source(name)
		if err != nil {
			return nil, err
		}
		loads = append(loads, load.Request{Source: source, Topic: source.Topics[0], Path: path})
	}
	var missing []string
	for _, node := range plan.Nodes() {
		// Sources that share a topic share its input too.
		feeds := func(request load.Request) bool { return slices.Contains(node.Topics, request.Topic) }
		if node.Kind == "source" && !slices.ContainsFunc(loads, feeds) {
			missing = append(missing, "--input "+node.Name+"=FILE")
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("every source needs a file: add %s", strings.Join(missing, " "))
	}
	return loads, nil
}

func (a *app) try(ctx context.Context, job *topology.Topology, loads []load.Request, partitions int32) error {
	plan := dataflow.PlanOf(job)
	broker, err := devbroker.Start(devbroker.Config{})
	if err != nil {
		return err
	}
	defer broker.Close()
	brokers := []string{broker.Addr()}
	if err := a.createInputs(ctx, brokers, plan, partitions); err != nil {
		return err
	}
	places := &filePlaces{sent: map[topicPartition][]load.Origin{}}
	for _, request := range loads {
		request.Brokers, request.Partitions, request.Delivered = brokers, partitions, places.add
		if _, err := a.loadFile(ctx, request); err != nil {
			return err
		}
	}
	a.logger = places.logging(a.logger)
	if err := a.runOnTemporaryStore(ctx, brokers, job); err != nil {
		return places.reword(err)
	}
	adviseLateness(plan)
	records := newDescriber(plan)
	return kafka.ReadAll(ctx, brokers, plan.Outputs, func(record *kgo.Record) error {
		printed := triedRecord{printedRecord: records.describe(ctx, record)}
		if printed.Reason != "" {
			printed.From = places.ofLetter(record)
		}
		return a.printJSON(printed)
	})
}

type triedRecord struct {
	// From is the file and line of a record that was set aside.
	From string `json:"from,omitempty"`
	printedRecord
}

// adviseLateness says what a live job would need to give the same result.
func adviseLateness(plan *plan.Plan) {
	disorder := plan.Disorder()
	for _, source := range slices.Sorted(maps.Keys(disorder)) {
		switch behind := disorder[source]; {
		case behind > eventtime.DefaultLateness:
			fmt.Fprintf(os.Stderr, "The rows of source %q were up to %v out of order, and all were counted. A live job would need lateness: %s in its event_time.\n",
				source, behind, eventtime.SpellLateness(behind))
		case behind > 0:
			fmt.Fprintf(os.Stderr, "The rows of source %q were up to %v out of order, which the default lateness of %v covers.\n", source, behind, eventtime.DefaultLateness)
		}
	}
}

// createInputs also makes the topics that no file goes to, when a source has several.
func (a *app) createInputs(ctx context.Context, brokers []string, plan *plan.Plan, partitions int32) error {
	cluster, err := kafka.Connect(ctx, brokers, plan.Name, nil, a.logger)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return cluster.EnsureTopics(ctx, partitions, nil, plan.Inputs...)
}

func (a *app) runOnTemporaryStore(ctx context.Context, brokers []string, job *topology.Topology) error {
	dir, err := os.MkdirTemp("", "varve-try-")
	if err != nil {
		return fmt.Errorf("making a temporary store: %w", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	flags := jobFlags{storeFlags: storeFlags{state: dir}, config: runner.Config{Brokers: brokers, Drain: true, BarrierInterval: -1}}
	if err := a.runMember(ctx, job, &flags, &httpFlags{}); err != nil {
		return err
	}
	// An interrupted run ends without an error, but its output is not the whole answer.
	return context.Cause(ctx)
}
