package function

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Predicate keeps the rows that a user's function accepts. It runs as a Function
// whose one output column holds the numbers of those rows.
type Predicate struct{ Function }

// AcceptedSchema is the output that a Predicate's handler appends to.
var AcceptedSchema = columnar.Schema{{Name: "row", Type: op.Int64Type}}

// Kind implements op.Step.
func (*Predicate) Kind() op.Kind { return op.Kind{Name: "function", Pure: true} }

// Plan implements op.Step.
func (p *Predicate) Plan(in []op.Edge, report op.Reporter) op.Props {
	p.Columns = AcceptedSchema
	return op.Props{Out: in[0], PassesTombstones: true, StepRows: p.Function.Plan(in, report).StepRows}
}

// Needs implements op.Step.
func (p *Predicate) Needs(wanted op.Names) op.Names { return wanted.With(p.input.Names()...) }

// Open implements op.Step.
func (p *Predicate) Open(at *op.Context) (op.Operator, error) {
	operator, err := p.Function.Open(at)
	if err != nil {
		return nil, err
	}
	return &predicateOperator{functionOperator: operator.(*functionOperator), carry: at.Carry(at.InputSchema())}, nil
}

type predicateOperator struct {
	*functionOperator
	carry *op.Projection
	sieve op.Selection
}

func (p *predicateOperator) Push(_ int, in *op.Batch) error {
	if in.Tombstones {
		return p.Emit(p.carry.Of(in))
	}
	if err := p.handle(p.input.Of(in)); err != nil {
		return err
	}
	accepted := p.outlets[0]
	p.sieve.Chosen = p.sieve.Chosen[:0]
	for _, row := range accepted.rows.Columns[0].Ints {
		p.sieve.Chosen = append(p.sieve.Chosen, int32(row))
	}
	accepted.reset()
	return p.Emit(p.sieve.Keep(p.carry.Of(in), p.sieve.Chosen))
}
