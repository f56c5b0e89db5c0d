package dataflow

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// operator is a step at work in one partition.
type operator interface {
	// push takes rows from the node's input with that index.
	push(input int, in *rows) error
}

// flusher is an operator that holds output or state back until the commit.
type flusher interface{ flush() error }

// dumper is an operator that shows its state as other than its tables.
type dumper interface {
	dump(each func(*columnar.Batch) error) error
}

// site is a node's place in one partition.
type site struct {
	*node
	partition *Partition
	operator  operator
	previous  []*site
	next      []link
	tables    []*keyed.Table
	// pager is nil without a budget or keyed state, and so are catalog, and owner, which is scratch space.
	pager   *keyed.Pager
	catalog *Catalog
	owner   []*columnar.Column

	mark mark // of its output
	// fired is the time that a timed operator has reached, and goal the one that it is on its way to.
	fired, goal int64
	// shown counts the keys of a hopping window that it has emitted on that way.
	shown int
	// ticking says that it has yet to do all that is due by the wall clock.
	ticking bool
	// remainder holds the rows that it has been given and has not finished with.
	remainder remainder
	pace      pacer
	// sampler is nil unless it has a promisedKey.
	sampler *keySampler
	drain   drainProgress
	// closed is a later time that some of its keys had reached, in the partition that a rescale took them from.
	closed int64
	// aligned says, during Seal, that it will emit nothing more of the epoch being taken.
	aligned bool
	counted NodeFigures
	cost    Cost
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
	s.counted.Out += int64(out.Rows)
	for _, l := range s.next {
		if out.tombstones && !l.to.feedsTable && !l.to.takesTombstones(l.input) {
			continue
		}
		if !s.hidden {
			l.to.counted.In += int64(out.Rows)
		}
		if l.to.pager.HasSpilled() {
			if err := l.to.fetch(l.input, out); err != nil {
				return err
			}
		}
		caller := s.partition.env.Stopwatch.charge(&l.to.cost.Working)
		if l.to.sampler != nil && l.to.broadcastSide(l.input) == nil {
			l.to.sampler.observe(out)
		}
		if err := l.to.operator.push(l.input, out); err != nil {
			return err
		}
		s.partition.env.Stopwatch.charge(caller)
	}
	return nil
}

// Environment is what a partition is told about the world.
type Environment struct {
	// Partition is this one of Partitions.
	Partition, Partitions int32
	// Counts holds the partition count of each topic that is read. A topic that it lacks has this partition.
	Counts   map[string]int32
	Timeline int64
	// Limits are those of the topics that are written. A topic that it lacks has none.
	Limits map[string]record.Limits
	// Budget is nil to keep all state in memory.
	Budget *spill.Budget
	// Step is about how long a call may work. With zero, each does all that it can.
	Step time.Duration
	// KeepsClock says that each commit stores the Clock, so that a node may stop among the rows of one record.
	KeepsClock bool
	// Now defaults to time.Now.
	Now func() time.Time
	// Retrying, if not nil, hears of each wait before a user's function or the schema registry is tried again.
	Retrying func(node string, delay time.Duration, cause error)
	// Stopwatch, if not nil, times the nodes.
	Stopwatch *Stopwatch
}

func (e Environment) retrying(node string, delay time.Duration, cause error) {
	if e.Retrying != nil {
		e.Retrying(node, delay, cause)
	}
}

func (e Environment) has(topic string) bool {
	count, known := e.Counts[topic]
	return !known || e.Partition < count
}

func (p *Partition) now() int64 {
	if p.env.Now == nil {
		return time.Now().UnixNano()
	}
	return p.env.Now().UnixNano()
}

// Partition runs one logical partition, for one goroutine at a time. After an
// error its state is unfit to commit, and it must be dropped.
type Partition struct {
	plan        *Plan
	env         Environment
	sites       []*site
	siteOf      map[*node]*site
	sources     []*sourceOperator
	readers     [][]*sourceOperator  // by input
	paces       []pacer              // by input
	exchanges   map[string]*exchange // by topic
	multipliers []multiplier
	// newsOfDues is nil unless time that runs on with the wall clock crosses a repartition.
	newsOfDues *exchange
	output     output
	ticked     int64 // the wall time of the last Observe

	// account is nil without a budget. LeastBytes is what the last eviction could not get below it.
	account       *spill.Account
	paged         []*site
	leastBytes    int64
	changedByLoad bool

	// The call in progress.
	ctx                context.Context
	deadline           time.Time
	hasWorked, yielded bool
	topic              string
	topicID            uint32
	records            []record.In
	sealing            Sealing
}

