package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/once"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// maxQueryBytes bounds what is read from standard input. The parser has a lower limit.
const maxQueryBytes = 16 << 20

// tableAtMoment finds what may be a table's name with a moment, such as "totals@41".
var tableAtMoment = regexp.MustCompile(`"([^"@]+)@([^"\s]+)"`)

func (a *app) sqlCommand() *cobra.Command {
	r := &stateReader{app: a}
	var asCSV bool
	command := a.jobCommand("sql QUERY", "Answer a query once over the job's state",
		func(ctx context.Context, job *topology.Topology, args []string) error {
			if asCSV && a.asJSON {
				return wrongCallf("give --csv or --json, not both")
			}
			q, err := askOf(dataflow.PlanOf(job), args[0], r.moment)
			if err != nil {
				return wrongCall{err}
			}
			rows, err := r.answer(ctx, job, q)
			if err != nil {
				return err
			}
			return r.printAnswer(rows, asCSV)
		})
	command.Long = command.Short + `. Its tables are the nodes whose state can be shown.
A name such as "totals@41", in double quotes, reads one at another epoch or time.
A QUERY of - is read from standard input.`
	r.bindJob(command.Flags())
	r.bindMoment(command.Flags())
	command.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	a.bindJSON(command)
	return command
}

// question is a query, and the tables that it reads at each moment.
type question struct {
	*once.Query
	reads map[moment]map[string]snapshot.Table
}

// askOf compiles a query, whose tables are at the usual moment unless their names have another.
func askOf(job *plan.Plan, text string, usual moment) (q question, err error) {
	if once.Compose == nil {
		return q, pipeline.ErrNoSQL
	}
	if text == "-" {
		input, err := io.ReadAll(io.LimitReader(os.Stdin, maxQueryBytes))
		if err != nil {
			return q, fmt.Errorf("reading the query: %w", err)
		}
		text = string(input)
	}
	tables, err := snapshot.Tables(job)
	if err != nil {
		return q, err
	}
	moments, schemas := map[string]moment{}, map[string]columnar.Schema{}
	for name := range tables {
		moments[name] = usual
	}
	for _, match := range tableAtMoment.FindAllStringSubmatch(text, -1) {
		if table, ok := tables[match[1]]; ok {
			name := strings.Trim(match[0], `"`)
			tables[name], moments[name] = table, momentOf(match[2])
		}
	}
	for name, table := range tables {
		schemas[name] = table.Columns
	}
	if q.Query, err = once.Compile(text, schemas); err != nil {
		if strings.Contains(err.Error(), `near "@"`) {
			err = fmt.Errorf(`%w: put a table's name and its epoch in double quotes, as in "totals@41"`, err)
		}
		return q, err
	}
	q.reads = map[moment]map[string]snapshot.Table{}
	for _, name := range q.Tables() {
		at := moments[name]
		if err := at.check(); err != nil && at != usual {
			return q, fmt.Errorf("in %q, the @ must be followed by an epoch's number or name, latest, or a time such as 2026-01-31T09:00:00Z", name)
		}
		if q.reads[at] == nil {
			q.reads[at] = map[string]snapshot.Table{}
		}
		q.reads[at][name] = tables[name]
	}
	return q, usual.check()
}

func (r *stateReader) answer(ctx context.Context, job *topology.Topology, q question) (*columnar.Batch, error) {
	group, err := r.newRunner(job, r.app)
	if err != nil {
		return nil, err
	}
	defer r.showReading(ctx)()
	// Every lease is taken first, so that a wrong epoch is found at once, and none is deleted while another is read.
	snapshots := map[moment]*runner.Snapshot{}
	for at := range q.reads {
		if snapshots[at], err = at.open(ctx, group); err != nil {
			return nil, err
		}
		defer snapshots[at].Close()
	}
	return q.Answer(ctx, func(feed once.Feed) error {
		for at, s := range snapshots {
			if err := snapshot.Of(s).Scan(ctx, q.reads[at], func(table string, rows *columnar.Batch) error {
				r.rows.Add(int64(rows.Rows))
				return feed(table, rows)
			}); err != nil {
				return err
			}
		}
		return nil
	})
}
