// Package stateless has the nodes that take each row by itself.
package stateless

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Filter keeps the rows for which a condition is true. On updates it remembers
// which keys pass, so that it can send a tombstone when one stops.
type Filter struct {
	Condition string
	// Tree, if not nil, is the condition.
	Tree *expr.Tree
	// CallsUser is as a Project's.
	CallsUser bool

	reads []string
	// key is that of the updates, if it takes any.
	key columnar.Schema
}

// Kind implements op.Step.
func (*Filter) Kind() op.Kind { return op.Kind{Name: "filter", Pure: true} }

// Plan implements op.Step.
func (f *Filter) Plan(in []op.Edge, report op.Reporter) op.Props {
	props := op.Props{Out: in[0], PassesTombstones: true, StepRows: stepRows(f.CallsUser)}
	if f.Tree == nil {
		f.reads = in[0].Condition(f.Condition, report)
	} else if program := in[0].CompileTree(f.Tree, report); program != nil {
		f.reads = program.Columns()
	}
	if in[0].IsTable() && !in[0].Changes {
		f.key = in[0].Fields(in[0].UpdateKey, report)
		props.Out.Retracts, props.State = true, &op.State{Key: f.key, Parts: parts.Keyed(f.key, nil), Sweeps: in[0].WindowEnd != ""}
	}
	return props
}

// Needs implements op.Step.
func (f *Filter) Needs(wanted op.Names) op.Names { return wanted.With(f.reads...) }

func (f *Filter) compile(schema columnar.Schema) (*expr.Program, error) {
	if f.Tree != nil {
		return expr.CompileTree(f.Tree, schema)
	}
	return expr.Compile(f.Condition, schema)
}

// Open implements op.Step.
func (f *Filter) Open(at *op.Context) (op.Operator, error) {
	condition, err := f.compile(at.InputSchema())
	operator := &filterOperator{Context: at, condition: condition, carry: at.Carry(at.InputSchema())}
	if at.Out.Changes {
		return &changeFilterOperator{filterOperator: operator}, err
	}
	if !at.Out.IsTable() {
		return operator, err
	}
	passing := at.NewTable("passing", f.key, nil)
	return &updateFilterOperator{filterOperator: operator, Sweeper: op.NewSweeper(at, passing), key: op.NewProjection(at.InputSchema(), f.key), passing: passing}, err
}

type filterOperator struct {
	*op.Context
	op.NoFlush
	condition *expr.Program
	carry     *op.Projection
	sieve     op.Selection
	chosen    []int32
}

func (f *filterOperator) Push(_ int, in *op.Batch) error {
	if in.Tombstones {
		return f.Emit(f.carry.Of(in))
	}
	passes, failed := f.condition.Eval(&in.Batch)
	if err := f.Reject(in, failed); err != nil {
		return err
	}
	// Null and failed rows hold zero. Counting without a branch is what makes this quick.
	f.chosen = op.Resize(f.chosen, in.Rows)
	count := 0
	for row, pass := range passes.Ints {
		f.chosen[count] = int32(row)
		count += int(pass)
	}
	return f.Emit(f.sieve.Keep(f.carry.Of(in), f.chosen[:count]))
}

// changeFilterOperator removes each row that does not pass, since whoever takes changes knows whether it had that row.
type changeFilterOperator struct {
	*filterOperator
	deleted []bool
}

func (f *changeFilterOperator) Push(_ int, in *op.Batch) error {
	passes, failed := f.condition.Eval(&in.Batch)
	if err := f.Reject(in, withoutTombstones(in, slices.Clone(failed))); err != nil {
		return err
	}
	f.deleted = op.Resize(f.deleted, in.Rows)
	for row, pass := range passes.Ints {
		f.deleted[row] = pass == 0 || in.IsDeleted(row)
	}
	out := f.carry.Of(in)
	out.Deleted = f.deleted
	return f.Emit(out)
}

type updateFilterOperator struct {
	*filterOperator
	*op.Sweeper
	key        *op.Projection
	passing    *keyed.Table
	passingKey op.Selection
	ids        []int32
	passed     []int32
	deleted    []bool
}

// Push relies on a batch of updates holding each key once.
func (f *updateFilterOperator) Push(_ int, in *op.Batch) error {
	passes, failed := f.condition.Eval(&in.Batch)
	if err := f.Reject(in, withoutTombstones(in, slices.Clone(failed))); err != nil {
		return err
	}
	key := f.key.Of(in)
	f.ids, f.deleted = op.Resize(f.ids, in.Rows), op.Resize(f.deleted, in.Rows)
	f.passing.Find(key.Columns, f.ids)
	f.chosen, f.passed = f.chosen[:0], f.passed[:0]
	isNew := in.Recalled && f.IsRefilled() // so every key has passed until now
	// A mirror may have had a row before there was a filter.
	removesAll := in.Recalled && !f.TakesOver()
	for row, id := range f.ids {
		f.deleted[row] = passes.Ints[row] == 0 || in.IsDeleted(row)
		switch {
		case !f.deleted[row] && !in.Final, isNew:
			f.passed = append(f.passed, int32(row))
		case id != keyed.Missing && !in.Recalled:
			f.passing.Delete(id)
		case f.deleted[row] && id == keyed.Missing && !removesAll:
			continue
		}
		f.chosen = append(f.chosen, int32(row))
	}
	f.passing.Intern(f.passingKey.Keep(key, f.passed).Columns, f.ids[:len(f.passed)])
	out := f.carry.Of(in)
	out.Deleted = f.deleted
	return f.Emit(f.sieve.Keep(out, f.chosen))
}

// withoutTombstones drops the errors of tombstones, whose values nobody reads.
func withoutTombstones(in *op.Batch, failed []columnar.RowError) []columnar.RowError {
	return slices.DeleteFunc(failed, func(f columnar.RowError) bool { return in.IsDeleted(f.Row) })
}
