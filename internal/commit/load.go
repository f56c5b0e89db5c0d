package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/frame"
	"github.com/varve-stream/varve/internal/ledger"
)

// errMoved says that another member committed while this one was looking.
var errMoved = errors.New("the partition was committed again while it was being read")

// loaded is a partition ready to run.
type loaded struct {
	flow   *dataflow.Partition
	header Header
	// from is nil for a new partition.
	from *stored
	// reshaped says that the stored state is not laid out as the plan's is.
	reshaped bool
}

func (j *Job) newHeader(partition int32) Header {
	return Header{
		Group: j.Plan.Name, Job: j.Log.View().Identity.ID, Partition: partition, Partitions: j.Partitions(),
		Topics: j.Topics, Offsets: map[string]int64{}, Epoch: ledger.NoEpoch, Nodes: j.Plan.Shapes(),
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
	if !IsFatal(err) {
		return err
	}
	switch again, againErr := j.Broker.Offsets(ctx, partition); {
	case againErr != nil:
		return againErr
	case !maps.Equal(offsets, again):
		return errMoved
	case errors.Is(err, frame.ErrCorrupt):
		return fmt.Errorf("the committed state of partition %d cannot be read: %w. If this is the job's own store, %s", partition, err, restoreOrReset)
	}
	return err
}

func (j *Job) find(ctx context.Context, partition int32, offsets map[string]Offset) (found *stored, err error) {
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
	if err != nil || found != nil {
		return found, err
	}
	if cut, ok := j.Log.View().NewestComplete(); ok {
		for _, saved := range cut.Offsets {
			if _, had := saved[partition]; had {
				return nil, Refuse("partition %d took epoch %d, but now has neither offsets nor state: give the job the store that it had, or %s", partition, cut.Epoch, onlyReset)
			}
		}
	}
	return nil, nil
}

// checkFit refuses state that this job, with its inputs as they are, cannot take over.
func (j *Job) checkFit(h Header) error {
	if h.Job != j.Log.View().Identity.ID {
		return Refuse("the state of partition %d belongs to another job (group %q, id %s): give this job its own store", h.Partition, h.Group, h.Job)
	}
	claims, err := j.Plan.Claims(h.Nodes)
	if err != nil {
		return Fatal(err)
	}
	for _, name := range j.Plan.Inputs {
		was, known := h.Topics[name]
		now := j.Topics[name]
		if known && was.ID != now.ID && was.ID != "" && now.ID != "" {
			return Refuse("topic %q was deleted and created again, so the job's offsets mean nothing in it: %s", name, onlyReset)
		}
		for _, node := range slices.Sorted(maps.Keys(claims)) {
			if known && was.Partitions != now.Partitions && slices.Contains(h.Nodes[node].Topics, name) {
				return Refuse("topic %q had %d partitions and now has %d, so keys have moved and node %q would hold two totals for one key: copy the topic's records, by key, to a new topic and run the job on that under a new name",
					name, was.Partitions, now.Partitions, claims[node])
			}
		}
	}
	return nil
}

// resume returns the offsets to read from, given those that were stored.
func (j *Job) resume(ctx context.Context, partition int32, saved map[string]int64, skipLost bool) (map[string]int64, error) {
	bounds, err := j.Broker.Bounds(ctx, partition)
	if err != nil {
		return nil, err
	}
	offsets := map[string]int64{}
	for _, topic := range j.Inputs(partition) {
		at, known := saved[topic]
		switch b := bounds[topic]; {
		case !known:
			at = b.Begin
		case at > b.End:
			return nil, Refuse("the job has read topic %q, partition %d up to offset %d, but it now ends at %d, so the log was truncated or replaced: restore an epoch from before that offset, or %s",
				topic, partition, at, b.End, onlyReset)
		case at < b.Start && !skipLost:
			return nil, Refuse("offsets %d to %d of topic %q, partition %d are still to be read, but retention has deleted them: to go on without them, pass --skip-lost-input (SkipLostInput in Go)",
				at, b.Start-1, topic, partition)
		case at < b.Start:
			j.Logger.Warn("skipping lost input", zap.String("topic", topic), zap.Int32("partition", partition), zap.Int64("from", at), zap.Int64("to", b.Start-1))
			at = b.Start
		}
		offsets[topic] = at
	}
	return offsets, nil
}

// check makes every test that needs no more of the state than its header.
func (j *Job) check(ctx context.Context, partition int32, from *stored, skipLost bool) (map[string]int64, error) {
	if from == nil {
		return j.resume(ctx, partition, nil, skipLost)
	}
	if err := j.checkFit(from.header); err != nil {
		return nil, err
	}
	saved, _ := from.header.positions(j.Topics)
	return j.resume(ctx, partition, saved, skipLost)
}

func (j *Job) load(ctx context.Context, partition int32, from *stored, skipLost bool) (l loaded, err error) {
	l = loaded{header: j.newHeader(partition), from: from}
	if l.header.Offsets, err = j.check(ctx, partition, from, skipLost); err != nil {
		return loaded{}, err
	}
	if from != nil {
		l.header.Timeline, l.header.Epoch = from.header.Timeline, from.header.Epoch
		_, l.header.Dormant = from.header.positions(j.Topics)
		l.reshaped = !maps.EqualFunc(from.header.Nodes, l.header.Nodes, dataflow.Shape.Equal)
	}
	l.flow, err = j.openFlow(ctx, partition, from)
	return l, err
}

func (j *Job) openFlow(ctx context.Context, partition int32, from *stored) (*dataflow.Partition, error) {
	flow, err := j.Plan.Open(dataflow.Environment{Partition: partition, MaxRecordBytes: j.MaxRecordBytes})
	if err != nil || from == nil {
		return flow, Fatal(err)
	}
	state := from.state
	if state == nil {
		if state, err = j.Store.Engine.Read(ctx, partition, from.commit, j.loadProgress(partition)); err != nil {
			return nil, err
		}
	}
	return flow, Fatal(flow.Load(ctx, from.header.Nodes, state))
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