// Open starts a partition with no state. With a budget, Close must follow.
func (p *Plan) Open(env Environment) (_ *Partition, err error) {
	defer recoverInto(&err)
	partition := &Partition{plan: p, env: env, readers: make([][]*sourceOperator, len(p.Inputs)), exchanges: map[string]*exchange{}, ticked: never}
	sites := map[*node]*site{}
	partition.siteOf = sites
	for _, n := range p.nodes {
		s := &site{node: n, partition: partition, mark: mark{Time: never}, fired: never, goal: never, closed: never, pace: newPacer(n.stepRows, env)}
		if s.operator, err = n.Step.open(s); err != nil {
			return nil, fmt.Errorf("node %q: %w", n.Name, err)
		}
		s.sampler = newKeySampler(s)
		for i, input := range n.inputs {
			s.previous, sites[input].next = append(s.previous, sites[input]), append(sites[input].next, link{s, i})
		}
		if x, ok := s.operator.(*exchange); ok {
			partition.exchanges[x.topic] = x
		}
		if m, ok := s.operator.(multiplier); ok {
			partition.multipliers = append(partition.multipliers, m)
		}
		if source, ok := s.operator.(*sourceOperator); ok {
			partition.sources = append(partition.sources, source)
			for _, topic := range n.out.topics {
				input := slices.Index(p.Inputs, topic)
				partition.readers[input] = append(partition.readers[input], source)
			}
		}
		sites[n], partition.sites = s, append(partition.sites, s)
	}
	for _, readers := range partition.readers {
		var all node
		for _, source := range readers {
			all.limitSteps(source.stepRows)
		}
		partition.paces = append(partition.paces, newPacer(all.stepRows, env))
	}
	partition.findWaiters()
	partition.findNewsOfDues()
	if env.Budget != nil {
		if err := partition.openPagers(); err != nil {
			return nil, err
		}
	}
	return partition, partition.advance()
}

// Process runs records from the topic Plan.Inputs[input] through the graph.
func (p *Partition) Process(ctx context.Context, input int, records []record.In) error {
	for len(records) > 0 {
		taken, err := p.ProcessSome(ctx, input, records)
		if records = records[taken:]; err != nil {
			return err
		}
	}
	return nil
}

// ProcessSome is Process for as many of the records as there is time for.
func (p *Partition) ProcessSome(ctx context.Context, input int, records []record.In) (taken int, err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	if level, err := p.catchUp(); !level {
		return 0, err
	}
	p.topic, p.topicID = p.plan.Inputs[input], p.plan.inputIDs[input]
	manyRows := slices.ContainsFunc(p.readers[input], func(s *sourceOperator) bool { return s.manyRows })
	for taken < len(records) && err == nil && !p.mustYield() {
		err = p.step(&p.paces[input], func(most int) (int, error) {
			if manyRows {
				most = 1 // time must move between batches, or windows would pile up
			}
			p.records = records[taken:min(taken+most, len(records))]
			taken += len(p.records)
			return len(p.records), p.read(input)
		})
		if p.records = nil; err == nil {
			err = p.advance()
		}
	}
	return taken, err
}

func (p *Partition) read(input int) error {
	p.output.counts.Read += int64(len(p.records))
	for _, source := range p.readers[input] {
		source.counted.In += int64(len(p.records))
		p.env.Stopwatch.charge(&source.cost.Working)
		if err := source.read(); err != nil {
			return err
		}
	}
	return nil
}

// BufferedBytes is the size of the output that waits for Seal.
func (p *Partition) BufferedBytes() int { return p.output.bytes }

// UncommittedRecords counts the records read since the last commit.
func (p *Partition) UncommittedRecords() int64 { return p.output.counts.Read }

// ChangedRows counts the rows of state that wait for the next commit.
func (p *Partition) ChangedRows() (count int) {
	for _, s := range p.sites {
		for _, table := range s.tables {
			count += len(table.Changed())
		}
	}
	return count
}

// StateBytes is about how much memory the state takes.
func (p *Partition) StateBytes() (size int64) {
	for _, s := range p.sites {
		for _, table := range s.tables {
			size += table.Bytes()
		}
	}
	return size
}

func (p *Partition) site(name string) *site {
	return p.sites[slices.IndexFunc(p.sites, func(s *site) bool { return s.Name == name && !s.hidden })]
}

func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}
