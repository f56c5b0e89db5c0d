package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
)

// CutOver gives a stopped job the state of a backfill, and brings its keyed output to that. The backfill is
// the same definition under another name, and is first run up to where the job stopped.
func (a Admin) CutOver(ctx context.Context, backfill Admin) (done Restored, err error) {
	if a.Store.Engine() == nil || backfill.Store.Engine() == nil {
		return done, errors.New("a cut-over needs two stores, each a directory or S3: the job's and the backfill's")
	}
	topics, err := backfillTopics(a.Plan, backfill.Plan)
	if err = cmp.Or(err, a.checkMayRewind(), a.checkMayBackfill()); err != nil {
		return done, err
	}
	l, err := a.connectStopped(ctx)
	if err != nil {
		return done, err
	}
	defer l.Close()
	theirs, err := backfill.connectStopped(ctx)
	if err != nil {
		return done, fmt.Errorf("the backfill: %w", err)
	}
	defer theirs.Close()
	if done.Before, err = l.Cluster.Committed(ctx); err != nil {
		return done, err
	}
	maps.DeleteFunc(done.Before, func(topic string, _ map[int32]int64) bool { return !slices.Contains(a.Plan.Inputs, topic) })
	if err := a.checkHandsOverEvenly(ctx, l, theirs, done.Before); err != nil {
		return done, err
	}
	whole, err := a.checkHistory(ctx, theirs)
	if err != nil {
		return done, err
	}
	if err := backfill.RunTo(ctx, done.Before); err != nil {
		return done, fmt.Errorf("bringing the backfill up to the job: %w", err)
	}
	origin, err := backfill.openForkSource(ctx, backfill.Store, segstore.Latest)
	if err != nil {
		return done, err
	}
	defer origin.Close()
	how, err := a.mendFrom(ctx, l, theirs, topics, whole)
	if err = cmp.Or(err, a.checkStopped(ctx, l), backfill.checkStopped(ctx, theirs)); err != nil {
		return done, err
	}
	restore, lease, err := origin.stage(ctx, l.Job)
	if err != nil {
		return done, fmt.Errorf("the job cannot take the backfill's state, and has not changed: %w", err)
	}
	defer lease.Close()
	restore.Mend = how
	if err := a.rewind(ctx, l, restore, &done); err != nil {
		return done, err
	}
	first, err := a.CutNow(ctx, l)
	if err != nil {
		return done, fmt.Errorf("the job has the backfill's state, but taking an epoch of it failed: %w", err)
	}
	done.Epoch, done.Offsets = EpochOf(first), first.Offsets
	return done, nil
}

func (a Admin) checkMayBackfill() error {
	if a.FollowBarriers != "" {
		return errors.New("a cut-over takes epochs of its own: run it without following a broker's barriers")
	}
	if at := slices.IndexFunc(a.Plan.Graph, func(n *plan.Node) bool { return n.Clocks.Processing }); at >= 0 {
		return fmt.Errorf("node %q has windows in processing time, so a backfill puts all history in today's: use event time, or deploy the change without a backfill", a.Plan.Graph[at].Name)
	}
	return nil
}

// checkHistory refuses a backfill that may lack input which the job has counted. It reports whether it surely has every window.
func (a Admin) checkHistory(ctx context.Context, backfill *job.Link) (whole bool, err error) {
	settings, err := backfill.Cluster.Limits(ctx, a.Plan.Inputs...)
	if err != nil {
		return false, err
	}
	starts, err := backfill.Cluster.List(ctx, kafka.AllOf(backfill.Job.Sources()), kafka.Start)
	if err != nil {
		return false, err
	}
	ctl := backfill.Log.State()
	whole = true
	for _, topic := range a.Plan.Inputs {
		hasAll := ctl.HasWholeHistory(topic) && !settings[topic].MayCompact()
		if !hasAll && !ctl.HasInherited() && !a.SkipLostInput && len(a.Plan.Shapes()) > 0 {
			why := "is compacted, had lost some to retention, or was not read from its start"
			if ctl.HasWholeHistory(topic) && settings[topic].Assumed {
				why = "may be compacted: allow the job DescribeConfigs on it, so that it can tell"
			}
			return false, fmt.Errorf("the backfill may lack records of topic %q, which %s. "+
				"Its totals and oldest windows would replace fuller ones: to accept that, pass --skip-lost-input (SkipLostInput in Go)", topic, why)
		}
		whole = whole && hasAll && kafka.AreZero(starts[topic]) // or retention may have overtaken it
	}
	return whole, nil
}

// backfillTopics pairs each sink's topic with the backfill's.
func backfillTopics(job, backfill *plan.Plan) (map[string]string, error) {
	ours, theirs, topics := job.Nodes(), backfill.Nodes(), map[string]string{}
	if job.Name == backfill.Name || !slices.Equal(job.Inputs, backfill.Inputs) || !maps.EqualFunc(job.Shapes(), backfill.Shapes(), plan.Shape.Equal) ||
		!slices.EqualFunc(ours, theirs, func(a, b plan.NodeInfo) bool { return a.Name == b.Name && a.Kind == b.Kind }) {
		return nil, errors.New("a backfill is the job's new definition under another name: build it with topology.Fork")
	}
	for _, n := range job.Graph {
		if n.Writes != nil {
			topics[n.Writes.Topic] = backfill.Named(n.Name).Writes.Topic
		}
	}
	return topics, nil
}

