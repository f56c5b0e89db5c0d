package bind

import (
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// The bits of a window's FrameOptions, as PostgreSQL has them. The bit for a frame's end is twice that for its start.
const (
	frameIsGiven = 0x1
	frameRows    = 0x4
	frameGroups  = 0x8

	startUnboundedPreceding = 0x20
	startUnboundedFollowing = 0x80
	startOffsetFollowing    = 0x2000

	frameExcludes = 0x8000 | 0x10000 | 0x20000
)

var defaultFrame = rel.Frame{Unit: rel.Range, Start: rel.Bound{Unbounded: true}}

func (s *scope) frame(def *ast.WindowDef, order []rel.Order) rel.Frame {
	options, unit, at := def.FrameOptions, rel.Range, place(def)
	switch {
	case options&frameIsGiven == 0:
		return defaultFrame
	case options&frameExcludes != 0:
		fail(at, "EXCLUDE is not supported in a frame: end the frame before the current row, or subtract its value")
	case options&frameRows != 0:
		unit = rel.Rows
	case options&frameGroups != 0 && len(order) == 0:
		fail(at, "a frame of GROUPS needs an ORDER BY")
	case options&frameGroups != 0:
		unit = rel.Groups
	}
	bound := func(bits int32, offset *ast.Node) rel.Bound {
		b := rel.Bound{Unbounded: bits&(startUnboundedPreceding|startUnboundedFollowing) != 0, Following: bits&(startUnboundedFollowing|startOffsetFollowing) != 0}
		if offset != nil && unit == rel.Range {
			b.Offset = s.distance(offset, order)
		} else if offset != nil {
			rows, ok := s.integer(offset, "a frame's offset")
			if b.Offset = rel.Int(rows); !ok || rows < 0 {
				fail(place(offset), "a frame's offset must be neither null nor negative")
			}
		}
		return b
	}
	return rel.Frame{Unit: unit, Start: bound(options, def.StartOffset), End: bound(options>>1, def.EndOffset)}
}

// distance binds an offset of RANGE, which is in terms of what the rows are ordered by.
func (s *scope) distance(n *ast.Node, order []rel.Order) *rel.Expr {
	at := place(n)
	if len(order) != 1 {
		fail(at, "RANGE with an offset needs an ORDER BY of just one term")
	}
	e, by := s.in("a frame's offset").expr(n), order[0].Expr.Type
	isWhole := func(t rel.Type) bool {
		return t.Kind == columnar.Int32 || t.Kind == columnar.Int64 || t.Kind == columnar.Uint64
	}
	isNumber := func(t rel.Type) bool { return isWhole(t) || t.Kind == columnar.Decimal || t.Kind == columnar.Float64 }
	switch {
	case by.Kind == columnar.Timestamp || by.Kind == columnar.Date:
		if e.Type.Form == rel.Unknown {
			e = must(scalar.Cast(e, "interval", nil, at))
		}
		if e.Type.Form != rel.Interval {
			fail(at, "the rows are ordered by a time, so this must be an interval, such as INTERVAL '1 hour'")
		}
	case !isNumber(by):
		fail(at, "RANGE with an offset needs rows that are ordered by a number or a time: use ROWS or GROUPS")
	case e.Type.Form == rel.Unknown:
		e = must(scalar.Unify(at, e, order[0].Expr))[0]
	case !isNumber(e.Type) || isWhole(by) && by.Form != rel.Numeric && !isWhole(e.Type):
		fail(at, "this must be a number of the kind that the rows are ordered by")
	}
	if e = scalar.Fold(e); e.Kind != rel.Constant || e.Value == nil || isNegative(e, at) {
		fail(at, "a frame's offset must be a constant, and neither null nor negative")
	}
	return e
}

func isNegative(e *rel.Expr, at int) bool {
	if text, _ := e.Value.(string); strings.EqualFold(text, "nan") {
		return true
	}
	return scalar.Fold(apply(rel.Less, at, e, scalar.Literal("0", at))).Value == true
}
