package once

import (
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
)

// noTable is what a query without FROM reads.
const noTable = ""

// tables is a graph in which each table becomes a source when it is first read.
type tables struct {
	op.Graph
	query   *Query
	report  op.Reporter
	sources map[string]op.Vertex
}

func (t tables) Names() []string { return slices.Sorted(maps.Keys(t.query.schemas)) }

func (t tables) Read(name string) op.Vertex {
	if t.sources[name] == nil {
		topic := fmt.Sprint("input", len(t.sources))
		t.query.read[topic] = name
		t.sources[name] = t.Add(topic, &source{t.query, topic, t.query.schemas[name]}, t.report)
	}
	return t.sources[name]
}

func (t tables) ReadAny() op.Vertex { return t.Read(noTable) }

// source gives a table's rows as a stream, so that no node keeps them for a change that cannot come.
type source struct {
	query   *Query
	topic   string
	columns columnar.Schema
}

func (*source) Kind() op.Kind { return op.Kind{Name: "source", Inputs: op.NoInputs} }

func (s *source) Plan([]op.Edge, op.Reporter) op.Props {
	topics := []string{s.topic}
	return op.Props{Out: op.Edge{Columns: s.columns, Topics: topics}, Places: true, Reads: &op.Reads{Topics: topics, Formats: op.Formats{Value: &codec.Format{}}}}
}

func (*source) Needs(op.Names) op.Names { return nil }

func (s *source) Open(at *op.Context) (op.Operator, error) {
	return &sourceOperator{Context: at, query: s.query, carry: at.Carry(s.columns)}, nil
}

type sourceOperator struct {
	*op.Context
	op.NoFlush
	query *Query
	carry *op.Projection
}

func (s *sourceOperator) Push(int, *op.Batch) error { return s.Emit(s.carry.Of(s.query.next)) }
