package eventtime

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestTheQuickLoopStampsAsTheFullOne(t *testing.T) {
	random, kind := rand.New(rand.NewPCG(1, 2)), columnar.Type{Kind: columnar.Timestamp}
	for range 300 {
		config := TrackerConfig{Topics: []string{"in"}, Settings: Settings{
			Column: []string{"", "at"}[random.IntN(2)], Lateness: []time.Duration{0, ZeroLateness, time.Minute, NeverIdle}[random.IntN(4)],
		}}
		quick, full := NewTracker(config, 0), NewTracker(config, 0)
		at := []int64{0, 1 << 60, Never + int64(time.Second), Forever - int64(time.Minute)}[random.IntN(4)]
		for range 10 {
			times, recorded := columnar.NewColumn(kind), columnar.NewColumn(kind)
			for range 20 {
				at = Plus(at, random.Int64N(int64(time.Second)))
				near := func() int64 {
					return Plus(at, random.Int64N(int64(time.Second)<<(random.IntN(40)/39*14))-int64(time.Second/2))
				}
				times.Ints, recorded.Ints = append(times.Ints, near()), append(recorded.Ints, max(0, near()))
			}
			if random.IntN(4) == 0 {
				quick.Clock("in").Floor, full.Clock("in").Floor = at, at
			}
			got, want := columnar.NewColumn(kind), columnar.NewColumn(kind)
			order := quick.Stamp("in", 0, times, recorded, false, got)
			times.Nulls = []bool{false} // which only the full loop takes
			require.Equal(t, full.Stamp("in", 0, times, recorded, false, want), order)
			require.Equal(t, want, got)
			require.Equal(t, full.Clock("in"), quick.Clock("in"))
		}
	}
}
