// Package join pairs the rows of two inputs.
package join

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// Type says which rows without a match are kept.
type Type uint8

// The types of join.
const (
	Inner Type = iota
	Left
	Full
)

// Join pairs the rows of two inputs that have equal keys: those at most Within
// apart, or, with AsOf, each left row and the newest right row at or before it.
type Join struct {
	By   []string
	Type Type
	// Within is nil unless it is an interval join.
	Within        *time.Duration
	AsOf          bool
	Copartitioned bool

	key   columnar.Schema
	reads op.Names
}

// Kind implements op.Step.
func (*Join) Kind() op.Kind { return op.Kind{Name: "join", Inputs: op.TwoInputs} }

// Plan implements op.Step.
func (j *Join) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	left, right, before := inputs[0], inputs[1], report.Count()
	switch {
	case j.AsOf == (j.Within != nil):
		report.Errorf("a join needs either within, as in within: 15m, or as_of: true")
	case j.Within != nil && (*j.Within < 0 || *j.Within > eventtime.LongestSpan):
		report.At("within").Errorf("within is a time from zero to ten years")
	case j.Type > Full || j.AsOf && j.Type == Full:
		report.At("type").Errorf("an as-of join is inner or left, and a join within a time can also be full")
	}
	if len(j.By) == 0 {
		report.Errorf("a join needs a key, as in by: [id]")
		return op.Props{}
	}
	for _, in := range inputs {
		in.RequireAppendOnly(report)
		in.RequireEventTime(report)
	}
	j.key = left.ShownKey(j.By, report.At("by"))
	for _, theirs := range right.ShownKey(j.By, report.At("by")) {
		if at := j.key.Index(theirs.Name); at >= 0 && len(op.SharedFields(j.key[at:at+1], columnar.Schema{theirs})) == 0 {
			report.At("by").Errorf("key %q is %s on the left and %s on the right, so nothing would match: declare or derive one type for both", theirs.Name, j.key[at].Type, theirs.Type)
		}
	}
	others := slices.DeleteFunc(slices.Clone(right.Columns), func(f columnar.Field) bool { return slices.Contains(j.By, f.Name) })
	for _, name := range op.SharedNames(left.Columns, others) {
		report.Errorf("both inputs have a column %q: derive one under another name, and select it in place of the old", name)
	}
	if j.Copartitioned && !j.canBeCopartitioned(left, right) {
		report.At("copartitioned").Errorf("its inputs cannot place keys alike, since a repartition places them in its own way: remove copartitioned, or repartition both by the join's key")
	}
	if report.Count() > before {
		return op.Props{}
	}
	out := op.Edge{Columns: slices.Concat(left.Columns, others), Hidden: op.TimeSchema, PlacedBy: op.SortedUnion(j.By)}
	// Producers spread null keys over all partitions, and an outer join passes those rows on.
	if j.Type != Inner && !left.Keeps(j.By) || j.Type == Full && !right.Keeps(j.By) {
		out.PlacedBy = nil
	}
	return j.declare(inputs, out)
}

// canBeCopartitioned checks what the job itself placed. What producers placed is checked as it is read.
func (j *Join) canBeCopartitioned(left, right op.Edge) bool {
	topics := op.SortedUnion(left.Topics, right.Topics)
	return !slices.Contains(topics, op.Repartitioned) || len(topics) == 1 && left.Keeps(j.By) && slices.Equal(left.PlacedBy, right.PlacedBy)
}

func (j *Join) declare(in []op.Edge, out op.Edge) op.Props {
	j.reads = op.NamesIn(buffer.Schema(in[leftSide]), buffer.Schema(in[rightSide]))
	if j.Copartitioned {
		j.reads[op.KeyColumn] = true
	}
	props := op.Props{
		Out: out, FansOut: !j.AsOf,
		Keyed:   &op.Keying{By: j.By, Local: j.Copartitioned, Matches: true},
		Require: []op.Requirement{{Side: "-left"}, {Side: "-right", Table: j.AsOf, Tombstones: j.AsOf}},
		State:   &op.State{Key: j.key, Parts: parts.Keyed(j.key, nil).Join(j.Within).Rows(in)},
		Clocks:  op.Clocks{Event: &op.LateRule{}, Sliced: !j.AsOf},
	}
	if !j.AsOf && j.Type != Inner {
		props.Clocks.Lag = int64(*j.Within) // a row without a match waits that long, under its own time
	}
	return props
}

// Needs implements op.Step.
func (j *Join) Needs(op.Names) op.Names { return j.reads }

// Open implements op.Step.
func (j *Join) Open(at *op.Context) (op.Operator, error) {
	base := &joinOperator{Context: at, joinType: j.Type, hasTable: j.AsOf, pairs: op.NewBatch(op.NamesIn(at.Carried).Of(at.Out.Columns)), stamps: op.NewStamps(at.Carried)}
	for i, name := range []string{"left", "right"} {
		base.sides[i] = buffer.NewKeyed(at, name, i, j.key, buffer.FlagSchema)
	}
	base.carry = at.Carry(base.pairs.Schema)
	if j.Copartitioned {
		base.placement = newPlacementCheck(at)
	}
	if j.AsOf {
		return newAsOfOperator(base), nil
	}
	return &intervalOperator{joinOperator: base, within: int64(*j.Within)}, nil
}
