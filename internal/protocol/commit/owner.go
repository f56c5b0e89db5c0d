package commit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Owner is one ownership of one logical partition. One goroutine calls Advance
// and Feed, one at a time calls Commit, and one calls Tidy.
type Owner struct {
	job       *Job
	Partition int32

	// lock guards the fields down to the blank line. It is held across no I/O but that of users' functions, the registry and the local disk.
	lock      *semaphore.Weighted
	phase     phase
	flow      *exec.Partition // nil until loaded
	header    protocol.Header // where flow stands
	writer    backend.Writer
	leader    *leader
	next      contents // of the next commit
	recommit  *part    // offsets to commit again before anything else
	inFlight  bool     // a part is sealed and not yet confirmed
	marked    int64    // the last epoch that this ownership has sealed for
	inherited int64    // the epoch that was open when flow was loaded
	spoilt    int64    // an epoch that it was aligning when the count of partitions changed
	failure   error    // flow is unfit to commit, in whatever phase
	// firstEnds are where the inputs ended when this ownership first looked.
	firstEnds  map[string]int64
	postCommit postCommit
	churn      churn

	// Only Advance touches warm, which may be nil.
	warm *Follower
	// Only Commit touches pending.
	pending *part
	// unconfirmed is set from a commit until confirm has had the lock.
	unconfirmed atomic.Pointer[Progress]
	// These are set under the lock, and read without it.
	progress atomic.Pointer[Progress]
	// committedWith is the number of owners in the member's last commit.
	committedWith atomic.Int32
	observedEnd   atomic.Bool
	behind        atomic.Bool
	toRelay       atomic.Bool
	view          atomic.Pointer[catalog.View]
}

// Progress is what an ownership has committed.
type Progress struct {
	// Offsets is nil until the partition is loaded.
	Offsets  map[string]int64
	Timeline int64
	Counts   exec.Counts
	Times    []exec.NodeTime
	// Nodes and Steps are the figures of the last commit.
	Nodes, Steps map[string]exec.NodeFigures
	// Stages are the repartitions, by topic.
	Stages map[string]exchange.Stage

	place control.Place
}

// StateBytes is roughly the size of the state, with what is on local disk.
func (p Progress) StateBytes() (total int64) {
	const leastRowBytes = 32
	for _, node := range p.Nodes {
		total += max(node.StateBytes, leastRowBytes*node.StateRows)
	}
	return total
}

// NewOwner starts an ownership. It reads nothing until Advance.
func (j *Job) NewOwner(partition int32) *Owner {
	return &Owner{job: j, Partition: partition, lock: semaphore.NewWeighted(1), marked: exchange.NoEpoch, spoilt: exchange.NoEpoch, firstEnds: map[string]int64{}}
}

func (o *Owner) locked(ctx context.Context, do func() error) error {
	if err := o.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.lock.Release(1)
	err := do()
	o.behind.Store(o.flow != nil && o.flow.IsBehind())
	return err
}

// Progress returns what has been committed.
func (o *Owner) Progress() Progress { return *cmp.Or(o.progress.Load(), &Progress{}) }

// Committed has the Offsets and Stages that Kafka holds. Progress is a commit behind while a user's function keeps the partition busy.
func (o *Owner) Committed() Progress {
	return *cmp.Or(o.unconfirmed.Load(), o.progress.Load(), &Progress{})
}

// HasFinished reports that a partition which has reached StopAt has no work left, and has since been told the time if it needs to be.
func (o *Owner) HasFinished() bool {
	return !o.behind.Load() && (!o.job.Plan.UsesTime() || o.observedEnd.Load())
}

// HasToRelay reports that other partitions' watermarks wait for this one's next commit.
func (o *Owner) HasToRelay() bool { return o.toRelay.Load() }

// View returns the committed state, or nil if that is not loaded or not being queried.
func (o *Owner) View() *catalog.View { return o.view.Load() }

func (o *Owner) install(l loaded) map[string]int64 {
	o.view.Store(l.view)
	o.warm.Close()
	o.flow.Close()
	o.flow, o.header, o.inherited = l.flow, l.header, exchange.NoEpoch
	if open := o.job.Log.State().Open; open != nil {
		o.inherited = open.Epoch
	}
	return maps.Clone(l.header.Offsets)
}

// hasRoom makes room for more state, if that is needed. It cannot until every change is committed.
func (o *Owner) hasRoom() bool {
	if !o.flow.IsFull() {
		return true
	}
	o.noteChanges(o.flow.HasChanges())
	if o.isDirty() || o.inFlight {
		return false
	}
	if !o.flow.HasSpilled() {
		o.job.Logger.Info("state has outgrown its memory, and cold keys now live on local disk", zap.Int32("partition", o.Partition))
	}
	o.failure = fatal.Mark(o.flow.Evict())
	return o.failure == nil
}

// Close frees what the ownership holds on local disk. Nothing may feed or commit it afterwards.
func (o *Owner) Close() {
	_ = o.locked(context.Background(), func() error { // only Tidy can hold the lock, and not across the network
		o.view.Store(nil)
		o.warm.Close()
		o.flow.Close()
		o.phase = closed
		o.failure = cmp.Or(o.failure, errClosed)
		return nil
	})
}

var errClosed = errors.New("the partition has been given up")
