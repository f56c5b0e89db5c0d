// Package accumulator has the aggregate functions, behind one contract.
package accumulator

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// method is one way to compute a function.
type method struct {
	plan func(Call) (Function, error)
	open func(Call, Store) Accumulator
}

var (
	byMoments = method{planMoments, newMoments}
	byValues  = method{planValues, newValues}
)

// registered has the aggregate functions. One that cannot take a row back has no method for a table.
var registered = map[string]struct{ ofStream, ofTable method }{
	"count":                 {method{planCount, newCounter}, method{planCount, newWeightedCounter}},
	"count_distinct":        {method{planDistinct, newDistinctCounter}, byValues},
	"approx_count_distinct": {method{planSketch, newSketch}, byValues},
	"sum":                   {method{planSum, newSummer}, byMoments},
	"avg":                   {method{planAverage, newAverager}, byMoments},
	"variance":              {byMoments, byMoments},
	"stddev":                {byMoments, byMoments},
	"min":                   {method{planExtreme, newExtreme}, byValues},
	"max":                   {method{planExtreme, newExtreme}, byValues},
	"median":                {byValues, byValues},
	"percentile":            {byValues, byValues},
	"approx_percentile":     {byValues, byValues},
	Discrete:                {byValues, byValues},
	List:                    {byValues, byValues},
	"first":                 {ofStream: method{planPick, newPicker}},
	"last":                  {ofStream: method{planPick, newPicker}},
}

// Call is one use of an aggregate function.
type Call struct {
	Function string
	// Name is that of the result's column.
	Name string
	// Argument is the type of the expression Text. It is zero for a count of rows.
	Argument columnar.Type
	Text     string
	// Fraction is a percentile's.
	Fraction float64
	// Weighted says that it follows a table. Its second operand is then 1 for a row that comes, and -1 for one that goes.
	Weighted bool
	// Relays says that its groups are only exported, and never evaluated.
	Relays bool
}

// TakesFraction reports whether a function has a second argument.
func TakesFraction(function string) bool {
	return function == "percentile" || function == "approx_percentile" || function == Discrete
}

func (c Call) method() method {
	if c.Weighted {
		return registered[c.Function].ofTable
	}
	return registered[c.Function].ofStream
}

// beside names a column that is kept beside the result's.
func (c Call) beside(what string, t columnar.Type) columnar.Field {
	return columnar.Field{Name: "__" + c.Name + "__" + what, Type: t}
}

// weightOf is how many times a row of operands counts.
func weightOf(operands []*columnar.Column, row int) int64 {
	if len(operands) > 1 {
		return operands[1].Ints[row]
	}
	return 1
}

// Function is a call that has been checked.
type Function struct {
	Result columnar.Type
	// State is what it keeps for each group, and is stored. Evaluate reads nothing else.
	// The first column has the result's name, and others start with __.
	State columnar.Schema
	// Partial is how that is handed to another accumulator. Nil means as it is.
	Partial columnar.Schema
	// Of is the type that stored state depends on, if any.
	Of columnar.Type
	// Ordered says that it takes a second operand, whose bytes put all rows in one order.
	Ordered bool
}

// Store is where an accumulator keeps its state.
type Store struct {
	// Cells are those of its State, in the table Groups, which is keyed by Key.
	Cells  []*keyed.Cells
	Groups *keyed.Table
	Key    columnar.Schema
	// NewTable makes a side table, whose key must start with Key.
	NewTable func(name string, key, values columnar.Schema) *keyed.Table
}

// Accumulator keeps one value of an aggregate for every group. Row i of its columns is for the group ids[i].
// One whose state is all in its cells embeds inCells, and adds Update and Merge.
type Accumulator interface {
	// Update folds in operands, and skips nulls. Merge folds in what another has exported.
	Update(ids []int32, operands []*columnar.Column)
	Merge(ids []int32, partial []*columnar.Column)
	// Export appends the groups' partials, and Evaluate their results.
	Export(into []*columnar.Column, ids []int32)
	Evaluate(into *columnar.Column, ids []int32)

	// HasRoom reports that folding in operands or partials cannot overflow. For one row it is exact; for more it may say no when they would fit.
	HasRoom(ids []int32, columns []*columnar.Column) bool
	// SpareBits is how often the largest of the numbers and their sums can double.
	SpareBits(ids []int32, columns []*columnar.Column) int

	// Overflows reports that a result which Evaluate gave as null is too large for its type.
	Overflows(id int32) bool
	// SideRows is about how many rows a group has in side tables. Ok is false if it has no such table.
	SideRows(id int32) (count int64, ok bool)
	// Remove deletes those rows. Index and Forget are as for op.Stateful.
	Remove(ids []int32)
	Index(rows func(*keyed.Table) []int32)
	Forget()
}

// CheckName refuses a function that is not registered.
func CheckName(function string) error {
	if _, ok := registered[function]; ok {
		return nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(registered)), func(name string) bool { return name == List || name == Discrete })
	return fmt.Errorf("no aggregate function %q: %s", function, suggest.Among(function, names))
}

// Plan checks a call of a registered function.
func Plan(call Call) (Function, error) {
	plan := call.method().plan
	if plan == nil {
		return Function{}, fmt.Errorf("%s needs rows in an order, and its input is a table, whose rows have none: "+
			"use min or max, or a top of 1 by the column that orders them", call.Function)
	}
	f, err := plan(call)
	if f.Partial == nil {
		f.Partial = f.State
	}
	return f, err
}

// New is for a call that Plan has accepted.
func New(call Call, store Store) Accumulator { return call.method().open(call, store) }

// inOneCell is the function whose only state is its result.
func (c Call) inOneCell(result columnar.Type) Function {
	return Function{Result: result, State: columnar.Schema{{Name: c.Name, Type: result}}, Of: result}
}

// inCells is an accumulator whose first cell is its result, and which cannot overflow.
type inCells struct {
	op.Unindexed
	cells *keyed.Cells
	all   []*keyed.Cells
}

func (s Store) inCells() inCells { return inCells{cells: s.Cells[0], all: s.Cells} }

func (h inCells) Export(into []*columnar.Column, ids []int32) {
	for i, cells := range h.all {
		cells.Gather(into[i], ids)
	}
}

func (h inCells) Evaluate(into *columnar.Column, ids []int32) { h.cells.Gather(into, ids) }
func (inCells) HasRoom([]int32, []*columnar.Column) bool      { return true }
func (inCells) SpareBits([]int32, []*columnar.Column) int     { return math.MaxInt32 }
func (inCells) Overflows(int32) bool                          { return false }
func (inCells) SideRows(int32) (int64, bool)                  { return 0, false }
func (inCells) Remove([]int32)                                {}
