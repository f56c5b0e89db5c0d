package control

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/cutwire"
)

func TestTriggeredCut(t *testing.T) {
	s := newScript(t)
	s.decides()
	require.False(t, s.HasWork())
	s.write(Request{ID: "a"})
	s.decides("start 1")
	require.Equal(t, Take, s.Duty(s.at(10)))
	require.Equal(t, None, s.Duty(Place{Epoch: 1}), "an epoch is never taken twice")
	require.Nil(t, s.NextStop(s.at(10)))
	s.reports(0, 10)
	require.Equal(t, None, s.Duty(s.at(10)))
	s.decides()
	s.reports(1, 20)
	s.decides("complete 1")
	s.answered("a", 1)
	require.Equal(t, cutAt(10, 20), s.Verdicts[0].Offsets)
}

func TestDeclaredCutAndMiss(t *testing.T) {
	s := newScript(t)
	s.write(Request{ID: "a", Target: cutAt(10, 20)})
	require.Equal(t, cutAt(10, 20), s.NextStop(s.at(5)), "a cut counts before it has a number")
	s.decides("start 1")
	require.Equal(t, []Duty{Align, Take, Miss}, []Duty{s.Duty(s.at(9)), s.Duty(s.at(10)), s.Duty(s.at(11))})
	require.Equal(t, cutAt(10, 20), s.NextStop(s.at(10)))
	require.Nil(t, s.NextStop(s.at(11)))
	s.reports(0, 10)
	s.write(Report{Epoch: 1, Partition: 1, Missed: true})
	s.decides("partial 1")
	require.Equal(t, []barrier.Partition{{Topic: "in", Partition: 1}}, s.Verdicts[0].Missing)
	require.Equal(t, NoEpoch, s.Latest)
	s.takes(2)
}

func TestPeriodicEpochsAndTimeouts(t *testing.T) {
	s := newScript(t)
	s.rules.Interval = time.Hour
	s.decides()
	s.wait(time.Hour)
	s.decides("start 1")
	s.reports(0, 10)
	s.wait(10 * time.Minute)
	s.rules.Since = s.now // a new leader gives the epoch its full time
	s.decides()
	s.wait(time.Minute)
	s.decides("partial 1")
	s.wait(49 * time.Minute)
	s.decides("start 2")
	s.write(Report{Epoch: 1, Partition: 1}) // too late, and no part of epoch 2
	s.reports(0, 10)
	s.decides()
}

func TestOnlyTriggeredRequestsInARowShareAnEpoch(t *testing.T) {
	s := newScript(t)
	s.write(Request{ID: "a"}, Request{ID: "b"}, Request{ID: "c", Target: cutAt(10, 20)}, Request{ID: "d"})
	s.decides("start 1")
	s.allReport()
	s.decides("complete 1", "start 2")
	s.allReport()
	s.decides("complete 2", "start 3")
	for request, epoch := range map[string]int64{"a": 1, "b": 1, "c": 2, "d": 3} {
		s.answered(request, epoch)
	}
}

func TestWithdrawal(t *testing.T) {
	s := newScript(t)
	request := Request{ID: "a", Target: cutAt(10, 20)}
	s.write(request)
	decision := s.Decide(s.rules, s.now)
	s.append(Tombstone("job", request))
	s.decides()
	s.answered("a", NoEpoch)
	require.Nil(t, s.NextStop(s.at(5)))
	s.append(decision...) // the leader had not seen the withdrawal
	s.answered("a", 1)
}

func TestRepeatedAndNamelessRequests(t *testing.T) {
	s := newScript(t)
	s.takes(1)
	s.write(Request{}, restore("r", 1), restore("r", 1))
	s.decides("timeline 1 from 1")
	s.answered("r", 1)
}

