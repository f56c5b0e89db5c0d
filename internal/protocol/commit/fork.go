package commit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Origin is another job's epoch, leased for a fork to start from.
type Origin struct {
	segstore.Identity
	statestore.EpochLease
	Epoch int64
	// Outputs are the topics that the job wrote at the epoch, or writes now.
	Outputs []string
	// Taken are the topics that it reads, and its control topic.
	Taken      []string
	partitions []Source
}

// OpenOrigin reads the headers of an epoch, which a number, a pin's name or "latest" gives. Close the result.
func OpenOrigin(ctx context.Context, store Store, epoch string) (_ *Origin, err error) {
	if store.Engine == nil {
		return nil, fatal.Errorf("a fork needs a directory or S3 as its source's store")
	}
	o, found := &Origin{}, false
	if o.Identity, found, err = store.Engine.Identity(ctx); err != nil || !found {
		return nil, cmp.Or(err, fatal.Errorf("the store %s holds no job to fork: give the store that the source job runs with", store.Engine))
	}
	if o.Epoch, err = store.FindEpoch(ctx, epoch); err != nil {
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

func (o *Origin) readHeaders(ctx context.Context, store Store) error {
	if _, err := store.Engine.EpochNote(ctx, o.Epoch); err != nil {
		return err
	}
	source := Job{Plan: &dataflow.Plan{Name: o.Group}, Store: store}
	o.Taken = []string{source.Plan.ControlTopic()}
	for partition, count := int32(0), int32(1); partition < count; partition++ {
		then, err := source.AtEpoch(ctx, partition, o.Epoch)
		if err != nil {
			return err
		}
		o.partitions, count = append(o.partitions, then), then.Header.Partitions
		now, err := liveHeader(ctx, store, partition)
		if err != nil {
			return err
		}
		for _, h := range []protocol.Header{then.Header, now} {
			o.Outputs, o.Taken = append(o.Outputs, h.Outputs...), slices.AppendSeq(o.Taken, maps.Keys(h.Topics))
		}
	}
	return nil
}

// liveHeader is zero if there is none to read. A fork may be the way out of damaged live state.
func liveHeader(ctx context.Context, store Store, partition int32) (h protocol.Header, err error) {
	live, err := store.Engine.EpochCommit(ctx, partition, statestore.LiveEpoch)
	if err == nil && len(live.Header) > 0 {
		h, err = protocol.DecodeHeader(live.Header)
	}
	if fatal.Is(err) {
		return protocol.Header{}, nil
	}
	return h, err
}

// String tells the origin from every other.
func (o *Origin) String() string {
	return fmt.Sprintf("epoch %d of job %q (id %s)", o.Epoch, o.Group, o.ID)
}

// Homes returns the partition count of the job's repartition topics, or 0 if it had none.
func (o *Origin) Homes() int32 {
	h := o.partitions[0].Header
	for topic := range h.Clock.Stages {
		return h.Topics[topic].Partitions
	}
	return 0
}

// movedTo returns the epoch as if the given job had taken it, which then takes it over as at any restore.
func (o *Origin) movedTo(j *Job) []Source {
	state := slices.Clone(o.partitions)
	for partition := range state {
		from, h := state[partition].Header, j.NewHeader(int32(partition))
		h.Partitions, h.Nodes, h.Offsets, h.Dormant = from.Partitions, from.Nodes, from.SourceOffsets(), from.Dormant
		h.Clock, h.Topics = from.Clock.MovedTo(o.Group, j.Plan.Name), map[string]protocol.Topic{}
		for name, topic := range from.Topics {
			if from.IsRepartition(name) {
				name, topic.ID = j.Plan.Name+strings.TrimPrefix(name, o.Group), ""
			}
			h.Topics[name] = topic
		}
		state[partition].Header = h
	}
	return state
}

// Stage copies the epoch into the job's store in bounded memory, ready to be restored.
func (o *Origin) Stage(ctx context.Context, j *Job) (*control.Restore, statestore.EpochLease, error) {
	state, dir := o.movedTo(j), cmp.Or(j.Budget.SpoolDir(), os.TempDir())
	restore, lease, err := j.StageSpools(ctx, control.NoEpoch, int32(len(state)), func(partition int32) (protocol.Header, map[string]*spill.Spool, error) {
		nodes := spill.Spools{}
		err := state[partition].Each(ctx, func(node string, piece []byte) error { return nodes.Add(dir, node, piece) })
		return state[partition].Header, nodes, err
	})
	if err == nil {
		restore.Origin = o.String()
	}
	return restore, lease, err
}

// Check makes the refusals that need only headers, for a job that has no topics of its own yet.
func (o *Origin) Check(ctx context.Context, j Job) error {
	j.Log = emptyLog{}
	for name, now := range j.Sources() {
		if was := o.partitions[0].Header.Topics[name]; was.ID != now.ID && was.ID != "" && now.ID != "" {
			return fatal.Errorf("topic %q is not the one that job %q read, so its offsets mean nothing in it: fork on that job's brokers, or use `state export` and `state import --ignore-offsets`", name, o.Group)
		}
	}
	for partition, source := range o.movedTo(&j) {
		if _, err := j.check(ctx, int32(partition), &stored{header: source.Header}, loadOptions{skipLost: j.SkipLostInput, restoring: true}); err != nil {
			return err
		}
	}
	return nil
}

type emptyLog struct{}

func (emptyLog) Sync(context.Context) error { return nil }
func (emptyLog) State() *control.State      { return control.New("") }
