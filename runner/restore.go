package runner

import (
	"context"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job/admin"
)

// Restored describes a finished restore.
type Restored struct {
	// Epoch is the one that was restored, or replayed from.
	Epoch Epoch `json:"epoch"`
	// Offsets is where the group now stands.
	Offsets barrier.Offsets `json:"offsets"`
	// Timeline is the new timeline. Output carries it in the header varve-timeline.
	Timeline int64 `json:"timeline"`
	// Before is where the group stood. Output for the input between the two is sent again.
	Before barrier.Offsets `json:"before"`
	// Members is how many were running. They go on from the restored state, with whatever code they have.
	Members int `json:"members"`
	// Output describes each topic that sinks write. It is empty under KeepOutput.
	Output []MendedTopic `json:"output"`
}

// MendedTopic says what a restore did about the records that the job had written to a topic since the epoch.
type MendedTopic struct {
	Topic string `json:"topic"`
	// Keyed says that each key's last record is its row. Only such a topic is mended.
	Keyed bool `json:"keyed"`
	// Replaced counts the keys that were given their right value, and Deleted those that got a tombstone.
	Replaced int64 `json:"replaced"`
	Deleted  int64 `json:"deleted"`
	// Examples are, in a preview, a few of those keys.
	Examples []string `json:"examples,omitempty"`
	// Unsure counts the windows that were left as they are, since they may be right and would not be sent again.
	Unsure int64 `json:"unsure,omitempty"`
	// Incomplete says that the topic may have dropped some of the records. Every row of the state was
	// then sent, but a key that only the dropped records had could not be deleted.
	Incomplete bool `json:"incomplete,omitempty"`
	// Undone are the records that no longer count.
	Undone []UndoneRecords `json:"undone,omitempty"`
}

// UndoneRecords are those of one partition. Others' records may lie among them.
type UndoneRecords struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	Last      int64 `json:"last"`
	Records   int64 `json:"records"`
}

// RestoreToEpoch takes the whole group back to an epoch, or changes nothing,
// and waits until every partition is there and keyed output is as it was then. With no member running it
// joins as one that reads no new input. It refuses while members of another pipeline or build run.
func (r *GroupRunner) RestoreToEpoch(ctx context.Context, epoch int64) (Restored, error) {
	return restoredOf(r.admin.Restore(ctx, &epoch))
}

// RestoreToLatestCut is [GroupRunner.RestoreToEpoch] for the newest complete
// epoch that the current state descends from.
func (r *GroupRunner) RestoreToLatestCut(ctx context.Context) (Restored, error) {
	return restoredOf(r.admin.Restore(ctx, nil))
}

// RestoreToTime takes the whole group back to the state that [GroupRunner.SnapshotAt] gives.
// Output is sent again only for the input after that time, so choose one before any that a bad version read.
func (r *GroupRunner) RestoreToTime(ctx context.Context, at time.Time) (Restored, error) {
	return restoredOf(r.admin.RestoreToTime(ctx, at))
}

// PreviewRestore makes the checks of [GroupRunner.RestoreToEpoch] and says what it would do now. It changes nothing.
func (r *GroupRunner) PreviewRestore(ctx context.Context, epoch int64) (Restored, error) {
	return restoredOf(admin.Admin{Runner: r.admin.Runner, DryRun: true}.Restore(ctx, &epoch))
}

// PreviewRestoreToTime is [GroupRunner.PreviewRestore] for [GroupRunner.RestoreToTime].
func (r *GroupRunner) PreviewRestoreToTime(ctx context.Context, at time.Time) (Restored, error) {
	return restoredOf(admin.Admin{Runner: r.admin.Runner, DryRun: true}.RestoreToTime(ctx, at))
}

func restoredOf(done admin.Restored, err error) (Restored, error) {
	restored := Restored{Epoch(done.Epoch), done.Offsets, done.Timeline, done.Before, done.Members, []MendedTopic{}}
	for _, t := range done.Output {
		topic := MendedTopic{t.Topic, t.Keyed, t.Replaced, t.Deleted, done.Examples[t.Topic], t.Unsure, t.Incomplete, nil}
		for _, run := range t.Undone {
			topic.Undone = append(topic.Undone, UndoneRecords(run))
		}
		restored.Output = append(restored.Output, topic)
	}
	return restored, err
}

// Reset forgets a stopped job's offsets, state, epochs and pins, so that its next run
// starts afresh, at StartAt. Its output stays. An interrupted Reset can be run again.
func (r *GroupRunner) Reset(ctx context.Context) error { return r.admin.Reset(ctx) }
