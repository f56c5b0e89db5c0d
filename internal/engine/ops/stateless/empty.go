package stateless

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Empty is a stream with no rows. It has an input only so that epochs reach the nodes behind it.
type Empty struct{}

// Kind implements op.Step.
func (*Empty) Kind() op.Kind { return op.Kind{Name: "empty", Pure: true} }

// Plan implements op.Step.
func (*Empty) Plan(in []op.Edge, _ op.Reporter) op.Props {
	return op.Props{Out: op.Edge{Columns: columnar.Schema{{Name: "nothing", Type: op.Int64Type}}, Topics: in[0].Topics}}
}

// Needs implements op.Step.
func (*Empty) Needs(op.Names) op.Names { return nil }

// Open implements op.Step.
func (*Empty) Open(*op.Context) (op.Operator, error) { return emptyOperator{}, nil }

type emptyOperator struct{ op.NoFlush }

func (emptyOperator) Push(int, *op.Batch) error { return nil }
