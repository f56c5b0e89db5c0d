// Package once answers a query once, in this process, over tables that it is given.
package once

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// Compose adds a query's nodes to a graph, and returns the last. It is nil unless the program links the parser.
var Compose func(text string, g op.Graph, report op.Reporter) op.Vertex

// OrderColumn comes after the answer's, if the last node has it. Its bytes sort as the rows do.
const OrderColumn = "the order of the answer"

// Query is a compiled query, for one call of Answer.
type Query struct {
	text    string
	schemas map[string]columnar.Schema
	plan    *plan.Plan
	// read names the table behind each of the plan's inputs, and next is what that is about to give.
	read map[string]string
	next *op.Batch
	rows collector
}

// Compile checks a query over some tables. Its error has the line and column of the mistake.
func Compile(text string, tables map[string]columnar.Schema) (*Query, error) {
	q := &Query{text: text, schemas: tables, read: map[string]string{}}
	// A row that fails is counted, so that Answer can say so in its own words.
	compiled, problems := plan.Compile(plan.Definition{Name: "once", OnError: plan.Skip, Nodes: []plan.NodeDef{{Name: "query", Step: &answer{q}}}})
	if len(problems) > 0 {
		problems[0].Node = ""
		return nil, errors.New(problems[0].Error())
	}
	q.plan = compiled
	return q, nil
}

// Tables names those that it reads, sorted.
func (q *Query) Tables() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Values(q.read)), func(name string) bool { return name == noTable })
}

// Feed takes some rows of a table, which are valid during the call.
type Feed func(table string, rows *columnar.Batch) error

// Answer runs the query over the rows that read gives it.
func (q *Query) Answer(ctx context.Context, read func(Feed) error) (*columnar.Batch, error) {
	run, err := start(q.plan)
	if err != nil {
		return nil, err
	}
	err = read(func(table string, rows *columnar.Batch) error {
		input := slices.IndexFunc(q.plan.Inputs, func(topic string) bool { return q.read[topic] == table })
		q.next = &op.Batch{Batch: *rows}
		if err := run.Process(ctx, input, []record.In{{}}); err != nil {
			return err
		}
		return context.Cause(ctx)
	})
	if err == nil {
		err = run.finish(ctx)
	}
	if err != nil {
		return nil, err
	}
	return q.rows.sorted(), nil
}
