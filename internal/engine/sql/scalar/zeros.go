package scalar

import (
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// HasFloat reports whether a value can hold a -0, which a node that has it in its key gives back as 0.
func HasFloat(t columnar.Type) bool {
	return t.Kind == columnar.Float64 || slices.ContainsFunc(t.Fields, func(f columnar.Field) bool { return HasFloat(f.Type) })
}

// ZeroSigns is bytes, never null, that tell apart equal values whose zeros have other signs.
func ZeroSigns(e *rel.Expr) *rel.Expr { return rel.Apply("zero signs", held[bytea], e) }

func zeroSigns(*rel.Expr) expr.RowFunc {
	return func(out *column, in []*column, row int) error {
		out.Data = appendZeroSigns(out.Data, in[0], row)
		out.AppendBytes(nil)
		return nil
	}
}

func appendZeroSigns(signs []byte, c *column, row int) []byte {
	switch {
	case c.IsNull(row):
	case c.Type.Kind == columnar.List:
		for item := c.Offsets[row]; item < c.Offsets[row+1]; item++ {
			signs = appendZeroSigns(signs, c.Children[0], int(item))
		}
	case c.Type.Kind == columnar.Float64 && c.Floats[row] == 0:
		signs = append(signs, byte(math.Float64bits(c.Floats[row])>>63))
	default:
		for _, field := range c.Children {
			signs = appendZeroSigns(signs, field, row)
		}
	}
	return signs
}
