package lower

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/ops/over"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func (l *lowering) over(n *rel.Node, o rel.Over, wanted rel.Columns) flow {
	var operands []rel.Item
	// operand names the column that will have an expression.
	operand := func(e *rel.Expr) string {
		if e == nil {
			return ""
		}
		operands = append(operands, itemFor(e))
		return heldName(itemFor(e).Name)
	}
	step := &over.Over{InTime: o.InTime}
	if len(o.Order) > 0 {
		step.Order = operand(scalar.SortKey(o.Order))
	}
	for _, c := range slices.SortedFunc(slices.Values(o.Calls), func(a, b rel.WindowCall) int { return strings.Compare(a.Name, b.Name) }) {
		frame, err := frameOf(c, o.Order, n.At)
		if l.err = cmp.Or(l.err, err); l.err != nil {
			return flow{}
		}
		if frame.Unit == over.Range && cmp.Or(frame.Start.Offset, frame.End.Offset) != nil {
			step.Along, step.Descending = operand(o.Order[0].Expr), o.Order[0].Descending
		}
		step.Calls = append(step.Calls, over.Call{
			Name: heldName(c.Name), Function: functionOf(c.Measure), Argument: operand(c.Argument), Default: operand(c.Default), N: c.N, Fraction: c.Fraction, Frame: frame,
		})
	}
	by := rel.Map(o.By, func(e *rel.Expr) rel.Item { return keyFor(scalar.Key(e)) })
	in := l.project(n, l.input(n, wanted), by, wanted.Among(n.Inputs[0].Columns).Items(), operands)
	step.By = in.namesOf(by)
	out := l.add(n, "over", step, in)
	for i := 0; i < len(o.Calls) && l.err == nil; i++ {
		out.names[o.Calls[i].Name] = heldName(o.Calls[i].Name)
	}
	return out
}

func functionOf(m rel.Measure) string {
	if m.Distinct {
		return m.Function + "_distinct"
	}
	return m.Function
}

func frameOf(c rel.WindowCall, order []rel.Order, at int) (over.Frame, error) {
	start, startErr := boundOf(c.Frame.Start, c.Frame.Unit, order, at)
	end, endErr := boundOf(c.Frame.End, c.Frame.Unit, order, at)
	unit := [...]over.Unit{rel.Rows: over.Rows, rel.Range: over.Range, rel.Groups: over.Groups}[c.Frame.Unit]
	frame, err := over.Frame{Unit: unit, Start: start, End: end}, cmp.Or(startErr, endErr)
	if err == nil && c.Function == accumulator.List && !frame.IsShort() {
		err = rel.Errorf(at, "with OVER, an aggregate that collects its rows needs a frame of at most %d, as in ROWS 5 PRECEDING: for all of them, use GROUP BY and join its result", over.MaxListed)
	}
	return frame, err
}

func boundOf(b rel.Bound, unit rel.FrameUnit, order []rel.Order, at int) (over.Bound, error) {
	bound := over.Bound{Unbounded: b.Unbounded, Following: b.Following}
	if b.Offset == nil {
		return bound, nil
	}
	var kind columnar.Kind
	if unit == rel.Range && len(order) == 1 {
		kind = order[0].Expr.Type.Kind
	}
	switch at = cmp.Or(b.Offset.At, at); {
	case kind == columnar.Date, kind == columnar.Timestamp:
		span, isFixed := scalar.Duration(b.Offset)
		if !isFixed {
			return bound, rel.Errorf(at, "a frame's offset must be an interval of a fixed length, under 292 years: give months and years in days")
		}
		bound.Offset = big.NewRat(int64(span), 1)
	case unit == rel.Range && (kind < columnar.Int32 || kind > columnar.Decimal):
		return bound, rel.Errorf(at, "RANGE with an offset needs an ORDER BY of one number, date or timestamp")
	default:
		bound.Offset, _ = new(big.Rat).SetString(fmt.Sprint(b.Offset.Value))
	}
	if bound.Offset == nil || bound.Offset.Sign() < 0 {
		return bound, rel.Errorf(at, "a frame's offset must be a finite constant that is not negative")
	}
	return bound, nil
}
