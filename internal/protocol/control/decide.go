package control

import (
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
)

// Rules are what the leader decides by.
type Rules struct {
	// Inputs holds each input topic's partition count.
	Inputs     map[string]int32
	Partitions int32
	// Aligns says that partitions wait for each other's markers, so one miss ends an epoch at once.
	Aligns bool
	// Interval is the time between periodic epochs; zero means that there are none.
	Interval time.Duration
	// Timeout is how long an epoch may stay open.
	Timeout time.Duration
	// Since is when this leader took over. An open epoch's time runs from then
	// at the earliest, so that a stopped job does not use it up.
	Since time.Time
	// Unloadable says that the store lacks some of what the open epoch's partitions saved.
	Unloadable bool
	// OutputEnds are where the sinks' topics ended when the leader last looked. For a verdict that was after the last report.
	OutputEnds barrier.Offsets
	OutputIDs  map[string]string
}

// Decide returns the leader's next decision, or nothing. The leader must see
// Decisions rise before it decides again.
func (s *State) Decide(rules Rules, now time.Time) []Record {
	restore := slices.IndexFunc(s.requests, isRestore)
	switch {
	case s.Open != nil:
		timedOut := now.Sub(s.Open.At) >= rules.Timeout && now.Sub(rules.Since) >= rules.Timeout
		if restore >= 0 || timedOut || rules.Aligns && s.Open.taken() < len(s.Open.Reports) || len(s.Open.Reports) >= int(rules.Partitions) {
			return s.verdict(rules, now)
		}
	case restore >= 0:
		r := s.requests[restore]
		timeline := Timeline{Number: s.Timeline.Number + 1, Restore: *r.Restore, Request: r.ID, Partitions: rules.Partitions}
		if r.Restore.Rescale != nil {
			timeline.Partitions = r.Restore.Rescale.Partitions
		}
		return []Record{Encode(s.Group, timeline), Tombstone(s.Group, r)}
	case s.IsMending(): // an epoch would say that the output before it is right
	case len(s.requests) > 0:
		return s.start(s.requests, max(s.lastEpoch, 0)+1, rules, now)
	case len(s.followed) > 0:
		return s.start(s.followed[:1], s.followed[0].number, rules, now)
	case rules.Interval > 0 && s.periodicIsDue(rules, now):
		return s.start(nil, max(s.lastEpoch, 0)+1, rules, now)
	}
	return nil
}

func (s *State) periodicIsDue(rules Rules, now time.Time) bool {
	if s.lastStarted.IsZero() {
		return now.Sub(rules.Since) >= rules.Interval
	}
	return now.Sub(s.lastStarted) >= rules.Interval
}

// start opens an epoch for the first request. Triggered requests in a row share it.
func (s *State) start(waiting []Request, epoch int64, rules Rules, now time.Time) []Record {
	start := Start{Epoch: epoch, At: now.UTC(), Output: rules.OutputEnds, OutputIDs: rules.OutputIDs}
	var answered []Record
	for i, r := range waiting {
		if i > 0 && (r.Target != nil || start.Target != nil) {
			break
		}
		start.Target, start.Drain = r.Target, start.Drain || r.Drain
		if r.ID != "" {
			start.Requests, answered = append(start.Requests, r.ID), append(answered, Tombstone(s.Group, r))
		}
	}
	return append([]Record{Encode(s.Group, start)}, answered...)
}

// verdict ends the open epoch, and removes the records that the verdict outdates.
func (s *State) verdict(rules Rules, now time.Time) []Record {
	open := s.Open
	cut := barrier.Cut{Group: s.Group, Epoch: open.Epoch, TriggeredAt: open.At, CompletedAt: now, Offsets: barrier.Offsets{}}
	for _, topic := range slices.Sorted(maps.Keys(rules.Inputs)) {
		for partition := range rules.Inputs[topic] {
			if offset, ok := open.Reports[partition].Offsets[topic]; ok {
				cut.Offsets.Set(topic, partition, offset)
			} else {
				cut.Missing = append(cut.Missing, barrier.Partition{Topic: topic, Partition: partition})
			}
		}
	}
	cut.Complete = len(cut.Missing) == 0 && open.IsTaken(rules.Partitions) && !rules.Unloadable && !open.splitsKey()
	key, value := cut.Encode()
	records := open.versionRecords(s.Group)
	if cut.Complete && open.Output != nil {
		records = append(records, Encode(s.Group, Extent{Epoch: open.Epoch, From: open.Output, To: rules.OutputEnds, IDs: open.OutputIDs}))
	}
	records = append(records, Record{key, value}, Tombstone(s.Group, open.Start))
	for _, partition := range slices.Sorted(maps.Keys(open.Reports)) {
		records = append(records, Tombstone(s.Group, open.Reports[partition]))
	}
	if len(s.Verdicts) == historyLimit && s.Verdicts[0].Epoch != s.Latest {
		oldest, _ := s.Verdicts[0].Encode()
		records = append(records, Record{Key: oldest}, Tombstone(s.Group, Extent{Epoch: s.Verdicts[0].Epoch}))
		if len(s.Verdicts[0].Versions) > 0 {
			records = append(records, Tombstone(s.Group, Versions{Epoch: s.Verdicts[0].Epoch}))
		}
	}
	return records
}

// taken counts the partitions that have saved the epoch.
func (e *OpenEpoch) taken() (count int) {
	for _, report := range e.Reports {
		if !report.Missed {
			count++
		}
	}
	return count
}

// IsTaken reports that every partition has saved the epoch.
func (e *OpenEpoch) IsTaken(partitions int32) bool { return e.taken() >= int(partitions) }

func (e *OpenEpoch) splitsKey() bool {
	type key struct {
		node string
		hash uint64
	}
	homes := map[key]int32{}
	for partition, report := range e.Reports {
		for node, hashes := range report.Keys {
			for _, hash := range hashes {
				if home, known := homes[key{node, hash}]; known && home != partition {
					return true
				}
				homes[key{node, hash}] = partition
			}
		}
	}
	return false
}
