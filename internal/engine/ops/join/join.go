// Package join pairs the rows of two inputs.
package join

import (
	"maps"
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
	Right
)

// keeps reports whether a side's rows are given without a match too.
func (t Type) keeps(side int) bool {
	return t == Full || t == Left && side == leftSide || t == Right && side == rightSide
}

// Join pairs the rows of two inputs that have equal keys: those at most Within
// apart, or, with AsOf, each left row and the newest right row at or before it.
// With Lookup it is the right's current rows, and with none of those every row of the other side, as both change.
type Join struct {
	By   []string
	Type Type
	// Within is nil unless it is an interval join.
	Within *time.Duration
	AsOf   bool
	Lookup bool
	// Tables says outright that none of those three is meant.
	Tables        bool
	Copartitioned bool
	// NullsMatch are those of By in which null equals null, in a join of whole tables.
	NullsMatch []string
	// Earliest, if not nil, takes the place of -Within: the right row's time less the left's is from Earliest to Within.
	// Either may then be negative.
	Earliest *time.Duration

	tablePlan
	key   columnar.Schema
	reads op.Names
}

// Kind implements op.Step.
func (*Join) Kind() op.Kind { return op.Kind{Name: "join", Inputs: op.TwoInputs} }

func (j *Join) isTimed() bool { return j.AsOf || j.Within != nil }

func (j *Join) checkSettings(report op.Reporter) {
	switch {
	case j.AsOf && j.Within != nil || j.Lookup && j.isTimed() || j.Tables && (j.Lookup || j.isTimed()):
		report.Errorf("a join is either within a time, as of one, a lookup, or of whole tables: keep one of those settings")
	case j.Within == nil && j.Earliest != nil:
		report.Errorf("only a join within a time has an earliest one")
	case j.Earliest != nil && max(j.Earliest.Abs(), j.Within.Abs()) > eventtime.LongestSpan:
		report.Errorf("a join's rows can be ten years apart at most")
	case j.Earliest == nil && j.Within != nil && (*j.Within < 0 || *j.Within > eventtime.LongestSpan):
		report.At("within").Errorf("within is a time from zero to ten years")
	case len(j.NullsMatch) > 0 && (j.Lookup || j.isTimed() || !op.ContainsAll(j.By, j.NullsMatch)):
		report.Errorf("null can equal null only in the key of a join of whole tables")
	case j.Type > Right:
		report.At("type").Errorf("a join is inner, left, right or full")
	case j.AsOf && j.Type.keeps(rightSide):
		report.At("type").Errorf("an as-of join is inner or left, and a join within a time can also be full")
	case j.Lookup && j.Type.keeps(rightSide):
		report.At("type").Errorf("a lookup join is inner or left: without lookup, a join can also be right or full")
	case j.Copartitioned && !j.isTimed():
		report.At("copartitioned").Errorf("only a join with within or as_of can be copartitioned: remove it")
	}
}

func (j *Join) checkInputs(inputs []op.Edge, report op.Reporter) {
	for side, in := range inputs {
		switch {
		case j.isTimed() && in.IsTable():
			report.Errorf("its %s input is a table, whose rows can change, and a join by time takes only streams: "+
				"leave out within and as_of to follow both sides' changes (in Go, set Tables), or give a stream the table's current rows with lookup: true", sideNames[side])
		case j.isTimed():
			in.RequireEventTime(report)
		case j.Lookup && side == leftSide && in.IsTable():
			report.Errorf("its left input is a table, whose rows can change, and a lookup takes a stream there: remove lookup to follow both sides' changes")
		}
	}
}

