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
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/redact"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
)

// ErrMoved says that another member committed while this one was looking.
var ErrMoved = errors.New("the partition was committed again while it was being read")

// loaded is a partition ready to run.
type loaded struct {
	flow   *exec.Partition
	header protocol.Header
	// from is nil for a new partition.
	from *backend.Stored
	// reshaped says that the stored state is not laid out as the plan's is.
	reshaped bool
	// view is nil unless the job is being queried.
	view *catalog.View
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
	// rereads are the topics that are read from their starts again, for a new node.
	rereads []string
	// warm may hold most of the state already.
	warm *Follower
	// only, if set, names the one node to load.
	only string
}

// NewHeader returns the header of a partition that has read nothing.
func (j *Job) NewHeader(partition int32) protocol.Header {
	return protocol.Header{
		Group: j.Plan.Name, Job: j.Log.State().Identity.ID, Partition: partition, Partitions: j.Partitions(),
		Topics: j.Topics, Offsets: map[string]int64{}, LastRead: map[string]protocol.LastRead{}, Epoch: control.NoEpoch, Marking: control.NoEpoch, Nodes: j.Plan.Shapes(),
		Outputs: j.Plan.Outputs, Version: j.Plan.Version(), Lineage: j.Plan.LineageAfter(plan.Lineage{}, nil, ""),
	}
}

// AtLastCommit calls use with the partition's last commit, which is nil for a
// new partition. A fault is believed only if the offsets have stood still:
// otherwise a later owner may simply have collected what they named.
func (j *Job) AtLastCommit(ctx context.Context, partition int32, use func(*backend.Stored) error) error {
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
		return ErrMoved
	case errors.Is(err, frame.ErrCorrupt):
		return fmt.Errorf("the committed state of partition %d cannot be read: %w. If this is the job's own store, %s", partition, err, protocol.RestoreOrReset)
	}
	return err
}

func (j *Job) find(ctx context.Context, partition int32, offsets map[string]protocol.Offset) (found *backend.Stored, err error) {
	found, err = j.Store.Last(ctx, j.NewHeader(partition), offsets)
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

func (j *Job) load(ctx context.Context, partition int32, from *backend.Stored, how loadOptions) (l loaded, err error) {
	l = loaded{header: j.NewHeader(partition), from: from}
	if l.header.Offsets, err = j.check(ctx, partition, from, how); err != nil {
		return loaded{}, err
	}
	l.header.Timeline = how.timeline
	if from != nil {
		if l.header.LastRead, err = j.checkLogs(ctx, partition, from.Header, l.header.Offsets, how); err != nil {
			return loaded{}, err
		}
		l.header.Epoch, l.header.Marking = from.Header.Epoch, from.Header.Marking
		_, l.header.Dormant = from.Header.Positions(j.Topics)
		l.header.Lineage = j.Plan.LineageAfter(from.Header.Lineage, from.Header.Nodes, from.Header.Version)
		l.reshaped = !maps.EqualFunc(from.Header.Nodes, l.header.Nodes, plan.Shape.Equal)
		if j.StandIn && !l.reshaped { // it reads no input, so the state stays the work of the version before
			l.header.Version = from.Header.Version
		}
	}
	l.flow = how.warm.finish(ctx, from)
	if l.flow == nil {
		l.flow, err = j.openFlow(ctx, partition, from, how)
	}
	if err == nil && from == nil {
		err = j.joinTakeover(ctx, partition, l.flow)
	}
	if err == nil && how.restoring {
		l.flow.EndSeries()
	}
	if err == nil {
		l.header.Clock = l.flow.Clock()
		l.reshaped = l.reshaped || l.flow.NeedsBase()
	}
	return l, err
}

// joinTakeover is for a partition that a deploy adds with a larger input, and that may be sent the others' refills.
// Partition 0 cannot have ended a takeover, since that takes this one's markers.
func (j *Job) joinTakeover(ctx context.Context, partition int32, flow *exec.Partition) error {
	if len(j.Inputs(partition)) == len(j.Plan.Reads()) || !j.Plan.MayTakeOverRemotely() {
		return nil
	}
	first, _, err := j.LastHeader(ctx, 0)
	if err != nil {
		return err
	}
	flow.TakeOver(j.Plan.RefillAfter(first.Nodes, first.Clock).Takeovers)
	return nil
}

func (j *Job) openFlow(ctx context.Context, partition int32, from *backend.Stored, how loadOptions) (*exec.Partition, error) {
	var pack func(*record.Buffer) []record.Batch
	if j.Packer != nil {
		pack = j.Packer(timelineMarks(how.timeline))
	}
	flow, err := exec.Open(j.Plan, exec.Environment{
		Partition: partition, Partitions: j.Partitions(), Counts: protocol.Counts(j.Topics), Timeline: how.timeline, FanIn: j.FanIn,
		Limits: j.Limits, Pack: pack, Budget: j.Budget, Now: j.Now, Step: j.Step, KeepsClock: j.Store.Traits().KeepsCommits,
		Tickets: j.Store.Traits().KeepsCommits, Secrecy: j.Secrecy,
		Retrying: func(node string, delay time.Duration, cause error) {
			if !codec.IsUnavailable(cause) {
				cause = redact.Mark(cause)
			}
			if j.Retrying != nil {
				j.Retrying(fmt.Errorf("node %q is trying again: %w", node, cause))
			}
			j.Logger.Warn("a node will try again", zap.String("node", node), zap.Int32("partition", partition), zap.Duration("retry_in", delay), zap.Error(cause))
		},
	})
	if err != nil || from == nil {
		return flow, fatal.Mark(err)
	}
	if err := j.fill(ctx, flow, partition, from, how.only); err != nil {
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

// fill streams stored state into a newly opened partition, which is of no use after an error.
func (j *Job) fill(ctx context.Context, flow *exec.Partition, partition int32, from *backend.Stored, only string) error {
	load, err := flow.StartLoad(from.Header.Nodes)
	if err != nil {
		return fatal.Mark(err)
	}
	defer load.Close()
	if only == "" {
		load.Expect(from.Header.Rows)
	}
	if err := from.Each(ctx, j.loadProgress(partition), func(node string, piece []byte) error {
		if only != "" && node != only {
			return nil
		}
		return fatal.Mark(load.Feed(ctx, node, piece))
	}); err != nil {
		return err
	}
	err = load.Finish(ctx, from.Header.Clock)
	if errors.Is(err, frame.ErrCorrupt) && j.Budget != nil && from.Commit.Name != "" {
		// The bytes may have been on local disk since their checksum passed, so the store is asked again.
		if damage := from.Check(ctx); damage != nil {
			return damage
		}
		err = spill.Failure(j.Budget.Dir, errors.New(err.Error()))
	}
	return fatal.Mark(err)
}

// isRetired reports that a commit is of a partition which a rescale has since done away with.
// Its keys have moved, so if an input grows to reach the partition again, it starts as new.
func isRetired(from *backend.Stored, ctl *control.State) bool {
	last := ctl.Rescaled
	return from != nil && from.Header.Timeline < last.Number && from.Header.Partition >= last.Partitions
}

// LastHeader returns the header and stored size of a partition's last commit, or a zero header if it has none.
func (j *Job) LastHeader(ctx context.Context, partition int32) (h protocol.Header, bytes int64, err error) {
	err = j.AtLastCommit(ctx, partition, func(from *backend.Stored) error {
		if from != nil {
			h, bytes = from.Header, from.Commit.Size()
		}
		return nil
	})
	return h, bytes, err
}
