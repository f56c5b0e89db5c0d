package sink

import (
	"github.com/varve-stream/varve/internal/engine/op"
)

// Events gives, as a stream, the change events that a sink would write.
type Events struct{}

// Kind implements op.Step.
func (*Events) Kind() op.Kind { return op.Kind{Name: "changes", Pure: true} }

// Prepare implements op.Preparer.
func (*Events) Prepare(in []op.Edge, _ op.Reporter) [][]op.Inner {
	return [][]op.Inner{eventsBy(in[0], in[0].TableKey(), false)}
}

// Plan implements op.Step.
func (*Events) Plan(in []op.Edge, _ op.Reporter) op.Props {
	out := in[0]
	// A table's column that is named like one of an event's is no longer there.
	if len(op.Names{}.With(out.PlacedBy...).Of(out.Columns)) > 0 {
		out.PlacedBy = nil
	}
	return op.Props{Out: out}
}

// Needs implements op.Step.
func (*Events) Needs(wanted op.Names) op.Names { return wanted }

// Open implements op.Step.
func (*Events) Open(at *op.Context) (op.Operator, error) {
	return &eventsOperator{Context: at, carry: at.Carry(at.InputSchema())}, nil
}

type eventsOperator struct {
	*op.Context
	op.NoFlush
	carry *op.Projection
}

func (e *eventsOperator) Push(_ int, in *op.Batch) error { return e.Emit(e.carry.Of(in)) }
