package commit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/statestore"
)

// Source is one partition's state, for someone who does not own it to read.
type Source struct {
	Header protocol.Header
	// Bytes is about its size when compressed.
	Bytes int64
	dataflow.Stored
	// Each gives every node's bytes in one pass, oldest first. A piece is valid
	// during the call, and all are sound only if Each returns nil.
	Each func(ctx context.Context, each func(node string, piece []byte) error) error
}

// Whole is one partition's whole state, in memory.
type Whole struct {
	Header protocol.Header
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
	s.Each = func(ctx context.Context, each func(string, []byte) error) error {
		if w.State == nil {
			return nil
		}
		return Store{}.each(ctx, w.Header.Partition, &stored{state: w.State}, nil, each)
	}
	return s
}

func (j *Job) sourceOf(partition int32, from *stored) Source {
	s := Whole{from.header, from.state}.Source()
	if from.state == nil {
		s.Bytes = from.commit.Size()
		s.Stream = func(ctx context.Context, node string, each func([]byte) error) error {
			return j.Store.Engine.Stream(ctx, partition, from.commit, node, each)
		}
		s.Each = func(ctx context.Context, each func(string, []byte) error) error {
			return j.Store.each(ctx, partition, from, nil, each)
		}
	}
	return s
}

// copied returns a source that no longer needs the store. A large one waits in files
// that have no name, and that are freed once nothing refers to it.
func (j *Job) copied(ctx context.Context, s Source) (Source, error) {
	const maxHeldBytes = 4 << 20
	dir, nodes := "", spill.Spools{}
	if s.Bytes > maxHeldBytes {
		dir = cmp.Or(j.Budget.SpoolDir(), os.TempDir())
	}
	if err := s.Each(ctx, func(node string, piece []byte) error { return nodes.Add(dir, node, piece) }); err != nil {
		nodes.Close()
		return Source{}, err
	}
	s.Stream = func(_ context.Context, node string, each func([]byte) error) error {
		return cmp.Or(nodes[node], &spill.Spool{}).Each(each)
	}
	s.Each = func(_ context.Context, each func(string, []byte) error) (err error) {
		for _, node := range slices.Sorted(maps.Keys(nodes)) {
			if err == nil {
				err = nodes[node].Each(func(piece []byte) error { return each(node, piece) })
			}
		}
		return err
	}
	return s, nil
}

// LastCommit reads a partition's committed state. It is copied, since its owner may soon delete the segments.
func (j *Job) LastCommit(ctx context.Context, partition int32) (source Source, err error) {
	const attempts = 10
	for range attempts {
		err = j.atLastCommit(ctx, partition, func(from *stored) (err error) {
			if from == nil {
				source = Whole{Header: j.NewHeader(partition)}.Source()
			} else if source = j.sourceOf(partition, from); from.state == nil {
				source, err = j.copied(ctx, source)
			}
			return err
		})
		if !errors.Is(err, errMoved) {
			break
		}
	}
	return source, err
}

// LastHeader returns the header and stored size of a partition's last commit, or a zero header if it has none.
func (j *Job) LastHeader(ctx context.Context, partition int32) (h protocol.Header, bytes int64, err error) {
	err = j.atLastCommit(ctx, partition, func(from *stored) error {
		if from != nil {
			h, bytes = from.header, from.commit.Size()
		}
		return nil
	})
	return h, bytes, err
}

// AtEpoch finds a partition's state at an epoch, which the caller has leased. It needs only the job's plan and store,
// and reads only the header from a built-in one.
func (j *Job) AtEpoch(ctx context.Context, partition int32, epoch int64) (source Source, err error) {
	from, err := j.Store.epoch(ctx, partition, epoch)
	if err != nil {
		return source, err
	}
	source = j.sourceOf(partition, from)
	if source.Header.Group != j.Plan.Name {
		return Source{}, fatal.Errorf("the store belongs to job %q, not %q: give this job its own store", source.Header.Group, j.Plan.Name)
	}
	return source, nil
}

// LoadEpoch starts a partition from an epoch as a restore would, for a replay that commits nothing.
func (j *Job) LoadEpoch(ctx context.Context, partition int32, epoch int64) (*dataflow.Partition, protocol.Header, error) {
	from, err := j.startOf(ctx, partition, epoch)
	if err != nil {
		return nil, protocol.Header{}, err
	}
	l, err := j.load(ctx, partition, from, loadOptions{restoring: true})
	if err == nil {
		err = j.reshare(ctx, l, epoch)
	}
	if err != nil {
		l.flow.Close()
		return nil, protocol.Header{}, err
	}
	return l.flow, l.header, nil
}
