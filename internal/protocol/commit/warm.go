package commit

import (
	"context"
	"maps"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// Follower holds a copy of a partition that another member owns, made only of commits that Kafka has
// confirmed. It writes nothing and decides nothing: an owner that inherits it finds and checks its
// commit as any other does, and the copy only spares it reading. One goroutine at a time uses it.
type Follower struct {
	job       *Job
	partition int32
	// offsets are those that it last caught up with.
	offsets map[string]protocol.Offset

	flow    *exec.Partition // nil while there is no copy
	loading *exec.Loading
	// header is the one that the copy was started under.
	header protocol.Header
	trail  segstore.Trail
}

// NewFollower is for a built-in store. It reads nothing until CatchUp.
func (j *Job) NewFollower(partition int32) *Follower { return &Follower{job: j, partition: partition} }

// CatchUp reads what has been committed since the last call. It can be called again after any error.
func (f *Follower) CatchUp(ctx context.Context) error {
	// The copy of an idle partition must also give back the memory that others have come to need.
	if f.loading != nil {
		if err := f.loading.MakeRoom(); err != nil {
			f.Close()
			return err
		}
	}
	offsets, err := f.job.Broker.Offsets(ctx, f.partition)
	if err != nil || len(offsets) == 0 || maps.Equal(offsets, f.offsets) {
		return err
	}
	last, err := f.job.Store.Last(ctx, f.job.NewHeader(f.partition), offsets)
	if err != nil || last == nil || last.Forgotten {
		return err
	}
	// Under a budget the bytes may be piling up in a spool, which nothing merges.
	const spoolSlack = 1 << 20
	if !f.leadsTo(last) || f.job.Budget != nil && f.trail.Bytes > 3*last.Commit.Size()+spoolSlack {
		if err := f.startOver(ctx, last.Header); err != nil {
			return err
		}
	}
	if err = f.read(ctx, last); err == nil {
		f.offsets = offsets
	}
	return err
}

func (f *Follower) leadsTo(to *backend.Stored) bool {
	was, is := f.header, to.Header
	return f.flow != nil && was.Job == is.Job && was.Timeline == is.Timeline &&
		maps.EqualFunc(was.Nodes, is.Nodes, plan.Shape.Equal) && f.trail.LeadsTo(to.Commit)
}

func (f *Follower) startOver(ctx context.Context, header protocol.Header) error {
	f.Close()
	flow, err := f.job.openFlow(ctx, f.partition, nil, loadOptions{timeline: header.Timeline})
	if err != nil {
		return err
	}
	f.flow, f.header = flow, header
	if f.loading, err = flow.StartLoad(header.Nodes); err != nil {
		f.Close()
		return err
	}
	f.loading.Expect(header.Rows)
	return nil
}

func (f *Follower) read(ctx context.Context, to *backend.Stored) error {
	return f.job.Store.Engine().Follow(ctx, f.partition, &f.trail, to.Commit, func(node string, data []byte) error {
		return f.loading.Feed(ctx, node, data)
	})
}

// Close drops the copy. It takes nil.
func (f *Follower) Close() {
	if f != nil {
		if f.loading != nil {
			f.loading.Close()
		}
		f.flow.Close()
		*f = Follower{job: f.job, partition: f.partition}
	}
}

// Inherit gives the owner a follower, or nil, before its first Advance. The owner closes it.
func (o *Owner) Inherit(f *Follower) { o.warm = f }

// finish returns the partition at exactly the given commit, or nil if it must be loaded cold. It takes nil.
func (f *Follower) finish(ctx context.Context, from *backend.Stored) *exec.Partition {
	if f == nil {
		return nil
	}
	defer f.Close()
	if from.Forgotten || !f.leadsTo(from) {
		return nil
	}
	before := f.trail.Bytes
	// A cold load would refuse a commit that has lost a segment, and nothing may be built on one.
	err := f.job.Store.Engine().CheckListed(ctx, f.partition, from.Commit)
	if err == nil {
		err = f.read(ctx, from)
	}
	if err == nil {
		err = f.loading.Finish(ctx, from.Header.Clock)
	}
	if err != nil {
		f.job.Logger.Info("dropping the warm copy", zap.Int32("partition", f.partition), zap.Error(err))
		return nil
	}
	f.job.Logger.Info("taking over warm", zap.Int32("partition", f.partition), zap.Int64("bytes_read", f.trail.Bytes-before), zap.Int64("bytes", from.Commit.Size()))
	flow := f.flow
	f.flow = nil
	return flow
}
