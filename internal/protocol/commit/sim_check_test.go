package commit

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
)

// The checker knows the input, and reads the store without waits or faults.

func itoa(n int) string { return strconv.Itoa(n) }

func (s *simulation) failf(format string, args ...any) {
	if s.failure == nil {
		s.failure = fmt.Errorf(format, args...)
	}
}

func (s *simulation) ok(err error) bool {
	if err != nil {
		s.failf("%w", err)
	}
	return err == nil
}

type row struct{ ID, N int64 }

// direct counts a partition's input below the offsets.
func (s *simulation) direct(partition int32, offsets map[string]int64) map[int64]int64 {
	counts := map[int64]int64{}
	for topic, end := range offsets {
		for _, r := range s.kafka.logs[topic][partition][:end] {
			var parsed row
			s.ok(json.Unmarshal(r.Value, &parsed))
			counts[parsed.ID]++
		}
	}
	return counts
}

func (s *simulation) isStaged() bool { return len(s.plan.Repartitions) > 0 }

func (s *simulation) checkState(what string, want map[int64]int64, flows ...*exec.Partition) {
	got := map[int64]int64{}
	for _, flow := range flows {
		s.ok(flow.Dump("count", func(b *columnar.Batch) error {
			for i := range b.Rows {
				if _, twice := got[b.Columns[0].Ints[i]]; twice {
					s.failf("%s has key %d in two partitions", what, b.Columns[0].Ints[i])
				}
				got[b.Columns[0].Ints[i]] = b.Columns[1].Ints[i]
			}
			return nil
		}))
	}
	if !maps.Equal(got, want) {
		s.failf("%s holds %v, and its input gives %v", what, got, want)
	}
}

func offsetsIn(cut barrier.Offsets, partition int32) map[string]int64 {
	offsets := map[string]int64{}
	for topic, byPartition := range cut {
		offsets[topic] = byPartition[partition]
	}
	return offsets
}

func (s *simulation) checkEpoch(epoch int64) {
	verdict, _ := s.truth.Verdict(epoch)
	if !verdict.Complete {
		s.failf("epoch %d is offered and is not complete", epoch)
		return
	}
	var flows []*exec.Partition
	for partition := range s.partitions {
		if flow, _, err := s.checker.LoadEpoch(s.world.ctx, partition, epoch); s.ok(err) {
			flows = append(flows, flow)
		}
	}
	s.checkState(fmt.Sprint("epoch ", epoch), s.below(verdict.Offsets), flows...)
}

func (s *simulation) below(cut barrier.Offsets) map[int64]int64 {
	counts := map[int64]int64{}
	for partition := range s.partitions {
		maps.Copy(counts, s.direct(partition, offsetsIn(cut, partition)))
	}
	return counts
}

// checkCommit runs at the instant that a transaction commits.
func (s *simulation) checkCommit(member *session, t protocol.Transaction) {
	s.notef("%s commits %v and %d control records", member.name, t.Offsets, len(t.Control))
	s.stats.commits++
	for partition := range s.partitions {
		if head, ok := t.Offsets[s.plan.Inputs[0]][partition]; ok {
			s.checkPartition(partition, head.Metadata[len(protocol.MetadataPrefix):], t)
		}
	}
	for _, output := range t.Output {
		for r := range output.Records.All() {
			var parsed row
			if r.Topic == "totals" && s.ok(json.Unmarshal(r.Value, &parsed)) {
				s.lastTotals[parsed.ID] = parsed.N
			}
		}
	}
	before := s.truth.Clone()
	for _, r := range t.Control {
		if r.Value != nil && s.written[string(r.Key)] {
			s.failf("control record %q is written twice", r.Value)
		}
		s.written[string(r.Key)] = true
		s.ok(s.truth.Apply(r))
	}
	if s.truth.Timeline.Number > before.Timeline.Number {
		s.restoredTo[s.truth.Timeline.Number] = s.truth.Timeline.Epoch
		s.stats.restores++
	}
	for _, verdict := range s.truth.Verdicts[len(before.Verdicts):] {
		if s.notef("epoch %d: complete %v at %v", verdict.Epoch, verdict.Complete, verdict.Offsets); verdict.Complete {
			s.checkEpoch(verdict.Epoch)
			s.stats.complete++
		} else {
			s.stats.partial++
		}
	}
}