func TestRestoreMakesTheOpenEpochPartial(t *testing.T) {
	s := newScript(t)
	s.takes(1)
	s.write(Request{ID: "a"})
	s.decides("start 2")
	s.reports(0, 10)
	s.write(Request{ID: "b"}, restore("r", 1))
	require.False(t, s.Settled())
	s.decides("partial 2", "timeline 1 from 1", "start 3")
	require.Equal(t, None, s.Duty(Place{Timeline: 0}), "the restore comes first")
	s.write(Applied{Timeline: 1, Partition: 0}, Applied{Timeline: 0, Partition: 1})
	require.Equal(t, []bool{false, true, false}, []bool{s.AwaitsRestore(0), s.AwaitsRestore(1), s.Settled()})
	s.write(Applied{Timeline: 1, Partition: 1})
	require.True(t, s.Settled())
	require.Equal(t, []string{"lease r"}, s.Leases)
}

func TestLatestFollowsTheTimelinesAncestry(t *testing.T) {
	s := newScript(t)
	s.takes(1)
	s.takes(2)
	s.write(restore("back", 1))
	s.decides("timeline 1 from 1")
	newest, _ := s.NewestComplete()
	require.Equal(t, []int64{1, 2}, []int64{s.Latest, newest.Epoch})
	s.takes(3)
	require.Equal(t, []int64{3, 1}, []int64{s.Latest, s.Verdicts[2].Timeline})
	s.write(restore("across", 2))
	s.decides("timeline 2 from 2")
	require.EqualValues(t, 2, s.Latest)
}

func TestFollowingABroker(t *testing.T) {
	s := newScript(t)
	early, late := barrier.Cut{Epoch: 0, Offsets: cutAt(10, 20)}, barrier.Cut{Epoch: 7, Offsets: cutAt(30, 40)}
	for _, cut := range []barrier.Cut{late, early, early} {
		s.Follow(cut)
	}
	require.Equal(t, early.Offsets, s.NextStop(s.at(0)))
	s.decides("start 0")
	s.reports(0, 10)
	require.Equal(t, late.Offsets, s.NextStop(s.at(10)))
	s.reports(1, 20)
	s.decides("complete 0", "start 7")
	s.reports(0, 30)
	s.reports(1, 40)
	s.decides("complete 7")
	s.Follow(early)
	s.decides()
	require.Equal(t, late.Offsets, s.NextStop(s.at(30)), "nothing past the newest cut is read")
}

func TestHistoryIsBoundedAndNumbersAreNeverReused(t *testing.T) {
	s := newScript(t)
	for epoch := range int64(historyLimit + 5) {
		s.takes(epoch + 1)
	}
	s.State = s.compacted()
	require.Equal(t, historyLimit, s.Decisions, "only the remembered verdicts are left in the topic")
	s.takes(historyLimit + 6)
}

func TestFirstIdentityWinsAndUnknownKindsAreSkipped(t *testing.T) {
	s := newScript(t)
	s.write(Identity{ID: "first"}, Identity{ID: "second"})
	for _, kind := range []int16{0, 1, 99, 999} {
		s.append(Record{cutwire.Key{Kind: kind}.Append(nil), []byte("anything")})
	}
	require.Equal(t, "first", s.Identity.ID)
	s.decides()
	key := Encode("job", Start{}).Key
	require.ErrorContains(t, s.Apply(Record{key, []byte("\x00\x01{}")}), "upgrade")
	require.Error(t, s.Apply(Record{key, []byte("\x00\x00{")}))
	require.Error(t, s.Apply(Record{Value: []byte("no key")}))
}

func TestClonesAreIndependent(t *testing.T) {
	s := newScript(t)
	for epoch := range int64(3) {
		s.takes(epoch + 1)
	}
	s.write(Request{ID: "a"})
	s.decides("start 4")
	clone := s.Clone()
	s.allReport()
	s.decides("complete 4")
	require.Empty(t, clone.Open.Reports)
	require.NoError(t, clone.Apply(clone.Decide(s.rules, s.now.Add(time.Hour))[0]))
	require.Equal(t, []bool{true, false}, []bool{s.Verdicts[3].Complete, clone.Verdicts[3].Complete})
}
