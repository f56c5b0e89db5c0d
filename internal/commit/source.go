package commit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/ledger"
	"github.com/varve-stream/varve/internal/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Source is one partition's state, for someone who does not own it to read.
type Source struct {
	Header Header
	// Bytes is about its size when compressed.
	Bytes int64
	dataflow.Stored
}

// Whole is one partition's whole state, in memory.
type Whole struct {
	Header Header
	State  statestore.Snapshot
}

// Source returns the state for reading.
func (w Whole) Source() Source {
	const usualRatio = 2
	s := Source{Header: w.Header, Stored: dataflow.Stored{Shapes: w.Header.Nodes, Clock: w.Header.Clock}}
	for _, data := range w.State {
		s.Bytes += int64(len(data)) / usualRatio
	}
	s.Stream = func(_ context.Context, node string, each func([]byte) error) error { return each(w.State[node]) }
	return s
}

// LastCommit reads a partition's committed state. It is held in memory, since its owner may soon delete the segments.
func (j *Job) LastCommit(ctx context.Context, partition int32) (source Source, err error) {
	const attempts = 10
	for range attempts {
		err = j.atLastCommit(ctx, partition, func(from *stored) (err error) {
			whole := Whole{Header: j.NewHeader(partition)}
			if from != nil {
				if whole = (Whole{from.header, from.state}); from.state == nil {
					whole.State, err = j.Store.Engine.Read(ctx, partition, from.commit, j.loadProgress(partition))
				}
			}
			source = whole.Source()
			return err
		})
		if !errors.Is(err, errMoved) {
			break
		}
	}
	return source, err
}

// LastHeader returns the header and stored size of a partition's last commit, or a zero header if it has none.
func (j *Job) LastHeader(ctx context.Context, partition int32) (h Header, bytes int64, err error) {
	err = j.atLastCommit(ctx, partition, func(from *stored) error {
		if from != nil {
			h, bytes = from.header, from.commit.Size()
		}
		return nil
	})
	return h, bytes, err
}

// AtEpoch finds a partition's state at an epoch, which the caller has leased. It needs only the job's plan and store.
func (j *Job) AtEpoch(ctx context.Context, partition int32, epoch int64) (source Source, err error) {
	var c segstore.Commit
	if j.Store.Engine != nil {
		if c, err = j.Store.Engine.EpochCommit(ctx, partition, epoch); err != nil {
			return source, err
		}
	}
	if len(c.Segments) == 0 {
		from, err := j.Store.epoch(ctx, partition, epoch)
		if err != nil {
			return source, err
		}
		source = Whole{from.header, from.state}.Source()
	} else {
		header, err := decodeHeader(c.Header)
		if err != nil {
			return source, err
		}
		source = Whole{Header: header}.Source()
		source.Bytes, source.Stream = c.Size(), func(ctx context.Context, node string, each func([]byte) error) error {
			return j.Store.Engine.Stream(ctx, partition, c, node, each)
		}
	}
	if source.Header.Group != j.Plan.Name {
		return Source{}, Refuse("the store belongs to job %q, not %q: give this job its own store", source.Header.Group, j.Plan.Name)
	}
	return source, nil
}

// LoadEpoch starts a partition from an epoch as a restore would, for a replay that commits nothing.
func (j *Job) LoadEpoch(ctx context.Context, partition int32, epoch int64) (*dataflow.Partition, Header, error) {
	from, err := j.startOf(ctx, partition, epoch)
	if err != nil {
		return nil, Header{}, err
	}
	l, err := j.load(ctx, partition, from, way{restoring: true})
	if err == nil {
		err = j.reshare(ctx, l, epoch)
	}
	return l.flow, l.header, err
}

// Stage saves a state that no epoch holds, and does for it what PrepareRestore does.
// Ancestor is the epoch that it comes from, or NoEpoch.
func (j *Job) Stage(ctx context.Context, ancestor int64, state []Whole) (_ *ledger.Restore, _ statestore.EpochLease, err error) {
	if j.Store.Kind != Segments {
		return nil, nil, errors.New("this needs a directory or S3 as the job's store")
	}
	cut := barrier.Cut{Epoch: segstore.FirstStaged + rand.Int64N(1<<48), Offsets: barrier.Offsets{}}
	for partition, whole := range state {
		for topic, offset := range whole.Header.sourceOffsets() {
			cut.Offsets.Set(topic, int32(partition), offset)
		}
		if whole.State[segstore.HeaderKey], err = whole.Header.encode(); err == nil {
			err = j.Store.Engine.Save(ctx, int32(partition), cut.Epoch, whole.State)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("saving partition %d: %w", partition, err)
		}
		if partition == 0 { // the earliest that it can be leased
			lease, err := j.Store.Retain(ctx, cut.Epoch)
			if err != nil {
				return nil, nil, fmt.Errorf("retention met the state as it was being saved, so try again: %w", err)
			}
			defer lease.Close()
		}
	}
	restore, lease, err := j.PrepareRestore(ctx, cut)
	if err == nil {
		restore.Epoch, restore.Staged = ancestor, cut.Epoch
	}
	return restore, lease, err
}
