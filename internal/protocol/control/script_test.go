package control

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
)

// script plays a job with two partitions of the topic "in".
type script struct {
	*State
	t     *testing.T
	log   []Record
	rules Rules
	now   time.Time
}

// newScript also checks, at the script's end, that compaction changes nothing.
func newScript(t *testing.T) *script {
	now := time.Unix(1e9, 0).UTC()
	s := &script{State: New("job"), t: t, now: now, rules: Rules{Inputs: map[string]int32{"in": 2}, Partitions: 2, Timeout: time.Minute, Since: now}}
	t.Cleanup(func() { require.Equal(t, lasting(s.State), lasting(s.compacted())) })
	return s
}

// lasting leaves out what serves only a reader that was there at the time.
func lasting(l *State) *State {
	l = l.Clone()
	l.Decisions, l.answers, l.followed, l.newest = min(l.Decisions, 1), nil, nil, Request{}
	l.requests = append([]Request{}, l.requests...)
	return l
}

func (s *script) compacted() *State {
	last, l := map[string]int{}, New("job")
	for i, r := range s.log {
		last[string(r.Key)] = i
	}
	for i, r := range s.log {
		if last[string(r.Key)] == i && r.Value != nil {
			require.NoError(s.t, l.Apply(r))
		}
	}
	return l
}

func (s *script) append(records ...Record) {
	for _, r := range records {
		require.NoError(s.t, s.Apply(r))
	}
	s.log = append(s.log, records...)
}

func (s *script) write(entries ...Entry) {
	for _, e := range entries {
		s.append(Encode("job", e))
	}
}

func (s *script) wait(d time.Duration) { s.now = s.now.Add(d) }

// decides lets the leader make each decision in turn, and then none.
func (s *script) decides(want ...string) {
	s.t.Helper()
	var got []string
	for records := s.Decide(s.rules, s.now); len(records) > 0 && len(got) < 10; records = s.Decide(s.rules, s.now) {
		before := s.Clone()
		s.append(records...)
		require.Equal(s.t, before.Decisions+1, s.Decisions)
		switch {
		case s.Open != nil:
			got = append(got, fmt.Sprint("start ", s.Open.Epoch))
		case before.Open == nil:
			got = append(got, fmt.Sprint("timeline ", s.Timeline.Number, " from ", s.Timeline.Epoch))
		default:
			v, _ := s.Verdict(before.Open.Epoch)
			got = append(got, fmt.Sprint(map[bool]string{true: "complete ", false: "partial "}[v.Complete], v.Epoch))
		}
	}
	require.Equal(s.t, want, got)
}

func (s *script) reports(partition int32, offset int64) {
	s.write(Report{Epoch: s.Open.Epoch, Partition: partition, Offsets: map[string]int64{"in": offset}})
}

func (s *script) allReport() { s.reports(0, 10); s.reports(1, 20) }

func (s *script) takes(epoch int64) {
	s.t.Helper()
	s.write(Request{ID: fmt.Sprint("cut ", epoch)})
	s.decides(fmt.Sprint("start ", epoch))
	s.allReport()
	s.decides(fmt.Sprint("complete ", epoch))
}

func (s *script) answered(request string, want int64) {
	s.t.Helper()
	number, ok := s.Answer(request)
	require.True(s.t, ok)
	require.Equal(s.t, want, number)
}

// at is partition 0 at an offset, on the current timeline.
func (s *script) at(offset int64) Place {
	return Place{Offsets: map[string]int64{"in": offset}, Timeline: s.Timeline.Number, Epoch: NoEpoch}
}

func cutAt(offsets ...int64) barrier.Offsets {
	cut := barrier.Offsets{}
	for partition, offset := range offsets {
		cut.Set("in", int32(partition), offset)
	}
	return cut
}

func restore(id string, epoch int64) Request {
	return Request{ID: id, Restore: &Restore{Epoch: epoch, Lease: "lease " + id}}
}
