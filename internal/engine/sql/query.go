// Package sql has the step that keeps a query's answer up to date. Importing it gives pipeline files their sql key.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/decorrelate"
	"github.com/varve-stream/varve/internal/engine/sql/lower"
	"github.com/varve-stream/varve/internal/engine/sql/optimize"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/timing"
)

func init() { pipeline.SQL = func(text string) op.Step { return &Query{Text: text} } }

// Query is a step whose inner nodes do the work. It gives their result the names of the select list.
type Query struct {
	Text string

	stateless.Project
	// key, unless nil, names results that tell the rows apart.
	key []string
}

// Kind implements op.Step.
func (*Query) Kind() op.Kind { return op.Kind{Name: "sql", Inputs: op.OwnInputs, Pure: true} }

// Compose implements op.Composer.
func (q *Query) Compose(g op.Graph, report op.Reporter) (op.Vertex, string) {
	return q.compose(bind.Bind, g, report)
}

// Plan implements op.Step. The planner knows of keys that the nodes do not, and a sink needs one.
func (q *Query) Plan(in []op.Edge, report op.Reporter) op.Props {
	props := q.Project.Plan(in, report)
	switch out := &props.Out; {
	case out.TableKey() != nil:
	case out.IsTable():
		out.UniqueBy = q.key
	case len(q.key) > 0:
		out.Identity = q.key
	}
	return props
}

// keyOf is in the order of the names, so that it does not depend on that of the select list.
func keyOf(root *rel.Node, outputs []rel.Item) []string {
	outputs = slices.SortedFunc(slices.Values(outputs), func(a, b rel.Item) int { return strings.Compare(a.Name, b.Name) })
	for _, key := range optimize.Keys(root) {
		names := []string{}
		for _, o := range outputs {
			if key.Has(o.Expr.Name) {
				names, key = append(names, o.Name), key.Without(rel.Reads(o.Expr))
			}
		}
		if len(key) == 0 {
			return names
		}
	}
	return nil
}

func (q *Query) compose(binder func(string, bind.Catalog) (*bind.Query, error), g op.Graph, report op.Reporter) (op.Vertex, string) {
	place := func(at int) op.Reporter { return report.After(q.Text[:min(max(at, 0), len(q.Text))]) }
	nodes := &catalog{Graph: g}
	last, definition, err := q.build(binder, nodes, place)
	if mistake, hasPlace := errors.AsType[*rel.Error](err); hasPlace {
		report = place(mistake.At)
	}
	// A query's mistakes about a node that has its own would only be echoes.
	if err != nil && !nodes.isBroken && !errors.Is(err, lower.ErrReported) {
		report.Errorf("%v", err)
	}
	return last, definition
}

func (q *Query) build(binder func(string, bind.Catalog) (*bind.Query, error), nodes *catalog, place func(at int) op.Reporter) (last op.Vertex, definition string, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			last, err = nil, fmt.Errorf("the planner failed, which is a fault of Varve's: report it with this query (%v)", fault)
		}
	}()
	bound, err := binder(q.Text, nodes)
	if err != nil {
		return nil, "", err
	}
	root, err := Plan(bound.Plan)
	if err != nil {
		return nil, "", err
	}
	last, q.Items, err = lower.Lower(root, bound.Outputs, nodes.Graph, place)
	q.key = keyOf(root, bound.Outputs)
	return last, bound.Canonical, err
}

// Plan runs every pass over a bound query.
func Plan(root *rel.Node) (*rel.Node, error) {
	// An outer join by time must be found before its conditions are rewritten, and others only show after that.
	root, err := decorrelate.Remove(timing.Joins(optimize.Push(root)))
	if err != nil {
		return nil, err
	}
	return optimize.Prune(timing.Plan(optimize.Plan(root))), nil
}

// catalog shows the job's nodes to the binder.
type catalog struct {
	op.Graph
	isBroken bool
}

func (c *catalog) Table(name string) (op.Edge, bool) {
	node := c.Read(name)
	if node == nil {
		c.isBroken = true
		return op.Edge{}, false
	}
	return node.Edge(), true
}
