package join

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// pairBatch collects output rows as an id from each side, or keyed.Missing.
type pairBatch struct {
	*op.Batch
	from [2]*gatherer
	by   []*columnar.Column
	// alone is nil in an inner join. It is 0 for a pair, and otherwise 1 more than the side that is there.
	alone *columnar.Column

	ids     [2][]int32
	removed []bool
	bytes   int
}

func (t *tableOperator) newPairBatch(schema columnar.Schema) *pairBatch {
	p := &pairBatch{Batch: op.NewBatch(schema)}
	for input, s := range t.sides {
		p.from[input] = s.gatherInto(p.Batch, t.plan.restNames[input], input == leftSide || t.joinType.keeps(input))
	}
	p.by, p.alone = op.Pick(&p.Batch.Batch, t.sides[leftSide].by.Names()), p.Column(t.plan.alone)
	return p
}

// hasRoom leaves space for two rows, so that one without a match goes in the same batch as the pair that replaces it.
func hasRoom(count, bytes, most int) bool {
	return count+2 <= max(2, most) && bytes < op.MaxExpandedBytes
}

func (p *pairBatch) hasRoom(most int) bool { return hasRoom(len(p.ids[leftSide]), p.bytes, most) }

func (p *pairBatch) add(input int, id, partner int32) {
	p.ids[input], p.ids[1-input] = append(p.ids[input], id), append(p.ids[1-input], partner)
}

// build returns the rows, which are valid until the next call, and starts over.
func (p *pairBatch) build() *op.Batch {
	p.Reset()
	for input, from := range p.from {
		from.gather(p.ids[input])
	}
	eachRun(p.ids[leftSide], func(start, end int, isMissing bool) {
		from := p.from[leftSide]
		if isMissing {
			from = p.from[rightSide]
		}
		for i, column := range p.by {
			column.AppendRange(from.key[i], start, end)
		}
	})
	p.Rows = len(p.ids[leftSide])
	for row := 0; p.alone != nil && row < p.Rows; row++ {
		var alone int64
		for input := range p.ids {
			if p.ids[1-input][row] == keyed.Missing {
				alone = int64(1 + input)
			}
		}
		p.alone.Ints = append(p.alone.Ints, alone)
	}
	if slices.Contains(p.removed, true) {
		p.Deleted = append(p.Deleted, p.removed...)
	}
	p.ids, p.removed, p.bytes = [2][]int32{p.ids[0][:0], p.ids[1][:0]}, p.removed[:0], 0
	return p.Batch
}
