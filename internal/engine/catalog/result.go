package catalog

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// stage is a step between a node's rows and a result.
type stage struct {
	step   op.Step
	layout *op.Layout
}

// Through returns the catalog of the result that some steps make of the node's rows, one by one. It plans the steps,
// which must be copies. It is nil if the node does not keep all that they read.
func (c *Catalog) Through(name string, steps []op.Step) *Catalog {
	out := c.of.Layout.Out
	if c.Labelled || c.of.State.Identity == nil && (out.Identity == nil || !c.Shown[0].Columns.Equal(op.HeldSchema(out.Columns))) {
		return nil
	}
	// As changes, the rows keep what tells them apart, and a filter needs no state.
	identity := c.Shown[0].Identity
	if !op.ContainsAll(identity, c.Key.Names()) {
		return nil
	}
	edge := op.Edge{Columns: out.Columns, Hidden: op.Names{}.With(identity...).Of(out.Hidden)}.AsChanges(identity)
	result, problems := *c, op.Problems{}
	for _, step := range steps {
		props := step.Plan([]op.Edge{edge}, op.Reporter{Problems: &problems})
		if len(problems) > 0 || !props.Out.IsTable() {
			return nil
		}
		result.stages = append(result.stages, stage{step, &op.Layout{In: []op.Inflow{{Edge: edge, Carried: edge.All()}}, Out: props.Out, Carried: props.Out.All()}})
		edge = props.Out
	}
	result.Name, result.Key = name, slices.Clone(c.Key)
	result.Shown = []TableInfo{{Columns: op.HeldSchema(edge.Columns), Identity: edge.UpdateKey, Queryable: !c.of.Private}}
	for i, f := range c.Key {
		if copied := edge.UpdateKey[slices.Index(identity, f.Name)]; edge.Columns.Index(copied) >= 0 {
			result.Key[i].Name = copied
		} else {
			result.lacksKey = true
		}
	}
	return &result
}

// CheckLookup refuses a result that can only be read whole, since its rows do not say which key they belong to.
func (c *Catalog) CheckLookup() error {
	if c.lacksKey {
		return fmt.Errorf("its result does not have the columns by which it is kept (%s): select them, or read all its rows", c.Key)
	}
	return nil
}

// passage takes an excerpt's rows through the stages.
type passage struct {
	first op.Operator
	input columnar.Schema
	live  op.Selection
	visit Visit
}

// stageHost is the context of a stage's operator, which calls no other methods.
type stageHost struct {
	op.Host
	emit func(*op.Batch) error
}

func (stageHost) NewTable(name string, key, values columnar.Schema) *keyed.Table {
	return keyed.New(name, key, values)
}

func (h stageHost) Emit(out *op.Batch) error { return h.emit(out) }

// SetAside has nothing to do: the job has dealt with the row, and the result lacks it.
func (stageHost) SetAside(*op.Batch, int, error) error { return nil }

func openPassage(stages []stage) (*passage, error) {
	p := &passage{input: stages[0].layout.InputSchema()}
	emit := p.leave
	for _, s := range slices.Backward(stages) {
		operator, err := s.step.Open(&op.Context{Layout: s.layout, Host: stageHost{emit: emit}})
		if err != nil {
			return nil, err
		}
		p.first, emit = operator, func(rows *op.Batch) error { return operator.Push(0, rows) }
	}
	return p, nil
}

// to returns what takes the node's rows, and gives visit the result's.
func (p *passage) to(visit Visit) Visit {
	p.visit = visit
	return func(_ string, rows *columnar.Batch) error {
		return p.first.Push(0, op.NewProjection(rows.Schema, p.input).Of(&op.Batch{Batch: *rows}))
	}
}

func (p *passage) leave(out *op.Batch) error {
	p.live.Chosen = p.live.Chosen[:0]
	for row := range out.Rows {
		if !out.IsDeleted(row) {
			p.live.Chosen = append(p.live.Chosen, int32(row))
		}
	}
	return p.visit("", &p.live.Keep(out, p.live.Chosen).Batch)
}
