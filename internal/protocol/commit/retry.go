package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Retry is Feed for letters. Like a source's records, they wait while an epoch's markers are out.
func (o *Owner) Retry(ctx context.Context, letters []exec.Letter, tally *control.Tally) (fed Fed, err error) {
	err = o.locked(ctx, func() error {
		switch ctl := o.job.Log.State(); {
		case !o.mayWork(ctl) || o.isPaused(ctl) || !ctl.AwaitsRetry(o.Partition):
			fed.Held = true
		case o.holdsEnough():
			fed = Fed{Held: true, Urgent: true}
		case !o.hasRoom():
			fed = Fed{Held: true, Urgent: o.isDirty()}
		default:
			sent := tally.Sent
			taken, err := o.flow.RetrySome(ctx, letters, tally)
			if tally.Sent > sent {
				o.header.Version = o.job.Plan.Version() // a stand-in had kept the last one's
			}
			o.noteWork(true, err)
			fed = Fed{Taken: taken, Held: taken < len(letters), More: true}
		}
		return o.failure
	})
	return fed, err
}

// ReportRetry sends the report in the commit that holds the last of the work, or in a later one.
func (o *Owner) ReportRetry(ctx context.Context, report control.Retried) error {
	return o.locked(ctx, func() error {
		o.postCommit.records = append(o.postCommit.records, control.Encode(o.job.Plan.Name, report))
		return o.failure
	})
}
