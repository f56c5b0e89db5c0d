package topology

import (
	"context"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/ops/function"
)

// BatchOperator is your own step, run on whole batches. One goroutine at a time calls it.
type BatchOperator interface {
	// Process reads in, which it must not change or keep, and appends rows to
	// every column of out, or puts one of in's columns in its place. The error
	// policy applies to the rows that it returns, which must have left no trace in
	// out or in its state.
	//
	// After an error or a panic, a stateless operator is given the rows one at a
	// time, and those that fail again are bad records. A [Snapshotter] stops the
	// job instead, since its state may be half changed. A rejection that is
	// [Retriable] counts as an error. A stateless operator is given what failed with
	// such an error again and again.
	Process(ctx context.Context, in, out *columnar.Batch) (rejected []columnar.RowError, err error)
}

// Snapshotter is a [BatchOperator] with state. Its state is committed with its
// output, and belongs to the partition that the operator was made for.
type Snapshotter interface {
	// Snapshot returns the whole state. It is called at each commit that follows a Process.
	Snapshot() ([]byte, error)
	// Restore is called before the first Process, if a snapshot is stored.
	Restore(snapshot []byte) error
}

// Operator says how to run a [BatchOperator].
type Operator struct {
	// Reads lists the input columns that it is given, in order. The default is
	// all but the Kafka metadata columns.
	Reads []string
	// Columns are its output columns, as in "word: string, n: int64".
	Columns string
	// PartitionedBy is a promise: output rows with equal values in these columns
	// come from the same partition.
	PartitionedBy []string
	// EventTime names the output column that holds each row's time, for later
	// nodes that need one. It should not be before the time of the input row.
	EventTime string
	// New makes the operator for a partition, at every assignment and restore.
	// Build calls it once too, to see whether it is a [Snapshotter].
	New func(partition int32) BatchOperator
}

// Apply adds a node that runs your own operator.
func (s Stream) Apply(name string, operator Operator) Stream {
	columns, err := columnar.ParseSchema(operator.Columns)
	switch {
	case s.builder == nil:
	case err != nil:
		s.builder.refuse(name, err.Error())
	case operator.New == nil:
		s.builder.refuse(name, "its operator has no New function")
	default:
		return s.then(name, &function.Custom{
			Reads: slices.Clone(operator.Reads), Columns: columns, PartitionedBy: slices.Clone(operator.PartitionedBy),
			EventTime: operator.EventTime, New: func(partition int32) function.BatchOperator { return operator.New(partition) },
		})
	}
	return s.then(name, nil)
}