// checkHandsOverEvenly refuses a cut-over that would leave a gap in output which cannot be mended.
func (a Admin) checkHandsOverEvenly(ctx context.Context, l, backfill *job.Link, read barrier.Offsets) error {
	theirs, err := backfill.Cluster.Committed(ctx)
	if err != nil {
		return err
	}
	last, _, err := l.Job.LastHeader(ctx, 0)
	if err != nil {
		return err
	}
	// A cut-over that was interrupted after its restore has left nothing in flight.
	if strings.Contains(l.Log.State().Timeline.Origin, backfill.Log.State().Identity.ID) && covers(theirs, read) && firstPast(theirs, read) == nil {
		return nil
	}
	sinks, latest := a.Plan.DescribeSinks(), a.Latest(ctx, l.Log.State())
	for _, topic := range slices.Sorted(maps.Keys(sinks)) {
		if sinks[topic].Keyed && !a.KeepOutput {
			continue
		}
		if past := firstPast(theirs, read); past != nil {
			return fmt.Errorf("the backfill has read topic %q, partition %d further than the job, and topic %q would never get the output between: run the job's old version until it has passed offset %d, and stop it again",
				past.Topic, past.Partition, topic, theirs[past.Topic][past.Partition])
		}
		if len(last.Clock.Stages) > 0 && (latest == nil || !covers(latest.Offsets, read)) {
			return fmt.Errorf("rows may be in flight in the job's repartitions, and topic %q would never get their output: run `cut` with the old version first", topic)
		}
	}
	return nil
}

// mendFrom returns the mend that brings every key to the backfill's, or nil if the output is to be kept.
func (a Admin) mendFrom(ctx context.Context, l, backfill *job.Link, topics map[string]string, whole bool) (*control.Mend, error) {
	if a.KeepOutput {
		return nil, nil
	}
	if err := backfill.Log.Sync(ctx); err != nil {
		return nil, err
	}
	how := &control.Mend{At: time.Now().UTC(), All: true, Copies: map[string]control.Copy{}}
	for topic, sink := range a.Plan.DescribeSinks() {
		if !sink.Keyed || !sink.Closes {
			continue
		}
		from := topics[topic]
		found, err := l.Cluster.ExpectedTopics(ctx, from)
		if err != nil {
			return nil, err
		}
		listed, err := l.List(ctx, found, kafka.Start, kafka.End)
		if err != nil {
			return nil, err
		}
		how.Copies[topic] = control.Copy{
			Topic: from, Ends: listed[kafka.End][from], Producers: backfill.Log.State().Producers(), Whole: whole && kafka.AreZero(listed[kafka.Start][from]),
		}
	}
	return how, a.Mender(l.Cluster).CheckReadable(ctx)
}

// checkSourceHasStopped refuses a fork that takes its source's topics while that may still write to them.
// It returns the ids under which the source has written.
func (a Admin) checkSourceHasStopped(ctx context.Context, origin *forkSource) (producers []int64, err error) {
	cluster, err := kafka.Connect(ctx, a.Brokers, origin.Group, a.KafkaOptions, a.Logger)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if members, err := cluster.Members(ctx); err != nil || members > 0 {
		return nil, cmp.Or(err, fmt.Errorf("job %q still has %d running, and both would write the same topics: stop every member, and run `cut`", origin.Group, members))
	}
	read, err := cluster.Committed(ctx)
	if err != nil {
		return nil, err
	}
	for partition, then := range origin.partitions {
		for topic, offset := range then.Header.SourceOffsets() {
			if now := read[topic][int32(partition)]; now > offset {
				return nil, fmt.Errorf("job %q has read topic %q, partition %d past epoch %d, so the output for offsets %d to %d would be sent twice: run `cut`, and fork that epoch",
					origin.Group, topic, partition, origin.Epoch, offset, now-1)
			}
		}
	}
	if origin.hasRetried {
		return nil, fmt.Errorf("job %q has set aside or retried records since epoch %d: run `cut`, and fork that epoch", origin.Group, origin.Epoch)
	}
	log, err := cluster.VisitControl(ctx, (&plan.Plan{Name: origin.Group}).ControlTopic())
	if err != nil || log == nil {
		return nil, err
	}
	defer log.Close()
	return log.State().Producers(), nil
}

// takeOverOutput makes the source's records the fork's own, and returns the mend that brings them to its definition.
func (a Admin) takeOverOutput(ctx context.Context, l *job.Link, producers []int64) (*control.Mend, error) {
	if a.KeepOutput {
		return nil, nil
	}
	for _, id := range producers {
		if err := l.Log.Append(ctx, control.Encode(a.Plan.Name, control.Producer{ID: id})); err != nil {
			return nil, err
		}
	}
	return &control.Mend{At: time.Now().UTC(), All: true}, a.Mender(l.Cluster).CheckReadable(ctx)
}
