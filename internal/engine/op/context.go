package op

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Context is all that an operator sees of its partition.
type Context struct {
	*Layout
	*Origins
	Host
	Time
	Pace
	// Detached says that the operator will only be loaded and shown. It then has no Pace, and cannot emit.
	Detached bool
	// IsPaged says that its keys may move to local disk and back between two calls.
	IsPaged bool

	// Tracker is nil unless the node Reads, and Writer unless it Writes.
	Tracker *eventtime.Tracker
	Writer  Writer
	// Shuffle is the repartition that the node is, that its Combiner feeds, or that it reads from one.
	Shuffle Shuffle
}

// Layout is what the compiler has settled about a node.
type Layout struct {
	Name string
	In   []Inflow
	Out  Edge
	// Carried are the columns of Out that some later node reads. Its rows have just these.
	Carried columnar.Schema
	// Backdater names a node before it that declares OwnTimes, unless the job allows late rows.
	Backdater string
	// MustBeTimed says that a later node goes by the times of its rows, and refuses one that has none.
	MustBeTimed bool

	// Stamped says that a source must give its rows their times, and FeedsTable that it must pass on its tombstones.
	Stamped, FeedsTable bool
	// FeedsState says that its rows reach a node with state, other than as a table that its tombstones reach too.
	FeedsState bool
	// TableKey are the columns that a tombstone's key spells, when the source declares no key.
	TableKey []string
}

// Inflow is one input of a node.
type Inflow struct {
	Edge
	Carried columnar.Schema
	// Sources are those that give its rows their times, if the node waits for event time.
	Sources []TimeSource
}

// TimeSource is a source and its name.
type TimeSource struct {
	Name string
	*Reads
}

// InputSchema is that of the rows from the first input.
func (l *Layout) InputSchema() columnar.Schema { return l.In[0].Carried }

// Host is what any operator can ask of its partition.
type Host interface {
	// Emit runs rows through the nodes that read this one, and EmitOn through those that read a named output.
	Emit(*Batch) error
	EmitOn(output int, out *Batch) error
	// NewTable is for Open.
	NewTable(name string, key, values columnar.Schema) *keyed.Table
	// FetchAll brings every key back from local disk. Otherwise only those of the rows pushed, or due, are sure to be in memory.
	FetchAll() error
	// SetAside applies the error policy to a row. SendLate sends one aside as late, whatever the policy.
	SetAside(in *Batch, row int, cause error) error
	SendLate(in *Batch, row int, reason string)
	// GiveUpEpoch is for a Settler that is about to set aside a row which later input may mend. If it returns true, the
	// partition misses the epoch instead: that may be what stopped the last owner, and stopping again would keep such input out.
	GiveUpEpoch() bool
	// IsRefilled reports that the refill which is being sent is for this node.
	IsRefilled() bool
	// TakesOver reports that its rows go to a topic which was written before its sink kept what it sends. A mirror must then
	// pass on the removal of a row that it has not had. It holds for a filter only if that has let through all of the topic's keys.
	TakesOver() bool
	// LimitsOf describes a topic that the job writes.
	LimitsOf(topic string) record.Limits
	// Retry calls again for as long as its error is one that passes, and returns the last.
	Retry(cause error, passes func(error) bool, again func() error) (last, stopped error)
	// Now is the wall clock, and Ctx the context of the call in progress.
	Now() int64
	Ctx() context.Context
}

// Time is how far a node has come. It is stored with each commit.
type Time interface {
	// Fired is the time up to which it has done all that was due, and Passed that below which it takes no row.
	Fired() int64
	Passed() int64
	// Watermark is that of its inputs.
	Watermark() int64
	// WindowsClosed is, for a node that Sweeps, the end up to which it has had every window's last update. It is not stored.
	WindowsClosed() int64
	// Reach moves Fired on in the middle of a firing, unless keys on local disk are due by then.
	Reach(to int64)
	// Shown is a count for an operator whose tables cannot say how far a firing has come.
	Shown() *int
}

// Writer takes a sink's records, whose bytes it copies.
type Writer interface {
	Limits() record.Limits
	Write(*record.Out)
}

// Shuffle is a repartition in one partition. Its other methods are for combiners, and the nodes that they serve.
type Shuffle interface {
	Operator
	// IsHome reports that a key, as keyed.AppendKey spells it, belongs to this partition.
	IsHome(key []byte) bool
	// NoteWindow takes the end of a window that rows were combined or dropped for. A drain closes that far in every partition.
	NoteWindow(end int64)
	// Promised is the highest watermark that the receivers have been sent.
	Promised() int64
	// IsSingly reports that rows must not be combined, and TakesLarge that one near overflow may be sent.
	IsSingly() bool
	TakesLarge() bool
	// GoSingly follows the last rows that a combiner has combined. AskSingly is for their owner, when a sum nears its limit.
	GoSingly() error
	AskSingly()
}

// Reject applies the error policy to failed rows.
func (c *Context) Reject(in *Batch, failed []columnar.RowError) error {
	for _, f := range failed {
		if err := c.SetAside(in, f.Row, f.Err); err != nil {
			return err
		}
	}
	return nil
}

// Carry returns a projection from rows of a schema to those that the node emits.
func (c *Context) Carry(from columnar.Schema) *Projection { return NewProjection(from, c.Carried) }
