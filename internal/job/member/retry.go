package member

import (
	"context"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// retrying is a partition's part of one retry. A new owner starts it again, and passes over what is committed.
type retrying struct {
	report   control.Retried
	reported bool
	letters  []exec.Letter
	// fetched closes after the last letters, and failure is set before it does.
	fetched chan []exec.Letter
	failure error
	stop    context.CancelFunc
}

// retry gives the letters a turn, if a retry is asked for, and reports whether any moved.
func (t *task) retry() (busy bool, err error) {
	s, ctl := t.session, t.session.Log.State()
	isAsked := ctl.AwaitsRetry(t.owner.Partition)
	if t.retrying != nil && (!isAsked || t.retrying.report.ID != ctl.Retry.ID) {
		t.retrying.stop()
		t.retrying = nil
	}
	if !isAsked || len(t.inboxes) == 0 {
		return false, nil
	}
	if t.retrying == nil {
		t.retrying = t.fetchLetters(ctl.Retry)
	}
	r := t.retrying
	if len(r.letters) == 0 && !r.reported {
		select {
		case letters, more := <-r.fetched:
			if !more {
				return true, t.reportRetry()
			}
			r.letters = letters
		default:
		}
	}
	if len(r.letters) == 0 {
		return false, nil
	}
	fed, err := t.owner.Retry(s.alive, r.letters, &r.report.Tally)
	r.letters = r.letters[fed.Taken:]
	if fed.Urgent {
		kafka.Signal(s.commitNow)
	}
	return fed.More, err
}

func (t *task) reportRetry() error {
	r := t.retrying
	r.reported = true
	if r.failure != nil {
		r.report.Failure = r.failure.Error()
	}
	if t.owned.Err() != nil {
		return nil // the reading was cut short, and the next owner does it again
	}
	defer kafka.Signal(t.session.commitNow)
	return t.owner.ReportRetry(t.session.alive, r.report)
}

// fetchLetters reads on a goroutine of its own, so that the partition goes on with its inputs and its epochs.
func (t *task) fetchLetters(request control.Retry) *retrying {
	partition := t.owner.Partition
	ctx, stop := context.WithCancel(t.owned)
	r := &retrying{report: control.Retried{ID: request.ID, Partition: partition}, fetched: make(chan []exec.Letter, 1), stop: stop}
	pass := func(_ barrier.Partition, records []record.In) error {
		var letters []exec.Letter
		for _, read := range records {
			read.Headers = slices.Clone(read.Headers)
			if letter, whyNot := exec.ReadLetter(read); whyNot == "" && letter.Partition == partition {
				letters = append(letters, letter)
			}
		}
		if len(letters) == 0 {
			return nil
		}
		select {
		case r.fetched <- letters:
			kafka.Signal(t.wake)
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	from, to := barrier.Offsets{}, barrier.Offsets{}
	for _, span := range request.Spans[partition] {
		from.Set(span.Topic, span.Partition, span.From)
		to.Set(span.Topic, span.Partition, span.To)
	}
	t.session.workers.Go(func() {
		r.failure = t.session.Cluster.ReadBetween(ctx, from, to, pass)
		close(r.fetched)
		kafka.Signal(t.wake)
	})
	return r
}
