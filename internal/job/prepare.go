package job

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/scope"
)

// prepare does what a member must before it joins, every refusal included.
func (r *Runner) prepare(ctx context.Context, l *Link, role *role) (err error) {
	if err := r.checkFork(l.Log.State()); err != nil {
		return err
	}
	if err := r.Plan.CheckTables(ctx); errors.As(err, &scope.Retriable{}) {
		return err
	} else if err != nil {
		return fatal.Mark(err)
	}
	if err := l.preflight(ctx, role.joined); err != nil {
		return err
	}
	if err := r.Plan.CheckFormats(ctx); err != nil {
		return fatal.Mark(err)
	}
	if err := l.Cluster.EnsureTopics(ctx, l.Job.Partitions(), nil, r.Plan.Outputs...); err != nil {
		return err
	}
	if !role.joined {
		if err := l.Cluster.AdoptControlTopic(ctx, r.Plan.ControlTopic()); err != nil {
			return err
		}
	}
	if err := r.readLimits(ctx, l, role); err != nil {
		return err
	}
	if err := r.noteInputs(ctx, l); err != nil {
		return err
	}
	if role.instance.ID != "" {
		if err := l.Cluster.BeInstance(ctx, role.instance, l.Job.Topics, r.profile()); err != nil {
			return err
		}
	}
	switch {
	case role.standIn:
		l.Job.StopAt, l.Job.EpochInterval, l.Job.StandIn = barrier.Offsets{}, 0, true
	case r.StopAtEnd && role.ends == nil:
		role.ends, err = l.Cluster.List(ctx, kafka.AllOf(l.Job.Sources()), kafka.Stable)
		fallthrough
	default:
		l.Job.StopAt = role.ends
	}
	return err
}

// readLimits finds what the written topics refuse, and whether that accounts for a refusal that ended the last session.
func (r *Runner) readLimits(ctx context.Context, l *Link, role *role) (err error) {
	if l.Job.Limits, err = l.Cluster.Limits(ctx, slices.Concat(r.Plan.Outputs, r.Plan.Repartitions)...); err != nil {
		return err
	}
	for topic, limits := range role.assumed {
		if l.Job.Limits[topic].Assumed {
			l.Job.Limits[topic] = limits
		}
	}
	if refusal := role.refusal; refusal != nil {
		l.Job.Limits[refusal.Topic], err = refusal.Explain(l.Job.Limits[refusal.Topic])
		role.refusal, role.assumed = nil, l.Job.Limits
	}
	return err
}

// noteInputs records how many partitions each input has when the job first reads it. Only those begin at StartAt.
func (r *Runner) noteInputs(ctx context.Context, l *Link) error {
	var unnoted []control.Input
	for _, name := range r.Plan.Inputs {
		topic := l.Job.Topics[name]
		if _, noted := l.Log.State().FirstCount(name, topic.ID); !noted {
			unnoted = append(unnoted, control.Input{Topic: name, ID: topic.ID, Partitions: topic.Partitions})
		}
	}
	if len(unnoted) == 0 {
		return nil
	}
	committed, err := l.Cluster.Committed(ctx)
	if err != nil {
		return err
	}
	starts, err := l.Cluster.List(ctx, kafka.AllOf(l.Job.Sources()), kafka.Start)
	if err != nil {
		return err
	}
	for _, input := range unnoted {
		input.Whole = r.StartAt == kafka.Start && len(committed[input.Topic]) == 0 && kafka.AreZero(starts[input.Topic])
		if read := committed[input.Topic]; len(read) > 0 { // by a release that kept no such record
			input.Partitions = slices.Max(slices.Collect(maps.Keys(read))) + 1
		}
		if err := l.Log.Append(ctx, control.Encode(r.Plan.Name, input)); err != nil {
			return err
		}
	}
	return l.Log.Sync(ctx)
}

// CheckOutputs refuses a fork that writes where its source does, unless it is to cut over.
func (r *Runner) CheckOutputs(sources []string) error {
	for _, topic := range r.Plan.Outputs {
		if slices.Contains(sources, topic) && !r.Plan.CutsOver {
			return fatal.Errorf("the job that %q is forked from also writes to topic %q, which would get its output twice: give the sink another topic or, to cut over from that job, pass --same-outputs (topology.CutOver in Go)", r.Plan.Name, topic)
		}
	}
	return nil
}

// checkFork is for a member, which may have been given another pipeline than the fork was.
func (r *Runner) checkFork(ctl *control.State) error {
	if ctl.AwaitsFork() {
		return fatal.Errorf("job %q is a fork that has not got its state: run `fork` again, or give it up with `reset`", r.Plan.Name)
	}
	return r.CheckOutputs(ctl.Identity.Avoid)
}

// Preflight makes the refusals that assigning the partitions would, before a member disturbs its group by joining.
// It also refuses a job in which two partitions have had one key.
func (l *Link) Preflight(ctx context.Context) error { return l.preflight(ctx, false) }

func (l *Link) preflight(ctx context.Context, hasJoined bool) error {
	headers, misfits := make([]protocol.Header, l.Job.Partitions()), make([]error, l.Job.Partitions())
	err := EachPartition(ctx, l.Job.Partitions(), 8, func(ctx context.Context, partition int32) (err error) {
		headers[partition], err = l.checkLastCommit(ctx, partition)
		if commit.IsOtherVersion(err) {
			headers[partition], misfits[partition] = protocol.Header{}, err
			return nil
		}
		return err
	})
	if misfit := cmp.Or(misfits...); err == nil && misfit != nil {
		if replaced, err := l.isBeingReplaced(ctx, hasJoined, headers); !replaced {
			return cmp.Or(err, misfit)
		}
	}
	ctl := l.Log.State()
	if err != nil || ctl.RestoreRequested() {
		return err
	}
	clocks := make([]progress.Clock, len(headers))
	for partition, h := range headers {
		if h.Timeline == ctl.Timeline.Number {
			clocks[partition] = h.Clock
		}
	}
	if err := l.Job.Plan.CheckHomes(clocks, l.Job.Secrecy); err != nil {
		return fatal.Mark(err)
	}
	return l.checkRefills(ctx, headers)
}

// checkLastCommit returns a zero header for a new partition.
func (l *Link) checkLastCommit(ctx context.Context, partition int32) (last protocol.Header, err error) {
	var refusal error
	err = l.Job.AtLastCommit(ctx, partition, func(from *backend.Stored) error {
		if from != nil {
			last = from.Header
		}
		refusal = l.Job.Check(ctx, partition, from, false)
		return refusal
	})
	if commit.IsOtherVersion(refusal) {
		err = refusal // the owner's next commit will not fit either
	}
	if errors.Is(err, commit.ErrMoved) {
		return last, nil // it has a live owner, and is checked again if it comes here
	}
	if ctl := l.Log.State(); fatal.Is(err) && (ctl.RestoreRequested() || ctl.AwaitsRestore(partition)) {
		return last, nil // a restore is the way out, and is about to replace this state
	}
	return last, err
}
