package dataflow

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
	"github.com/varve-stream/varve/internal/record"
)

// operator is a step at work in one partition.
type operator interface {
	// push takes rows from the node's input with that index.
	push(input int, in *rows) error
}

// flusher is an operator that holds output or state back until the commit.
type flusher interface{ flush() error }

// loader is an operator with work to do once its tables are loaded.
type loader interface{ loaded() error }

// dumper is an operator that shows its state as other than its first table.
type dumper interface {
	dump(each func(*columnar.Batch) error) error
}

// site is a node's place in one partition.
type site struct {
	*node
	partition *Partition
	operator  operator
	next      []link
	tables    []*keyed.Table
}

type link struct {
	to    *site
	input int
}

func (s *site) inputSchema() columnar.Schema { return s.inputs[0].carried }

// newTable adds a table to the node's state.
func (s *site) newTable(name string, key, values columnar.Schema) *keyed.Table {
	s.tables = append(s.tables, keyed.New(name, key, values))
	return s.tables[len(s.tables)-1]
}

func (s *site) emit(out *rows) error {
	if out.Rows == 0 {
		return nil
	}
	for _, l := range s.next {
		if err := l.to.operator.push(l.input, out); err != nil {
			return err
		}
	}
	return nil
}

// Environment is what a partition is told about the world.
type Environment struct {
	Partition int32
	// MaxRecordBytes is each output topic's size limit. A topic that it lacks has none.
	MaxRecordBytes map[string]int
}

// Partition runs one logical partition, for one goroutine at a time. After an
// error its state is unfit to commit, and it must be dropped.
type Partition struct {
	plan    *Plan
	env     Environment
	sites   []*site
	readers [][]*sourceOperator // by input
	output  output

	// The call in progress.
	ctx     context.Context
	topic   string
	records []record.In
}

// Open starts a partition with no state.
func (p *Plan) Open(env Environment) (_ *Partition, err error) {
	defer recoverInto(&err)
	partition := &Partition{plan: p, env: env, readers: make([][]*sourceOperator, len(p.Inputs))}
	sites := map[*node]*site{}
	for _, n := range p.nodes {
		s := &site{node: n, partition: partition}
		if s.operator, err = n.Step.open(s); err != nil {
			return nil, fmt.Errorf("node %q: %w", n.Name, err)
		}
		for i, input := range n.inputs {
			sites[input].next = append(sites[input].next, link{s, i})
		}
		if source, ok := s.operator.(*sourceOperator); ok {
			for _, topic := range n.out.topics {
				input := slices.Index(p.Inputs, topic)
				partition.readers[input] = append(partition.readers[input], source)
			}
		}
		sites[n], partition.sites = s, append(partition.sites, s)
	}
	return partition, nil
}

// Process runs records from the topic Plan.Inputs[input] through the graph.
func (p *Partition) Process(ctx context.Context, input int, records []record.In) (err error) {
	defer recoverInto(&err)
	p.ctx, p.topic = ctx, p.plan.Inputs[input]
	for p.records = range slices.Chunk(records, batchRows) {
		p.output.counts.Read += int64(len(p.records))
		for _, source := range p.readers[input] {
			if err := source.read(); err != nil {
				return err
			}
		}
	}
	p.records = nil
	return nil
}

// BufferedBytes is the size of the output that waits for Seal.
func (p *Partition) BufferedBytes() int { return p.output.bytes }

// Sealed is everything that a partition did between two commits.
type Sealed struct {
	Output []record.Out
	// State holds each node's changes, or its whole state when that was asked for.
	State  map[string][]byte
	Counts Counts
	// FirstBad describes the first of the bad records.
	FirstBad error
}

// Seal ends a commit's worth of work and hands it over.
func (p *Partition) Seal(ctx context.Context, wholeState bool) (_ Sealed, err error) {
	defer recoverInto(&err)
	p.ctx = ctx
	state := map[string][]byte{}
	for _, s := range p.sites {
		if f, ok := s.operator.(flusher); ok {
			if err := f.flush(); err != nil {
				return Sealed{}, err
			}
		}
		var data []byte
		for _, table := range s.tables {
			if wholeState {
				data, err = table.AppendAll(data)
			} else {
				data, err = table.AppendChanges(data)
			}
			if err != nil {
				return Sealed{}, fmt.Errorf("saving node %q: %w", s.Name, err)
			}
			table.Settle()
		}
		if len(data) > 0 {
			state[s.Name] = data
		}
	}
	return p.output.take(state), nil
}

// Load gives a newly opened partition the state that was stored under shapes.
func (p *Partition) Load(ctx context.Context, shapes map[string]Shape, state map[string][]byte) (err error) {
	defer recoverInto(&err)
	claims, err := p.plan.Claims(shapes)
	if err != nil {
		return err
	}
	for stored, owner := range claims {
		s := p.site(owner)
		err := keyed.Load(ctx, state[stored], s.tables)
		if l, ok := s.operator.(loader); ok && err == nil {
			err = l.loaded()
		}
		if err != nil {
			return fmt.Errorf("loading node %q: %w", owner, err)
		}
	}
	return nil
}

// Dump shows the state of a node that Plan.StatefulNode accepts, one row per key.
func (p *Partition) Dump(node string, each func(*columnar.Batch) error) (err error) {
	defer recoverInto(&err)
	if _, err := p.plan.StatefulNode(node); err != nil {
		return err
	}
	s := p.site(node)
	if d, ok := s.operator.(dumper); ok {
		return d.dump(each)
	}
	batch := columnar.NewBatch(s.tables[0].Schema())
	for ids := range s.tables[0].All(batchRows) {
		batch.Truncate(0)
		s.tables[0].Gather(batch, ids)
		if err := each(batch); err != nil {
			return err
		}
	}
	return nil
}

func (p *Partition) site(name string) *site {
	return p.sites[slices.IndexFunc(p.sites, func(s *site) bool { return s.Name == name })]
}

// MergeState compacts the bytes that successive calls of Seal gave for one node.
func MergeState(data []byte, fromBase bool) (_ []byte, err error) {
	defer recoverInto(&err)
	return keyed.Merge(data, fromBase)
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