// sharedKey returns the key's columns, in the wider of two integer types where the join does not go by time.
func (j *Join) sharedKey(left, right op.Edge, report op.Reporter) columnar.Schema {
	isInt := func(f columnar.Field) bool { return f.Type.Kind == columnar.Int32 || f.Type.Kind == columnar.Int64 }
	key := left.ShownKey(j.By, report)
	for _, theirs := range right.ShownKey(j.By, report) {
		switch at := key.Index(theirs.Name); {
		case at < 0 || len(op.SharedFields(key[at:at+1], columnar.Schema{theirs})) > 0:
		case !j.isTimed() && isInt(key[at]) && isInt(theirs):
			key[at].Type = op.Int64Type
		default:
			report.Errorf("key %q is %s on the left and %s on the right, so nothing would match: declare or derive one type for both", theirs.Name, key[at].Type, theirs.Type)
		}
	}
	return key
}

// Plan implements op.Step.
func (j *Join) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	left, right, before := inputs[0], inputs[1], report.Count()
	j.checkSettings(report)
	if len(j.By) == 0 {
		report.Errorf("a join needs a key, as in by: [id]")
		return op.Props{}
	}
	j.checkInputs(inputs, report)
	j.key = j.sharedKey(left, right, report.At("by"))
	others := slices.DeleteFunc(slices.Clone(right.Columns), func(f columnar.Field) bool { return slices.Contains(j.By, f.Name) })
	for _, name := range op.SharedNames(left.Columns, others) {
		report.Errorf("both inputs have a column %q: derive one under another name, and select it in place of the old", name)
	}
	if j.Copartitioned && j.isTimed() && !j.canBeCopartitioned(left, right) {
		report.At("copartitioned").Errorf("its inputs cannot place keys alike, since a repartition places them in its own way: remove copartitioned, or repartition both by the join's key")
	}
	if report.Count() > before {
		return op.Props{}
	}
	columns := slices.Concat(left.Columns, others)
	for _, f := range j.key {
		columns[columns.Index(f.Name)] = f
	}
	if j.Lookup {
		return j.declareLookup(inputs, columns)
	} else if !j.isTimed() {
		return j.declareTables(inputs, columns)
	}
	out := op.Edge{Columns: columns, Hidden: op.TimeSchema, PlacedBy: op.SortedUnion(j.By)}
	// Producers spread null keys over all partitions, and an outer join passes those rows on.
	if j.Type.keeps(leftSide) && !left.Keeps(j.By) || j.Type.keeps(rightSide) && !right.Keeps(j.By) {
		out.PlacedBy = nil
	}
	if j.AsOf { // a pair has the later of its two times
		out.EventColumn = left.ShownEventColumn()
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
		State:   &op.State{Key: j.key, Parts: parts.Keyed(j.key, nil).Join(j.Earliest, j.Within).Rows(in)},
		Clocks:  op.Clocks{Event: &op.LateRule{}, Sliced: !j.AsOf},
	}
	props.State.TakesStream = j.AsOf
	for side := range in {
		if !j.AsOf && j.Type.keeps(side) { // a row without a match waits that long, under its own time
			props.Clocks.Lag = max(props.Clocks.Lag, j.reaches()[side].wait())
		}
	}
	return props
}

// Needs implements op.Step.
func (j *Join) Needs(wanted op.Names) op.Names {
	if j.Lookup {
		return wanted.With(slices.Collect(maps.Keys(j.reads))...)
	}
	return j.reads
}

// Open implements op.Step.
func (j *Join) Open(at *op.Context) (op.Operator, error) {
	if j.Lookup {
		return newLookupOperator(at, j), nil
	} else if !j.isTimed() {
		return newTableOperator(at, j), nil
	}
	base := &joinOperator{Context: at, joinType: j.Type, hasTable: j.AsOf, pairs: op.NewBatch(op.NamesIn(at.Carried).Of(at.Out.Columns)), stamps: op.NewStamps(at.Carried)}
	for i, name := range sideNames {
		base.sides[i] = buffer.NewKeyed(at, name, i, j.key, buffer.FlagSchema)
	}
	base.carry = at.Carry(base.pairs.Schema)
	if j.Copartitioned {
		base.placement = newPlacementCheck(at)
	}
	if j.AsOf {
		return newAsOfOperator(base), nil
	}
	return &intervalOperator{joinOperator: base, reaches: j.reaches()}, nil
}
