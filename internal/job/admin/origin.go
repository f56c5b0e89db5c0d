package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// forkSource is another job's epoch, leased for a fork to start from.
type forkSource struct {
	segstore.Identity
	statestore.EpochLease
	Epoch int64
	// outputs are the topics that the job wrote at the epoch, or writes now.
	outputs []string
	// taken are the topics that it reads, and its control topic.
	taken      []string
	partitions []*backend.Stored
	// hasRetried says that its letters, by its saved live state, are not as they were at the epoch.
	hasRetried bool
}

// openForkSource reads the headers of an epoch, which a number, a pin's name or "latest" gives. Close the result.
func (a Admin) openForkSource(ctx context.Context, store backend.Backend, epoch string) (_ *forkSource, err error) {
	if store.Engine() == nil {
		return nil, fatal.Errorf("a fork needs a directory or S3 as its source's store")
	}
	o, found := &forkSource{}, false
	if o.Identity, found, err = store.Identity(ctx); err != nil || !found {
		return nil, cmp.Or(err, fatal.Errorf("the store %s holds no job to fork: give the store that the source job runs with", store))
	}
	if o.Epoch, err = a.find(ctx, store, o.Identity, epoch); err != nil {
		return nil, err
	}
	if o.EpochLease, err = store.Retain(ctx, o.Epoch); err != nil {
		return nil, err
	}
	if err := o.readHeaders(ctx, store); err != nil {
		_ = o.Close() // a lease that is left lapses
		return nil, err
	}
	return o, nil
}

func (o *forkSource) readHeaders(ctx context.Context, store backend.Backend) error {
	if _, err := store.Engine().EpochNote(ctx, o.Epoch); err != nil {
		return err
	}
	o.taken = []string{(&plan.Plan{Name: o.Group}).ControlTopic()}
	for partition, count := int32(0), int32(1); partition < count; partition++ {
		then, err := atEpoch(ctx, store, o.Group, partition, o.Epoch)
		if err != nil {
			return err
		}
		o.partitions, count = append(o.partitions, then), then.Header.Partitions
		now, err := store.Snapshot(ctx, partition, statestore.LiveEpoch)
		if err != nil && !fatal.Is(err) { // a fork may be the way out of damaged live state
			return err
		}
		o.hasRetried = o.hasRetried || !reflect.DeepEqual(then.Header.Clock.Letters, cmp.Or(now, then).Header.Clock.Letters)
		for _, h := range []protocol.Header{then.Header, cmp.Or(now, then).Header} {
			o.outputs, o.taken = append(o.outputs, h.Outputs...), slices.AppendSeq(o.taken, maps.Keys(h.Topics))
		}
	}
	return nil
}

// String tells it from every other.
func (o *forkSource) String() string {
	return fmt.Sprintf("epoch %d of job %q (id %s)", o.Epoch, o.Group, o.ID)
}

// homes returns the partition count of the job's repartition topics, or 0 if it had none.
func (o *forkSource) homes() int32 {
	h := o.partitions[0].Header
	for topic := range h.Clock.Stages {
		return h.Topics[topic].Partitions
	}
	return 0
}

// movedTo returns the epoch as if the given job had taken it, which then takes it over as at any restore.
func (o *forkSource) movedTo(j *commit.Job) (headers []protocol.Header) {
	for partition, then := range o.partitions {
		from, h := then.Header, j.NewHeader(int32(partition))
		h.Partitions, h.Nodes, h.Offsets, h.Dormant = from.Partitions, from.Nodes, from.SourceOffsets(), from.Dormant
		h.LastRead, h.Lineage = from.LastRead, from.Lineage
		h.Clock, h.Topics = from.Clock.MovedTo(o.Group, j.Plan.Name), map[string]protocol.Topic{}
		for name, topic := range from.Topics {
			if from.IsRepartition(name) {
				name, topic.ID = j.Plan.Name+strings.TrimPrefix(name, o.Group), ""
			}
			h.Topics[name] = topic
		}
		headers = append(headers, h)
	}
	return headers
}

// stage copies the epoch into the job's store in bounded memory, ready to be restored.
func (o *forkSource) stage(ctx context.Context, j *commit.Job) (*control.Restore, statestore.EpochLease, error) {
	headers := o.movedTo(j)
	restore, lease, err := stage(ctx, j, control.NoEpoch, int32(len(headers)), func(partition int32) (protocol.Header, segstore.Nodes, error) {
		nodes, err := o.partitions[partition].Spool(ctx, scratchDir(j))
		return headers[partition], segstore.Nodes{Spooled: nodes, Dir: scratchDir(j)}, err
	})
	if err == nil {
		restore.Origin = o.String()
	}
	return restore, lease, err
}

// check makes the refusals that need only headers, for a job that has no topics of its own yet.
func (o *forkSource) check(ctx context.Context, j commit.Job) error {
	j.Log = emptyLog{}
	for name, now := range j.Sources() {
		if was := o.partitions[0].Header.Topics[name]; was.ID != now.ID && was.ID != "" && now.ID != "" {
			return fatal.Errorf("topic %q is not the one that job %q read, so its offsets mean nothing in it: fork on that job's brokers, or use `state export` and `state import --ignore-offsets`", name, o.Group)
		}
	}
	headers, cut := o.movedTo(&j), barrier.Offsets{}
	for partition, h := range headers {
		for topic, offset := range h.Offsets {
			cut.Set(topic, int32(partition), offset)
		}
	}
	for partition, h := range headers {
		if err := j.Check(ctx, int32(partition), &backend.Stored{Header: h}, true); err != nil {
			return err
		}
		if err := j.CheckReplay(ctx, int32(partition), h.Offsets, cut, barrier.Offsets{}); err != nil {
			return err
		}
	}
	return nil
}

type emptyLog struct{}

func (emptyLog) Sync(context.Context) error { return nil }
func (emptyLog) State() *control.State      { return control.New("") }
