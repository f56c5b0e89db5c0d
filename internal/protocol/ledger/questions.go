package ledger

import (
	"slices"

	"github.com/varve-stream/varve/barrier"
)

// HasWork reports whether the job has ever numbered an epoch or a timeline.
func (l *Ledger) HasWork() bool { return l.Decisions > 0 }

// FirstCount returns the number of partitions that an input had when the job first read it.
func (l *Ledger) FirstCount(topic, id string) (count int32, known bool) {
	if at := slices.IndexFunc(l.inputs, func(input Input) bool { return input.Topic == topic && input.ID == id }); at >= 0 {
		return l.inputs[at].Partitions, true
	}
	return 0, false
}

// Answer returns the epoch or timeline that a request was given. It is NoEpoch
// for a request that was withdrawn.
func (l *Ledger) Answer(request string) (number int64, ok bool) {
	for _, a := range slices.Backward(l.answers) {
		if a.request == request {
			return a.number, true
		}
	}
	return 0, false
}

// Verdict returns how an epoch ended.
func (l *Ledger) Verdict(epoch int64) (Verdict, bool) {
	return l.lastVerdict(func(v Verdict) bool { return v.Epoch == epoch })
}

// NewestComplete returns the complete epoch with the highest number, on any timeline.
func (l *Ledger) NewestComplete() (Verdict, bool) {
	return l.lastVerdict(func(v Verdict) bool { return v.Complete })
}

func (l *Ledger) lastVerdict(matches func(Verdict) bool) (Verdict, bool) {
	for _, v := range slices.Backward(l.Verdicts) {
		if matches(v) {
			return v, true
		}
	}
	return Verdict{}, false
}

// RestoreRequested reports whether a restore waits to be numbered.
func (l *Ledger) RestoreRequested() bool { return slices.ContainsFunc(l.requests, isRestore) }

// AwaitsFork reports whether the job is a fork whose state has yet to be requested.
func (l *Ledger) AwaitsFork() bool { return l.Identity.Fork && !l.HasWork() && !l.RestoreRequested() }

func isRestore(r Request) bool { return r.Restore != nil }

// LastRescale returns the newest rescale that was requested, numbered or not, or nil.
func (l *Ledger) LastRescale() *Rescale {
	for _, r := range slices.Backward(l.requests) {
		if isRestore(r) && r.Restore.Rescale != nil {
			return r.Restore.Rescale
		}
	}
	return l.Rescaled.Rescale
}

// AwaitsRestore reports whether a partition has yet to confirm the current timeline.
func (l *Ledger) AwaitsRestore(partition int32) bool {
	return partition < l.Timeline.Partitions && !l.applied[partition]
}

// Settled reports that no restore is requested or under way.
func (l *Ledger) Settled() bool {
	return !l.RestoreRequested() && len(l.applied) >= int(l.Timeline.Partitions)
}

// Place is where one logical partition stands.
type Place struct {
	Partition int32
	// Offsets holds the next offset of each input topic.
	Offsets  map[string]int64
	Timeline int64
	// Epoch is the last that the partition took or missed.
	Epoch int64
}

// Duty is what the open epoch asks of a partition.
type Duty uint8

// The duties.
const (
	// None: there is no open epoch, or the partition has done its part.
	None Duty = iota
	// Align: read on, up to the declared cut.
	Align
	// Take: commit here, save the epoch and report.
	Take
	// Miss: report that the declared cut is already behind.
	Miss
)

// Duty returns what a partition must do about the open epoch.
func (l *Ledger) Duty(at Place) Duty {
	if l.Open == nil || l.Open.Epoch <= at.Epoch || at.Timeline != l.Timeline.Number {
		return None
	}
	if _, reported := l.Open.Reports[at.Partition]; reported {
		return None
	}
	return at.dutyAt(l.Open.Target)
}

func (at Place) dutyAt(target barrier.Offsets) Duty {
	duty := Take
	if target == nil {
		return duty
	}
	for topic, offset := range at.Offsets {
		switch cut, named := target[topic][at.Partition]; {
		case !named || offset > cut:
			return Miss
		case offset < cut:
			duty = Align
		}
	}
	return duty
}

// NextStop returns the declared cut that a partition must not read past. A cut
// counts from the moment it is requested, or the partition would run past it
// while it waits for a number. With none ahead, a job that follows a broker
// stops at the broker's newest.
func (l *Ledger) NextStop(at Place) barrier.Offsets {
	if duty := l.Duty(at); (duty == Align || duty == Take) && l.Open.Target != nil {
		return l.Open.Target
	}
	for _, waiting := range [][]Request{l.requests, l.followed} {
		for _, r := range waiting {
			if r.Target != nil && at.dutyAt(r.Target) != Miss {
				return r.Target
			}
		}
	}
	return l.newest.Target
}
