package accumulator

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

func planCount(call Call) (Function, error) {
	f := call.inOneCell(op.Int64Type)
	f.Of = columnar.Type{}
	return f, nil
}

func newCounter(_ Call, s Store) Accumulator { return &counter{s.inCells()} }

type counter struct{ inCells }

// Evaluate gives zero for a group that is older than the count.
func (c *counter) Evaluate(into *columnar.Column, ids []int32) {
	for _, id := range ids {
		into.Ints = append(into.Ints, c.cells.Ints[id])
	}
}

func (c *counter) Update(ids []int32, operands []*columnar.Column) {
	counts, valid := c.cells.Ints, c.cells.Valid
	for _, id := range ids {
		counts[id]++
		valid[id] = true
	}
	if len(operands) > 0 {
		for row, isNull := range operands[0].Nulls {
			if isNull {
				counts[ids[row]]--
			}
		}
	}
}

func (c *counter) Merge(ids []int32, partial []*columnar.Column) {
	for row, id := range ids {
		c.cells.Ints[id] += partial[0].Ints[row]
		c.cells.Valid[id] = true
	}
}

func newWeightedCounter(_ Call, s Store) Accumulator { return &weightedCounter{counter{s.inCells()}} }

type weightedCounter struct{ counter }

func (c *weightedCounter) Update(ids []int32, operands []*columnar.Column) {
	for row, id := range ids {
		if !operands[0].IsNull(row) {
			c.cells.Ints[id] += operands[1].Ints[row]
			c.cells.Valid[id] = true
		}
	}
}
