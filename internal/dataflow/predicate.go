package dataflow

import "github.com/varve-stream/varve/columnar"

// Predicate keeps the rows that a user's function accepts. It runs as a Function
// whose one output column holds the numbers of those rows.
type Predicate struct{ Function }

// AcceptedSchema is the output that a Predicate's handler appends to.
var AcceptedSchema = columnar.Schema{{Name: "row", Type: int64Type}}

func (p *Predicate) describe(inputs []edge, report reporter) edge {
	p.Columns = AcceptedSchema
	p.Function.describe(inputs, report)
	return inputs[0]
}

func (p *Predicate) needs(_ *node, wanted names) names { return wanted.with(p.input.Names()...) }

func (p *Predicate) open(at *site) (operator, error) {
	op, err := p.Function.open(at)
	if err != nil {
		return nil, err
	}
	return &predicateOperator{functionOperator: op.(*functionOperator), carry: newView(at.inputSchema(), at.carried)}, nil
}

type predicateOperator struct {
	*functionOperator
	carry *view
	sieve sieve
}

func (p *predicateOperator) push(_ int, in *rows) error {
	if in.tombstones {
		return p.emit(p.carry.of(in))
	}
	if err := p.handle(p.input.of(in)); err != nil {
		return err
	}
	accepted := p.outlets[0]
	p.sieve.chosen = p.sieve.chosen[:0]
	for _, row := range accepted.rows.Columns[0].Ints {
		p.sieve.chosen = append(p.sieve.chosen, int32(row))
	}
	accepted.reset()
	return p.emit(p.sieve.keep(p.carry.of(in), p.sieve.chosen))
}
