package scope

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/state/keyed"
)

type timerName struct {
	key  int64
	name string
}

type modelTimer struct {
	timerName
	at    int64
	clock Clock
}

// timerModel is a node's timers, and a plain map of them.
type timerModel struct {
	*node
	random *rand.Rand
	set    map[timerName]modelTimer
}

// change makes a call that sets and deletes timers after a time, and perhaps fails.
func (m *timerModel) change(key, after int64) {
	m.Key = keyed.AppendInt(nil, key)
	changed := maps.Clone(m.set)
	for range m.random.IntN(4) {
		name := timerName{key, string(rune('a' + m.random.IntN(3)))}
		if m.random.IntN(4) == 0 {
			m.DeleteTimer(name.name)
			delete(changed, name)
			continue
		}
		timer := modelTimer{name, after + 1 + m.random.Int64N(6), Clock(m.random.IntN(2))}
		m.SetTimer(name.name, timer.at, timer.clock)
		changed[name] = timer
	}
	if m.random.IntN(5) == 0 {
		m.Failed()
		return
	}
	require.NoError(m.t, m.Called())
	m.set = changed
}

// pending are those of a clock, in the order in which they must fire.
func (m *timerModel) pending(clock Clock) []modelTimer {
	timers := slices.DeleteFunc(slices.Collect(maps.Values(m.set)), func(t modelTimer) bool { return t.clock != clock })
	slices.SortFunc(timers, func(a, b modelTimer) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.key, b.key), cmp.Compare(a.name, b.name))
	})
	return timers
}

// take fires the next timer, whose call changes others, and reports whether one was due.
func (m *timerModel) take(clock Clock, upTo int64) bool {
	m.End()
	pending := m.pending(clock)
	isDue := len(pending) > 0 && pending[0].at <= upTo
	if isDue {
		require.LessOrEqual(m.t, m.Timers.Next(clock), pending[0].at)
		listed := false
		for key := range m.Timers.DueKeys(clock, upTo) {
			listed = listed || slices.Equal(key, keyed.AppendInt(nil, pending[0].key))
		}
		require.True(m.t, listed)
	}
	got, ok := m.Timers.Take(clock, upTo)
	require.Equal(m.t, isDue, ok)
	if !ok {
		return false
	}
	want := pending[0]
	require.Equal(m.t, Timer{keyed.AppendInt(nil, want.key), want.name, want.at, clock, want.at}, got)
	delete(m.set, want.timerName)
	m.change(want.key, want.at)
	return true
}

func TestTimersFireOnceAndInOrderWhateverCommitsAndLoads(t *testing.T) {
	for seed := range uint64(30) {
		m, fired := &timerModel{newNode(t), rand.New(rand.NewPCG(seed, 0)), map[timerName]modelTimer{}}, 0
		for now := int64(-50); now < 100; now += m.random.Int64N(3) {
			for range m.random.IntN(6) {
				m.change(m.random.Int64N(8), now)
			}
			if pending := m.pending(EventClock); len(pending) > 0 {
				require.True(t, m.Timers.MayBeDue(pending[0].at), "seed %d", seed)
			}
			// A step can end between two timers of one time, and anything can follow it.
			for clock := Clock(m.random.IntN(2)); m.take(clock, now); fired++ {
				switch m.random.IntN(12) {
				case 0:
					m.commit()
				case 1:
					m.node = m.handOver()
				case 2:
					m.commit()
					m.Forget()
					m.Index((*keyed.Table).Live, 0)
				}
			}
			last := int64(NoTime)
			for _, timer := range m.pending(EventClock) {
				last = timer.at
			}
			require.Equal(t, last, m.Timers.Last(), "seed %d", seed)
		}
		require.Greater(t, fired, 100)
	}
}

func TestATimerSetInThePastKeepsTheTimeOfItsCall(t *testing.T) {
	n := newNode(t)
	n.Timers.InOrder, n.Time = true, 100
	n.call(1, func() { n.SetTimer("past", 40, EventClock) })
	n.End()
	require.True(t, n.Timers.HasOverdue())
	timer, _ := n.Timers.Take(EventClock, 100)
	require.Equal(t, Timer{keyed.AppendInt(nil, 1), "past", 40, EventClock, 100}, timer)
	require.False(t, n.Timers.HasOverdue())
	_, ok := n.Timers.Take(EventClock, math.MaxInt64)
	require.False(t, ok)
}
