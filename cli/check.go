package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/explain"
	"github.com/varve-stream/varve/internal/inspect/queryapi"
	"github.com/varve-stream/varve/topology"
)

type checkedJob struct {
	Name    string        `json:"name"`
	Version string        `json:"version"`
	Inputs  []string      `json:"inputs"`
	Outputs []string      `json:"outputs"`
	Nodes   []checkedNode `json:"nodes"`
	// Against is nil without a store to check against.
	Against *checkedStore `json:"against,omitempty"`
}

type checkedNode struct {
	Name          string            `json:"name"`
	Kind          string            `json:"kind"`
	From          []string          `json:"from,omitempty"`
	Topics        []string          `json:"topics,omitempty"`
	Columns       []queryapi.Column `json:"columns,omitempty"`
	PartitionedBy []string          `json:"partitioned_by,omitempty"`
	Through       []string          `json:"repartitioned_through,omitempty"`
	UpdateKey     []string          `json:"update_key,omitempty"`
	Stateful      bool              `json:"stateful"`
	Table         bool              `json:"table,omitempty"`
	TableKey      []string          `json:"table_key,omitempty"`
	KeepsInput    bool              `json:"keeps_input,omitempty"`
	// Plan is a query's.
	Plan []explain.Step `json:"plan,omitempty"`
}

func (a *app) checkCommand() *cobra.Command {
	var against storeFlags
	var command *cobra.Command
	command = a.jobCommand("check", "Validate the job, and print its graph and each node's columns, or how it fits a store",
		func(ctx context.Context, job *topology.Topology, _ []string) error {
			plan := dataflow.PlanOf(job)
			// An empty value is most likely a variable that a deploy script left unset, and must not pass.
			if against.state != "" || command.Flags().Changed("against") {
				return a.checkAgainst(ctx, plan, against)
			}
			if a.asJSON {
				return a.printJSON(describeJob(plan))
			}
			fmt.Fprintf(a.out, "Job %s is valid. It reads %s and writes %s.\n", plan.Name, listText(plan.Inputs), listText(plan.Outputs))
			fmt.Fprintf(a.out, "Its version is %s.\n", plan.Version())
			for _, node := range plan.Nodes() {
				a.printNode(plan, node)
			}
			a.warnOfUnboundedState(plan)
			return nil
		})
	command.Flags().StringVar(&against.state, "against", "", "say what a deploy would do to the state in the job's `DIR` or s3://BUCKET/PREFIX, and fail if it would be refused")
	against.bindEndpoint(command.Flags())
	a.bindJSON(command)
	return command
}

func describeJob(plan *plan.Plan) checkedJob {
	job := checkedJob{Name: plan.Name, Version: plan.Version(), Inputs: plan.Inputs, Outputs: append([]string{}, plan.Outputs...)}
	for _, n := range plan.Nodes() {
		job.Nodes = append(job.Nodes, checkedNode{
			Name: n.Name, Kind: n.Kind, From: n.From, Topics: n.Topics, Columns: queryapi.ColumnsOf(n.Columns),
			Through: n.Through, PartitionedBy: n.PartitionedBy, UpdateKey: shownUpdateKey(n), Stateful: n.Stateful,
			Table: n.Table, TableKey: n.TableKey, KeepsInput: n.KeepsInput, Plan: explain.Steps(plan, n.Name),
		})
	}
	return job
}

func (a *app) printNode(job *plan.Plan, node plan.NodeInfo) {
	fmt.Fprintf(a.out, "\n%s: %s", node.Name, node.Kind)
	if len(node.From) > 0 {
		fmt.Fprintf(a.out, " from %s", listText(node.From))
	}
	if node.Stateful {
		fmt.Fprint(a.out, ", with state")
	}
	fmt.Fprintln(a.out)
	a.printLine("topic", strings.Join(node.Topics, ", "))
	a.printLine("columns", node.Columns.String())
	a.printLine("partitioned by", strings.Join(node.PartitionedBy, ", "))
	if job.Named(node.Name).IsComposer() {
		a.printLine("gives a table", tableText(node))
		a.printQuery(job, node.Name)
		return
	}
	a.printLine("repartitioned through", strings.Join(node.Through, ", "))
	a.printLine("gives a table", tableText(node))
	if node.KeepsInput {
		a.printLine("keeps", "its input for ever, less any rows that are removed")
	}
}

func (a *app) printLine(label, text string) {
	if text != "" {
		fmt.Fprintf(a.out, "  %-15s %s\n", label, text)
	}
}

func shownUpdateKey(node plan.NodeInfo) []string {
	if !op.ContainsAll(node.Columns.Names(), node.UpdateKey) {
		return nil
	}
	return node.UpdateKey
}

func tableText(node plan.NodeInfo) string {
	switch {
	case !node.Table:
		return ""
	case node.TableKey == nil:
		return "with no known key"
	case len(node.TableKey) == 0:
		return "of one row"
	}
	return "by " + strings.Join(node.TableKey, ", ")
}

func listText(names []string) string {
	if len(names) == 0 {
		return "nothing"
	}
	return strings.Join(names, ", ")
}
