// Package commit is the protocol that keeps state, output and offsets in step:
// what an owner loads, what it commits, and what it owes each epoch and restore.
// It starts no goroutines and reaches Kafka only through Broker and Log, so a
// simulation can drive the very code that a member runs.
//
// Invariants:
//
//  1. The Kafka transaction is the only commit point. State is durable before
//     it, and the offsets' metadata names that state.
//  2. On assignment the committed offsets decide. Memory never outlives a
//     transaction whose outcome is unknown.
//  3. An epoch is one commit. It is saved after that commit and reported in the
//     next, and whoever loads that commit owes both.
//  4. A partition's first commit holds no input, so a store with nothing beyond
//     it proves that none was ever counted.
//  5. An owner on an older timeline reads and seals nothing.
//  6. With repartitions, a partition that has begun to send an epoch's markers
//     reads no source until it has every sender's, or their summary, and reads no
//     repartition past that. So no row is in flight across an epoch.
//  7. A restore never moves back in a repartition topic. Rows carry their
//     timeline, and older ones are dropped.
//  8. An external table is written only after the commit that holds the writes,
//     and before the next. Whoever loads that commit writes them again, and the
//     table turns away those of an earlier commit than it has seen.
//  9. A restore's mend begins once every partition has committed on the new
//     timeline, and no partition reads input until it has ended.
package commit

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Broker is what an owner reads from Kafka.
type Broker interface {
	// Offsets returns a logical partition's committed offsets by topic, once no
	// open transaction can change them.
	Offsets(ctx context.Context, partition int32) (map[string]protocol.Offset, error)
	// Bounds returns the bounds of a logical partition's inputs by topic.
	Bounds(ctx context.Context, partition int32) (map[string]protocol.Bounds, error)
	// Begin returns where to begin an input that the job has never read. It may have to read to find that.
	Begin(ctx context.Context, in barrier.Partition) (int64, error)
	// CheckWhole fails with protocol.ErrCompacted if a record from one offset up to another is gone.
	CheckWhole(ctx context.Context, in barrier.Partition, from, to int64) error
	// LeaderEpochEnd returns the offset from which the log's records are of later leaders than the given one.
	LeaderEpochEnd(ctx context.Context, in barrier.Partition, epoch int32) (int64, error)
}

// Log is a member's reading of the control topic.
type Log interface {
	// Sync waits until State holds everything written before the call.
	Sync(ctx context.Context) error
	State() *control.State
}

// Job is what the owners in one member share.
type Job struct {
	Plan    *plan.Plan
	Store   backend.Backend
	Broker  Broker
	Log     Log
	Logger  *zap.Logger
	Secrecy plan.Secrecy
	Now     func() time.Time
	// InParallel calls do with each index below n, and returns when all have.
	InParallel func(n int, do func(i int))

	// Topics are those that are read: the inputs and the repartitions.
	Topics map[string]protocol.Topic
	Limits map[string]record.Limits
	// Packer, if not nil, makes a record.Buffer's Pack for output that will likely have some marks.
	Packer func(marks []record.Header) func(*record.Buffer) []record.Batch
	// EpochInterval is zero for no periodic epochs.
	EpochInterval, EpochTimeout time.Duration
	SkipLostInput               bool
	// StopAt, when not nil, holds offsets to read no further than. An input that it lacks is not read.
	StopAt barrier.Offsets
	// StandIn is a member that only serves a cut or a restore. It may not know how long the job keeps its epochs,
	// so it leaves retention to others. Its clock stands still, so that nothing is output after its epoch.
	StandIn bool
	// FollowsBroker stops all reading until a broker has published a cut.
	FollowsBroker bool
	// Budget is nil to keep all state in memory.
	Budget *spill.Budget
	// Step is about how long a partition works before it lets a commit or a handover in. Zero is no limit.
	Step time.Duration
	// FanIn is as in exec.Environment.
	FanIn int32
	// Queried gives each owner a View.
	Queried bool
	// Outputs is nil for a job that takes no note of its output, and never mends it.
	Outputs Outputs
	// Retrying, if not nil, is told why a node holds its partition up.
	Retrying func(error)
	// Count, if not nil, is told what each confirmed commit of a partition has done.
	Count func([]exec.Bad, ...map[string]exec.NodeFigures)
}

// Partitions is the number of logical partitions.
func (j *Job) Partitions() int32 { return protocol.Partitions(j.Topics) }

// Sources returns the topics that sources read, without the job's own.
func (j *Job) Sources() map[string]protocol.Topic {
	sources := maps.Clone(j.Topics)
	maps.DeleteFunc(sources, func(name string, _ protocol.Topic) bool { return j.IsRepartition(name) })
	return sources
}

// IsRepartition reports whether a topic is one of the job's own.
func (j *Job) IsRepartition(topic string) bool { return slices.Contains(j.Plan.Repartitions, topic) }

// Inputs returns the topics that the given partition reads, repartitions included.
func (j *Job) Inputs(partition int32) (topics []string) {
	for _, name := range j.Plan.Reads() {
		if partition < j.Topics[name].Partitions {
			topics = append(topics, name)
		}
	}
	return topics
}
