package commit

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/statestore"
)

// ErrUnknown marks a transaction that may or may not have committed. Every
// owner that took part must be dropped.
var ErrUnknown = errors.New("the outcome of the transaction is unknown")

// Transact commits a transaction, fenced by the member's place in its group. An
// error that does not wrap ErrAborted leaves the outcome unknown. After a commit
// it keeps nothing of the output, whose memory is used again.
type Transact func(ctx context.Context, t protocol.Transaction) error

// Round is what came of a call of Commit.
type Round struct {
	// Committed says that a transaction committed.
	Committed bool
	// Again says that an owner has something to report, so another round should follow at once.
	Again bool
}

// Commit commits what the owners have done, in one transaction. An owner whose
// store fails sits the round out and keeps its part, while the others go on.
func (j *Job) Commit(ctx context.Context, owners []*Owner, transact Transact) (Round, error) {
	for _, o := range owners {
		o.committedWith.Store(int32(len(owners)))
	}
	return j.CommitSome(ctx, owners, transact)
}

// CommitSome is Commit for only some of a member's owners, which keep their shares of what may wait for a commit.
func (j *Job) CommitSome(ctx context.Context, owners []*Owner, transact Transact) (Round, error) {
	failures := make([]error, len(owners))
	j.InParallel(len(owners), func(i int) {
		if err := owners[i].prepare(ctx); err != nil {
			failures[i] = fmt.Errorf("partition %d: %w", owners[i].Partition, err)
		}
	})
	t := protocol.Transaction{Offsets: map[string]map[int32]protocol.Offset{}}
	var ready []*Owner
	for i, o := range owners {
		if failures[i] == nil && o.pending != nil {
			ready = append(ready, o)
			o.pending.addTo(&t)
		}
	}
	if len(ready) == 0 {
		return Round{}, errors.Join(failures...)
	}
	if err := transact(ctx, t); err != nil {
		if !errors.Is(err, protocol.ErrAborted) {
			err = fmt.Errorf("%w: %w", ErrUnknown, err)
		}
		return Round{}, errors.Join(append(failures, err)...)
	}
	round := Round{Committed: true}
	for _, o := range ready {
		p := o.pending
		if p.FirstBad != nil {
			j.Logger.Warn("bad records set aside", zap.Int32("partition", o.Partition), zap.Int64("count", p.Counts.Bad), zap.NamedError("first", p.FirstBad))
		}
		if p.Counts.Late > 0 {
			j.Logger.Info("late rows set aside", zap.Int32("partition", o.Partition), zap.Int64("count", p.Counts.Late))
		}
		round.Again = round.Again || p.Header.IsEpoch || p.Whole && !p.compacts
	}
	j.InParallel(len(ready), func(i int) {
		p := ready[i].pending
		ready[i].confirm(ctx)
		p.Output.Recycle()
	})
	// The next round would write them first, and an idle job would show it late. It also reports a failure.
	if len(j.Plan.WrittenTables()) > 0 {
		j.InParallel(len(ready), func(i int) { _ = ready[i].writeTables(ctx) })
	}
	return round, errors.Join(failures...)
}

func (p *part) addTo(t *protocol.Transaction) {
	t.Control = append(t.Control, p.control...)
	if p.Output.Len() > 0 {
		t.Output = append(t.Output, protocol.Output{Marks: p.marks, Records: p.Output})
	}
	if p.mending != nil && p.mending.records.Len() > 0 {
		t.Output = append(t.Output, p.mending.output())
	}
	for topic, at := range p.Header.Offsets {
		if t.Offsets[topic] == nil {
			t.Offsets[topic] = map[int32]protocol.Offset{}
		}
		t.Offsets[topic][p.Header.Partition] = protocol.Offset{At: at, Metadata: p.metadata}
	}
}

// Release commits all that the owners have done and saves LiveEpoch. Nothing may
// feed them meanwhile, and they are finished afterwards, whatever it returns: the
// next owner goes on from the last commit either way.
func (j *Job) Release(ctx context.Context, owners []*Owner, transact Transact) error {
	for _, o := range owners {
		if err := o.locked(ctx, func() error {
			o.phase = max(o.phase, releasing)
			// A store of whole snapshots needs a last one, even if nothing has changed since the last commit.
			o.noteChanges(o.writer != nil && o.writer.IsWhole(false, true))
			return nil
		}); err != nil {
			return err
		}
	}
	j.InParallel(len(owners), func(i int) {
		if w := owners[i].writer; w != nil {
			_, _ = owners[i].rewriteIfLost(ctx, w) // a store that cannot be listed fails the commit too
		}
	})
	// Enough for a part left by an abort, the work since, an epoch's report, and a commit with no writes to tables.
	const rounds = 4
	var failure error
	for range rounds {
		var round Round
		round, failure = j.Commit(ctx, owners, transact)
		if errors.Is(failure, ErrUnknown) {
			return failure
		}
		if !round.Committed {
			break
		}
	}
	failures := make([]error, len(owners))
	j.InParallel(len(owners), func(i int) { failures[i] = owners[i].saveLive(ctx) })
	return errors.Join(append(failures, failure)...)
}

func (o *Owner) saveLive(ctx context.Context) error {
	if err := o.doPostCommit(ctx); err != nil || o.writer == nil {
		return err
	}
	if o.leader != nil {
		if err := o.leader.reclaim(ctx); err != nil {
			o.job.Logger.Warn("retention is left to the next leader", zap.Error(err))
		}
	}
	return o.writer.Save(ctx, statestore.LiveEpoch)
}
