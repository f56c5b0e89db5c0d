// Package exec runs one logical partition of a plan. It knows nothing of Kafka clients or stores: records
// come in, and output records and changed state go out.
package exec

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Environment is what a partition is told about the world.
type Environment struct {
	// Partition is this one of Partitions.
	Partition, Partitions int32
	// Counts holds the partition count of each topic that is read. A topic that it lacks has this partition.
	Counts   map[string]int32
	Timeline int64
	// FanIn is zero for exchange.FanIn. With less, a test gets a tree from a few partitions.
	FanIn int32
	// Limits are those of the topics that are written. A topic that it lacks has none.
	Limits map[string]record.Limits
	// Pack, if not nil, is for the output's buffer.
	Pack func(*record.Buffer) []record.Batch
	// Budget is nil to keep all state in memory.
	Budget *spill.Budget
	// Step is about how long a call may work. With zero, each does all that it can.
	Step time.Duration
	// KeepsClock says that each commit stores the Clock, so that a node may stop among the rows of one record.
	KeepsClock bool
	// Tickets numbers the letters, so that they can be retried. It takes a store that keeps every commit.
	Tickets bool
	// Secrecy is for what is said of bad records. Their letters are always whole.
	Secrecy plan.Secrecy
	// Now defaults to time.Now.
	Now func() time.Time
	// Retrying, if not nil, hears of each wait before a user's function or the schema registry is tried again.
	Retrying func(node string, delay time.Duration, cause error)
	// Stopwatch, if not nil, times the nodes.
	Stopwatch *Stopwatch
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
	plan        *plan.Plan
	env         Environment
	instances   []*instance
	instanceOf  map[*plan.Node]*instance
	sources     []*instance
	readers     [][]*instance        // by input
	paces       []pacer              // by input
	exchanges   map[string]*instance // by topic
	multipliers []op.Multiplier
	// newsOfDues is nil unless time that runs on with the wall clock crosses a repartition.
	newsOfDues *exchange.Exchange
	output     output
	// resends says that its rows are no news, so that none is set aside.
	resends bool
	// refilled names the nodes that some refill is still for, and refillLinks are those of the one being sent.
	refilled    []string
	refillLinks map[*plan.Node][]*plan.Node
	keysOnly    map[*plan.Node]bool
	// refilledAfter is the last epoch whose markers it had sent when it was loaded with a refill.
	refilledAfter int64
	givenUp       int64 // an epoch
	ticked        int64 // the wall time of the last Observe
	// series number the letters, and open holds those that are known to take the next.
	series []*progress.Series
	open   map[seriesKey]*progress.Series

	// account is nil without a budget. LeastBytes is what the last eviction could not get below it.
	account       *spill.Account
	paged         []*instance
	leastBytes    int64
	changedByLoad bool

	// The call in progress.
	ctx                context.Context
	deadline           time.Time
	hasWorked, yielded bool
	expanded           int // the bytes that expanders have given
	origins            *op.Origins
	sealing            Sealing
	attempt            *attempt // nil but in a retry
}

// Open starts a partition with no state. With a budget, Close must follow.
func Open(job *plan.Plan, env Environment) (_ *Partition, err error) {
	defer fatal.Recover(&err)
	p := &Partition{
		plan: job, env: env, origins: op.NewOrigins(job.Inputs, env.Partition), ticked: eventtime.Never, instanceOf: map[*plan.Node]*instance{},
		refilledAfter: exchange.NoEpoch, givenUp: exchange.NoEpoch,
		readers: make([][]*instance, len(job.Inputs)), paces: make([]pacer, len(job.Inputs)), exchanges: map[string]*instance{},
	}
	p.output.records.Pack = env.Pack
	for _, n := range job.Graph {
		p.add(n)
	}
	for _, s := range p.instances {
		if err := s.open(); err != nil {
			return nil, fmt.Errorf("node %q: %w", s.ownerName(), err)
		}
	}
	p.findWaiters()
	p.findNewsOfDues()
	if env.Budget != nil {
		p.openPagers()
	}
	return p, p.advance()
}