// checkPartition checks that a commit follows on from the last, with exactly the output in between.
func (s *simulation) checkPartition(partition int32, head string, t protocol.Transaction) {
	named := map[string]protocol.Offset{}
	for topic, offsets := range t.Offsets {
		if offset, ok := offsets[partition]; ok {
			named[topic] = offset
		}
	}
	stored, err := s.checker.Store.Last(s.world.ctx, s.checker.NewHeader(partition), named)
	if !s.ok(err) {
		return
	}
	header := stored.Header
	last, want := s.committed[partition], s.direct(partition, header.SourceOffsets())
	// Rows in flight between stages leave only epochs to compare.
	if s.committed[partition] = header; s.isStaged() {
		return
	}
	if flow, err := s.checker.openFlow(s.world.ctx, partition, stored, loadOptions{}); s.ok(err) {
		s.checkState("commit "+head, want, flow)
	}
	from := last.Offsets
	if header.Timeline < last.Timeline {
		s.failf("partition %d goes back from timeline %d to %d", partition, last.Timeline, header.Timeline)
	} else if header.Timeline > last.Timeline {
		verdict, _ := s.truth.Verdict(s.restoredTo[header.Timeline])
		from = offsetsIn(verdict.Offsets, partition)
	}
	had, copies, totals := s.direct(partition, from), map[int64]int64{}, map[int64]int64{}
	for _, output := range t.Output {
		for r := range output.Records.All() {
			var parsed row
			if s.ok(json.Unmarshal(r.Value, &parsed)); parsed.ID%int64(s.partitions) != int64(partition) {
				continue
			}
			if r.Topic == "copies" {
				copies[parsed.ID]++
			} else {
				totals[parsed.ID] = parsed.N
			}
		}
	}
	for key := range int64(3 * s.partitions) {
		if added := want[key] - had[key]; copies[key] != added || added > 0 && totals[key] != want[key] || added == 0 && totals[key] != 0 {
			s.failf("commit %s takes key %d from %d to %d, with %d copies and the total %d", head, key, had[key], want[key], copies[key], totals[key])
		}
	}
}

// caughtUp reports that the job has done all that was asked of it.
func (s *simulation) caughtUp() bool {
	for partition := range s.partitions {
		header := s.committed[partition]
		for topic, logs := range s.kafka.logs {
			if header.Offsets[topic] != int64(len(logs[partition])) || header.Timeline != s.truth.Timeline.Number {
				return false
			}
		}
	}
	return s.commands == 0 && s.truth.Settled() && s.truth.Open == nil
}

// checkStore checks what is left at the end.
func (s *simulation) checkStore() {
	if last, _ := s.truth.NewestComplete(); !maps.Equal(s.lastTotals, s.below(last.Offsets)) {
		s.failf("the output ends at %v, and the input gives %v", s.lastTotals, s.below(last.Offsets))
	}
	engine := s.checker.Store.Engine()
	epochs, err := engine.CompleteEpochs(s.world.ctx)
	s.ok(err)
	for _, epoch := range epochs {
		// An epoch that a reclaimer died on is no longer offered to anyone.
		if lease, err := engine.Retain(s.world.ctx, epoch); err == nil {
			s.checkEpoch(epoch)
			s.ok(lease.Close())
		} else if epoch == s.truth.Latest {
			s.failf("the latest epoch cannot be leased: %v", err)
		}
	}
	leases, err := engine.Leases(s.world.ctx)
	s.ok(err)
	for _, lease := range leases {
		if slices.Contains(s.truth.Leases, lease.ID) {
			s.failf("the lease %s of a finished restore is still held", lease.ID)
		}
	}
	for partition := range s.partitions {
		live, err := s.checker.Store.Snapshot(s.world.ctx, partition, -1)
		if s.ok(err) && live != nil && !s.isStaged() {
			if flow, err := s.checker.openFlow(s.world.ctx, partition, live, loadOptions{}); s.ok(err) {
				s.checkState("LiveEpoch", s.direct(partition, live.Header.Offsets), flow)
			}
		}
	}
}
