package control

import (
	"slices"

	"github.com/varve-stream/varve/barrier"
)

// HasWork reports whether the job has ever numbered an epoch or a timeline.
func (s *State) HasWork() bool { return s.Decisions > 0 }

// FirstCount returns the number of partitions that an input had when the job first read it.
func (s *State) FirstCount(topic, id string) (count int32, known bool) {
	if at := slices.IndexFunc(s.inputs, func(input Input) bool { return input.Topic == topic && input.ID == id }); at >= 0 {
		return s.inputs[at].Partitions, true
	}
	return 0, false
}

// Answer returns the epoch or timeline that a request was given. It is NoEpoch
// for a request that was withdrawn.
func (s *State) Answer(request string) (number int64, ok bool) {
	for _, a := range slices.Backward(s.answers) {
		if a.request == request {
			return a.number, true
		}
	}
	return 0, false
}

// Verdict returns how an epoch ended.
func (s *State) Verdict(epoch int64) (Verdict, bool) {
	return s.lastVerdict(func(v Verdict) bool { return v.Epoch == epoch })
}

// NewestComplete returns the complete epoch with the highest number, on any timeline.
func (s *State) NewestComplete() (Verdict, bool) {
	return s.lastVerdict(func(v Verdict) bool { return v.Complete })
}

func (s *State) lastVerdict(matches func(Verdict) bool) (Verdict, bool) {
	for _, v := range slices.Backward(s.Verdicts) {
		if matches(v) {
			return v, true
		}
	}
	return Verdict{}, false
}

// RestoreRequested reports whether a restore waits to be numbered.
func (s *State) RestoreRequested() bool { return slices.ContainsFunc(s.requests, isRestore) }

// AwaitsFork reports whether the job is a fork whose state has yet to be requested.
func (s *State) AwaitsFork() bool { return s.Identity.Fork && !s.HasWork() && !s.RestoreRequested() }

func isRestore(r Request) bool { return r.Restore != nil }

// LastRescale returns the newest rescale that was requested, numbered or not, or nil.
func (s *State) LastRescale() *Rescale {
	for _, r := range slices.Backward(s.requests) {
		if isRestore(r) && r.Restore.Rescale != nil {
			return r.Restore.Rescale
		}
	}
	return s.Rescaled.Rescale
}

// AwaitsRestore reports whether a partition has yet to confirm the current timeline.
func (s *State) AwaitsRestore(partition int32) bool {
	return partition < s.Timeline.Partitions && !s.applied[partition]
}

// Settled reports that no restore is requested or under way.
func (s *State) Settled() bool {
	return !s.RestoreRequested() && !s.IsMending() && len(s.applied) >= int(s.Timeline.Partitions)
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
func (s *State) Duty(at Place) Duty {
	if s.Open == nil || s.Open.Epoch <= at.Epoch || at.Timeline != s.Timeline.Number {
		return None
	}
	if _, reported := s.Open.Reports[at.Partition]; reported {
		return None
	}
	return at.dutyAt(s.Open.Target)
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
func (s *State) NextStop(at Place) barrier.Offsets {
	if duty := s.Duty(at); (duty == Align || duty == Take) && s.Open.Target != nil {
		return s.Open.Target
	}
	for _, waiting := range [][]Request{s.requests, s.followed} {
		for _, r := range waiting {
			if r.Target != nil && at.dutyAt(r.Target) != Miss {
				return r.Target
			}
		}
	}
	return s.newest.Target
}
