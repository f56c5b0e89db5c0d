package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// errMoved says that another member committed while this one was looking.
var errMoved = errors.New("the partition was committed again while it was being read")

// loaded is a partition ready to run.
type loaded struct {
	flow   *dataflow.Partition
	header protocol.Header
	// from is nil for a new partition.
	from *stored
	// reshaped says that the stored state is not laid out as the plan's is.
	reshaped bool
	// view is nil unless the job is being queried.
	view *dataflow.View
}

func (j *Job) share(l *loaded) (err error) {
	if j.Queried {
		l.view, err = l.flow.Share(l.header.Position())
	}
	return fatal.Mark(err)
}

// loadOptions say how stored state is being taken over.
type loadOptions struct {
	skipLost bool
	timeline int64
	// restoring is set for an epoch's snapshot. Repartitions are then read on from
	// passed, where the state that it replaces stood, or else from their starts.
	restoring bool
	passed    map[string]int64
}

// NewHeader returns the header of a partition that has read nothing.
func (j *Job) NewHeader(partition int32) protocol.Header {
	return protocol.Header{
		Group: j.Plan.Name, Job: j.Log.State().Identity.ID, Partition: partition, Partitions: j.Partitions(),
		Topics: j.Topics, Offsets: map[string]int64{}, Epoch: control.NoEpoch, Marking: control.NoEpoch, Nodes: j.Plan.Shapes(),
		Outputs: j.Plan.Outputs,
	}
}

// atLastCommit calls use with the partition's last commit, which is nil for a
// new partition. A fault is believed only if the offsets have stood still:
// otherwise a later owner may simply have collected what they named.
func (j *Job) atLastCommit(ctx context.Context, partition int32, use func(*stored) error) error {
	offsets, err := j.Broker.Offsets(ctx, partition)
	if err != nil {
		return err
	}
	found, err := j.find(ctx, partition, offsets)
	if err == nil {
		err = use(found)
	}
	if !fatal.Is(err) {
		return err
	}
	switch again, againErr := j.Broker.Offsets(ctx, partition); {
	case againErr != nil:
		return againErr
	case !maps.Equal(offsets, again):
		return errMoved
	case errors.Is(err, frame.ErrCorrupt):
		return fmt.Errorf("the committed state of partition %d cannot be read: %w. If this is the job's own store, %s", partition, err, protocol.RestoreOrReset)
	}
	return err
}

func (j *Job) find(ctx context.Context, partition int32, offsets map[string]protocol.Offset) (found *stored, err error) {
	if j.Store.Kind == Nothing {
		return j.findInOffsets(partition, offsets), nil
	}
	if err := refuseForeign(partition, offsets); err != nil {
		return nil, err
	}
	if j.Store.Kind == Segments {
		found, err = j.findInSegments(ctx, partition, offsets)
	} else {
		found, err = j.findInSnapshots(ctx, partition, offsets)
	}
	if isRetired(found, j.Log.State()) {
		return nil, err
	}
	if err != nil || found != nil {
		return found, err
	}
	if cut, ok := j.Log.State().NewestComplete(); ok {
		for _, saved := range cut.Offsets {
			if _, had := saved[partition]; had {
				return nil, fatal.Errorf("partition %d took epoch %d, but now has neither offsets nor state: give the job the store that it had, or %s", partition, cut.Epoch, protocol.OnlyReset)
			}
		}
	}
	return nil, nil
}

func (j *Job) load(ctx context.Context, partition int32, from *stored, how loadOptions) (l loaded, err error) {
	l = loaded{header: j.NewHeader(partition), from: from}
	if l.header.Offsets, err = j.check(ctx, partition, from, how); err != nil {
		return loaded{}, err
	}
	if l.header.Timeline = how.timeline; from != nil {
		l.header.Epoch, l.header.Marking = from.header.Epoch, from.header.Marking
		_, l.header.Dormant = from.header.Positions(j.Topics)
		l.reshaped = !maps.EqualFunc(from.header.Nodes, l.header.Nodes, dataflow.Shape.Equal)
	}
	if l.flow = j.warmFlow(ctx, from); l.flow == nil {
		l.flow, err = j.openFlow(ctx, partition, from, how.timeline)
	}
	if err == nil {
		l.header.Clock, l.reshaped = l.flow.Clock(), l.reshaped || l.flow.NeedsBase()
	}
	return l, err
}

func (j *Job) openFlow(ctx context.Context, partition int32, from *stored, timeline int64) (*dataflow.Partition, error) {
	flow, err := j.Plan.Open(dataflow.Environment{
		Partition: partition, Partitions: j.Partitions(), Counts: protocol.Counts(j.Topics), Timeline: timeline,
		Limits: j.Limits, Budget: j.Budget, Now: j.Now, Step: j.Step, KeepsClock: j.Store.Kind == Segments,
		Retrying: func(node string, delay time.Duration, cause error) {
			j.Logger.Warn("a node will try again", zap.String("node", node), zap.Int32("partition", partition), zap.Duration("retry_in", delay), zap.Error(cause))
		},
	})
	if err != nil || from == nil {
		return flow, fatal.Mark(err)
	}
	if err := j.fill(ctx, flow, partition, from); err != nil {
		flow.Close()
		return nil, err
	}
	return flow, nil
}

func (j *Job) loadProgress(partition int32) func(done, total int64) {
	const quietFor = 2 * time.Second
	last := j.Now()
	return func(done, total int64) {
		if now := j.Now(); now.Sub(last) >= quietFor {
			last = now
			j.Logger.Info("loading state", zap.Int32("partition", partition), zap.Int64("bytes_read", done), zap.Int64("bytes", total))
		}
	}
}