func (p *Partition) add(n *plan.Node) {
	s := &instance{
		Node: n, partition: p, mark: eventtime.Mark{Time: eventtime.Never}, fired: eventtime.Never, goal: eventtime.Never, closed: eventtime.Never,
		serves: n.Hidden || n.IsInner(), asked: exchange.NoEpoch, windowsClosed: eventtime.Never,
		pace: newPacer(n.StepRows, p.env), sampler: progress.NewSampler(n.PromisedKey, n.Private, n.Matches()),
	}
	p.instanceOf[n], p.instances = s, append(p.instances, s)
	for i, input := range n.Inputs {
		from := p.instanceOf[input]
		s.previous, from.next = append(s.previous, from), append(from.next, link{s, i, n.Requires(i)})
	}
	if n.Repartition != nil {
		s.exchange, p.exchanges[n.Topic] = s.newExchange(), s
	}
	if n.Reads == nil {
		return
	}
	s.tracker, p.sources = s.newTracker(), append(p.sources, s)
	for _, topic := range n.Out.Topics {
		input := slices.Index(p.plan.Inputs, topic)
		p.readers[input] = append(p.readers[input], s)
		p.paces[input] = newPacer(plan.JointStepRows(p.paces[input].most, n.StepRows), p.env)
	}
}

func (p *Partition) named(name string) *instance { return p.instanceOf[p.plan.Named(name)] }

// Process runs records from the topic Plan.Inputs[input] through the graph.
func (p *Partition) Process(ctx context.Context, input int, records []record.In) error {
	for len(records) > 0 {
		taken, err := p.ProcessSome(ctx, input, records)
		records = records[taken:]
		if err != nil {
			return err
		}
	}
	return nil
}

// ProcessSome is Process for as many of the records as there is time for.
func (p *Partition) ProcessSome(ctx context.Context, input int, records []record.In) (taken int, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	if level, err := p.catchUp(); !level {
		return 0, err
	}
	p.origins.TurnTo(input, p.env.Counts[p.plan.Inputs[input]])
	manyRows := slices.ContainsFunc(p.readers[input], func(s *instance) bool { return s.Reads.Formats.Value.HasManyRows() })
	for taken < len(records) && err == nil && !p.mustYield() {
		err = p.step(&p.paces[input], func(most int) (int, error) {
			if manyRows {
				most = 1 // time must move between batches, or windows would pile up
			}
			p.origins.Records = records[taken:min(taken+most, len(records))]
			offered := len(p.origins.Records)
			err := p.read(input, most)
			taken += len(p.origins.Records)
			return offered, err // fewer records have given at least as many rows
		})
		p.origins.Records = nil
		if err == nil {
			err = p.advance()
		}
	}
	return taken, err
}

// read may cut the current records short, once they have given enough rows.
func (p *Partition) read(input, enoughRows int) error {
	p.origins.EnoughRows = enoughRows
	for _, source := range p.readers[input] {
		p.env.Stopwatch.charge(&source.cost.Working)
		err := source.Operator.Push(0, nil)
		p.origins.EnoughRows = math.MaxInt // every other source must take what the first has
		source.counted.In += int64(len(p.origins.Records))
		if err != nil {
			return err
		}
	}
	p.output.counts.Read += int64(len(p.origins.Records))
	p.output.counts.Tombstones += p.origins.TombstonesRead
	p.origins.TombstonesRead = 0
	return nil
}

// BufferedBytes is the size of the output that waits for Seal.
func (p *Partition) BufferedBytes() int { return p.output.bytes }

// UncommittedRecords counts the records read since the last commit.
func (p *Partition) UncommittedRecords() int64 { return p.output.counts.Read }

// ChangedRows counts the rows of state that wait for the next commit.
func (p *Partition) ChangedRows() (count int) {
	for _, s := range p.instances {
		for _, table := range s.Tables {
			count += len(table.Changed())
		}
	}
	return count
}

// ChangedBytes is about how much memory those rows take.
func (p *Partition) ChangedBytes() (total int64) {
	for _, s := range p.instances {
		for _, table := range s.Tables {
			total += table.ChangedBytes()
		}
	}
	return total
}

// StateBytes is about how much memory the state takes.
func (p *Partition) StateBytes() (total int64) {
	for _, s := range p.instances {
		_, size := s.Size()
		total += size
	}
	return total
}
