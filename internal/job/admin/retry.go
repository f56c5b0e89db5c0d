package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Retry has the owners retry the letters that a topic holds now, and waits until that is committed.
func (a Admin) Retry(ctx context.Context, topic string) (tally control.Tally, err error) {
	if !a.Store.Traits().KeepsCommits {
		return tally, errors.New("a retry is committed with the job's state, which takes a directory or S3 as the job's store")
	}
	l, err := a.ConnectPatiently(ctx, job.Visit)
	if err != nil {
		return tally, err
	}
	defer l.Close()
	if !l.Log.State().Settled() {
		return tally, errors.New("a restore is under way: let a member or `cut` finish it, and retry then")
	}
	if err := a.RefuseOtherVersions(ctx, l, "take the letters", "retry"); err != nil {
		return tally, err
	}
	request := control.Retry{ID: rand.Text(), Timeline: l.Log.State().Timeline.Number}
	if request.Spans, err = findLetters(ctx, l, topic, &tally); err != nil {
		return control.Tally{}, fmt.Errorf("reading topic %q: %w", topic, err)
	}
	if len(request.Spans) > 0 {
		err = a.requestRetry(ctx, l, request, &tally)
	}
	if err != nil {
		return control.Tally{}, err
	}
	slices.SortFunc(tally.Left, func(a, b control.Left) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	})
	// Only an epoch shows that rows have crossed the repartitions, which a stopped job would leave them in.
	if tally.Sent+tally.Repeats > 0 && len(a.Plan.Repartitions) > 0 && a.FollowBarriers == "" {
		if _, err := a.CutNow(ctx, l); err != nil {
			return tally, fmt.Errorf("the retry is committed, but taking an epoch after it failed: %w", err)
		}
	}
	return tally, nil
}

// findLetters says where each logical partition's letters are, and counts those that none could retry.
func findLetters(ctx context.Context, l *job.Link, topic string, tally *control.Tally) (map[int32][]control.Span, error) {
	topics, err := l.Cluster.Topics(ctx, topic)
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	listed, err := l.List(ctx, topics, kafka.Start, kafka.End)
	if err != nil {
		return nil, err
	}
	spans := map[int32][]control.Span{}
	// Up to the very end, since an open transaction would hide other members' letters behind it.
	return spans, l.Cluster.ReadBetween(ctx, listed[kafka.Start], listed[kafka.End], func(from barrier.Partition, records []record.In) error {
		for _, r := range records {
			letter, whyNot := exec.ReadLetter(r)
			if whyNot == "" && letter.Partition >= l.Job.Partitions() {
				whyNot = exec.Undone
			}
			if whyNot != "" {
				tally.NoteLeft(whyNot, "")
				continue
			}
			own := spans[letter.Partition]
			if at := slices.IndexFunc(own, func(s control.Span) bool { return s.Partition == from.Partition }); at >= 0 {
				own[at].To = r.Offset + 1
			} else {
				spans[letter.Partition] = append(own, control.Span{Topic: topic, Partition: from.Partition, From: r.Offset, To: r.Offset + 1})
			}
		}
		return nil
	})
}

func (a Admin) requestRetry(ctx context.Context, l *job.Link, request control.Retry, tally *control.Tally) error {
	err := l.Log.Append(ctx, control.Encode(a.Plan.Name, request))
	if err == nil {
		err = l.Log.Sync(ctx)
	}
	if err != nil {
		return fmt.Errorf("the retry may or may not have been requested, so run it again: %w", err)
	}
	partitions := slices.Sorted(maps.Keys(request.Spans))
	ctl, err := a.Await(ctx, l, func(ctl *control.State) bool {
		return ctl.Retry.ID != request.ID || !slices.ContainsFunc(partitions, ctl.AwaitsRetry)
	})
	switch {
	case err != nil:
		return fmt.Errorf("the retry is requested, and members will finish it when they next run: %w", err)
	case ctl.Retry.ID != request.ID:
		return errors.New("a later retry took over from this one: run it again when that has ended")
	case ctl.Timeline.Number != request.Timeline:
		return errors.New("the job was restored during the retry: run it again")
	}
	for _, partition := range partitions {
		report := ctl.Retried[partition]
		if report.Failure != "" {
			return fmt.Errorf("partition %d could not read all its letters, so run the retry again: %s", partition, report.Failure)
		}
		tally.Add(report.Tally)
	}
	return nil
}
