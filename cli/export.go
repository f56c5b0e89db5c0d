package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
	"github.com/varve-stream/varve/topology"
)

func (a *app) exportCommand() *cobra.Command {
	r := &stateReader{app: a}
	var format string
	formats := strings.Join(tablefile.Formats, ", ")
	command := a.jobCommand("export DIR", "Write the state as a table for each node and named state",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if !slices.Contains(tablefile.Formats, format) {
				return wrongCallf("--format is one of %s, not %q", formats, format)
			}
			// Only an epoch has no rows in flight.
			if r.moment == (moment{}) && len(dataflow.PlanOf(job).Repartitions) > 0 {
				r.epoch = "latest"
			}
			return r.read(ctx, job, func(_ *runner.GroupRunner, s *runner.Snapshot) error {
				tables, err := statefiles.Export(ctx, s, args[0], format)
				if err != nil {
					return err
				}
				if a.asJSON {
					return a.printJSON(append([]statefiles.Table{}, tables...))
				}
				what := "the last commit"
				if r.at != "" {
					what = "the state at " + r.at
				} else if r.epoch != "" {
					what = fmt.Sprint("epoch ", s.Epoch())
				}
				fmt.Fprintf(a.out, "Exported %s to %s.\n\n", what, args[0])
				return a.printTables(tables)
			})
		})
	r.bindJob(command.Flags())
	r.bindMoment(command.Flags())
	command.Flags().StringVar(&format, "format", "parquet", "the tables' `FORMAT`: "+formats)
	a.bindJSON(command)
	return command
}

func (a *app) importCommand() *cobra.Command {
	var options statefiles.ImportOptions
	command, flags := a.groupCommand("import DIR", "Give a job that has never run the state in exported tables",
		func(ctx context.Context, job *topology.Topology, group *runner.GroupRunner, args []string) error {
			defer a.showProgress(ctx, "importing", nil)()
			done, err := statefiles.Import(ctx, group, args[0], options)
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(done)
			}
			where := "where the export stopped"
			if options.IgnoreOffsets {
				where = "the position of --start-at"
			}
			fmt.Fprintf(a.out, "Imported into job %s, as epoch %d. `run` goes on from %s.\n\n", job.Name(), done.Epoch, where)
			return a.printTables(done.Tables)
		})
	flags.bindMember(command.Flags())
	command.Flags().BoolVar(&options.IgnoreOffsets, "ignore-offsets", false, "begin the inputs at --start-at, and not where the export stopped")
	command.Flags().StringVar(&options.Partitioner, "partitioner", "", "place rows without __partition by the input's `PARTITIONER`: murmur2 (Java, franz-go), crc32 (librdkafka) or fnv1a (Sarama)")
	a.bindJSON(command)
	return command
}

func (a *app) printTables(tables []statefiles.Table) error {
	var rows [][]string
	for _, table := range tables {
		rows = append(rows, []string{table.Node, table.File, fmt.Sprint(table.Rows)})
	}
	return a.printTable([]string{"NODE", "FILE", "ROWS"}, rows)
}
