// Package protocol holds what a commit is made of: its header in the store, and its transaction in Kafka.
// Of the packages beneath it, control has the rules for epochs and restores, backend keeps state in a store,
// and commit is the protocol itself. None has a Kafka client.
package protocol

import (
	"errors"
	"strings"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Topic is an input topic as the broker describes it.
type Topic struct {
	ID         string `json:"id,omitempty"`
	Partitions int32  `json:"partitions"`
}

// Partitions is the number of logical partitions of a job that reads the topics.
func Partitions(topics map[string]Topic) (count int32) {
	for _, topic := range topics {
		count = max(count, topic.Partitions)
	}
	return count
}

// Counts returns each topic's partition count.
func Counts(topics map[string]Topic) map[string]int32 {
	counts := map[string]int32{}
	for name, topic := range topics {
		counts[name] = topic.Partitions
	}
	return counts
}

// Offset is a group's committed position in one topic partition.
type Offset struct {
	At       int64
	Metadata string
}

// MetadataPrefix starts the metadata of every offset that we commit. A
// segment's name or the kind of store follows it.
const MetadataPrefix = "varve1 "

// IsOurs reports whether a member of a job committed the offset.
func (o Offset) IsOurs() bool { return strings.HasPrefix(o.Metadata, MetadataPrefix) }

// Bounds are the extent of one topic partition.
type Bounds struct {
	// Start and End are its first offset and the one after its last.
	Start, End int64
}

// Resumption is where an owner goes on reading one topic partition.
type Resumption struct {
	Offset int64
	// LeaderEpoch is that of the record before Offset, or -1.
	LeaderEpoch int32
	// WholeUntil is the offset below which no record may be missing.
	WholeUntil int64
}

// ErrCompacted says that input cannot be read again as it was.
var ErrCompacted = errors.New("compaction has removed records that must be read again, so the result could differ")

// Transaction is what commits together or not at all.
type Transaction struct {
	Output  []Output
	Control []control.Record
	// Offsets are by topic and partition.
	Offsets map[string]map[int32]Offset
}

// Output is what one partition writes.
type Output struct {
	// Marks are the headers to add to each record.
	Marks   []record.Header
	Records record.Buffer
}

// ErrAborted marks a transaction that certainly did not commit.
var ErrAborted = errors.New("the transaction was aborted")

// The ways out that most refusals share.
const (
	RestoreOrReset = "go back to a saved epoch with `restore --epoch latest`, or start the job over with `reset`"
	OnlyReset      = "start the job over with `reset`, or run it under a new name"
)
