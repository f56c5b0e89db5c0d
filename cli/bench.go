package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/tools/pipebench"
	"github.com/varve-stream/varve/topology"
)

// fewRecords is the input below which the fixed costs of a pass show in the figures.
const fewRecords = 10_000

func (a *app) benchCommand() *cobra.Command {
	var (
		inputs []string
		config pipebench.Config
	)
	command := a.jobCommand("bench", "Measure the job on files, node by node, with no broker",
		func(ctx context.Context, job *topology.Topology, _ []string) (err error) {
			plan := dataflow.PlanOf(job)
			switch config.Files, err = parseInputs(plan, inputs); {
			case err != nil:
				return wrongCall{err}
			case config.MaxRecords < 1:
				return wrongCallf("--max-records is at least 1, not %d", config.MaxRecords)
			case config.CommitEvery < 1:
				return wrongCallf("--commit-every is at least 1, not %d", config.CommitEvery)
			case config.MaxTime < 0:
				return wrongCallf("--max-time cannot be negative: 0 makes one pass")
			}
			config.Retrying = func(node string, delay time.Duration, cause error) {
				a.logger.Warn("trying again", zap.String("node", node), zap.Duration("after", delay), zap.Error(cause))
			}
			stop := a.showProgress(ctx, "measuring", nil)
			report, err := pipebench.Run(ctx, plan, config)
			stop()
			if err != nil {
				return err
			}
			if a.asJSON {
				return a.printJSON(report)
			}
			return a.printBench(report)
		})
	command.Annotations = map[string]string{isTrial: "true"}
	bindInputs(command, &inputs)
	command.Flags().Int64Var(&config.MaxRecords, "max-records", 1_000_000, "measure at most the first `N` records of each file")
	command.Flags().Int64Var(&config.CommitEvery, "commit-every", 100_000, "commit after about `N` records")
	command.Flags().DurationVar(&config.MaxTime, "max-time", 10*time.Second, "begin no pass after this long, even if the figure is not steady")
	a.bindJSON(command)
	return command
}

func (a *app) printBench(report *pipebench.Report) error {
	for _, input := range report.Inputs {
		part := "all"
		if !input.Whole {
			part = "only the first"
		}
		fmt.Fprintf(a.out, "%s: %s %s records of %s (%s)\n", input.Source, part, humanize.Comma(input.Records), input.File, humanize.IBytes(uint64(input.Bytes)))
	}
	fmt.Fprintln(a.out)
	var rows [][]string
	for _, step := range report.Steps {
		rows = append(rows, benchRow(step))
	}
	rows = append(rows, benchRow(pipebench.Step{Node: "total", NsPerRecord: report.NsPerRecord, Share: 1}))
	if err := a.printTable([]string{"NODE", "STEP", "ROWS IN", "ROWS OUT", "NS/RECORD", "SHARE", "STATE KEYS", "STATE BYTES"}, rows); err != nil {
		return err
	}
	steadiness := "steady"
	if !report.Steady {
		steadiness = "not steady: raise --max-time, or use a quieter machine"
	}
	fmt.Fprintf(a.out, "\n%s records/s in one partition. Passes: %s, %s.\n", humanize.Comma(int64(1e9/max(report.NsPerRecord, 1))), humanize.Comma(int64(report.Passes)), steadiness)
	if report.Records < fewRecords {
		fmt.Fprintln(a.out, "With so few records, starting and committing weigh more than they would in a long run: use a larger file.")
	}
	fmt.Fprintf(a.out, "Bad: %s. Late: %s.\n", humanize.Comma(report.Bad), humanize.Comma(report.Late))
	if report.FirstBad != "" {
		fmt.Fprintf(a.out, "The first bad one: %s\n", report.FirstBad)
	}
	fmt.Fprintln(a.out, "Not included: Kafka (fetching, compression, producing, transactions) and writing to the store.")
	return nil
}

func benchRow(step pipebench.Step) []string {
	name, in, out := step.Step, "", ""
	if step.Side != "" {
		name += " (" + step.Side + ")"
	}
	if step.Rows != nil {
		in, out = humanize.Comma(step.In), humanize.Comma(step.Out)
	}
	keys, size := "", ""
	if step.State != nil {
		keys, size = humanize.Comma(step.Keys), humanize.IBytes(uint64(step.Bytes))
	}
	return []string{step.Node, name, in, out, fmt.Sprintf("%9.1f", step.NsPerRecord), fmt.Sprintf("%4.0f%%", 100*step.Share), keys, size}
}
