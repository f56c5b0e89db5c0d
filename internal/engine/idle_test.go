package engine_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
)

const tenSeconds = "by: k, window: {tumble: 10s}"

func twoInputs(t *testing.T, eventTime string) *timedJob {
	nodes := timedSource("a", "", eventTime) + timedSource("b", "", eventTime) + "\n  both: {from: [a, b], merge: {}}"
	return startTimed(t, planOf(t, "fail", nodes+countsIn("both", tenSeconds)))
}

func TestAnInputThatIsNeverIdleHoldsTimeBackAndIsNamed(t *testing.T) {
	j := twoInputs(t, "lateness: 0s, idle_after: never").at("a", "x", 1, 25).at("b", "x", 2)
	j.wait(time.Hour)
	require.Empty(t, j.settle().lines("out"))
	want := []exec.NodeTime{{Node: "counts", Watermark: time.Unix(2, 0).UTC(), Topic: "b", Outrun: true}}
	require.Equal(t, want, j.Times())
	j.crash()
	require.Equal(t, want, j.Times())
}

func TestAnIdleInputHoldsNobodyBack(t *testing.T) {
	j := twoInputs(t, "lateness: 0s, idle_after: 1m").at("b", "x", 2)
	j.wait(59 * time.Second)
	require.Empty(t, j.at("a", "x", 1, 25).settle().lines("out"))

	j.wait(3*time.Minute, "a", "b")
	require.Empty(t, j.settle().lines("out"), "an input with unread records is not idle")

	require.True(t, j.wait(0, "a"))
	require.Equal(t, []string{`- {"k":"x","n":2}`}, j.settle().lines("out"))

	woken := j.at("b", "x", 3, 4, 26).settle()
	require.EqualValues(t, 2, woken.Counts.Late)
	require.Contains(t, woken.lines(lateRows)[0], `"1970-01-01T00:00:03Z"`)
	require.Equal(t, []string{`- {"k":"x","n":2}`}, j.at("a", "x", 30).at("b", "x", 30).settle().lines("out"))
}

func TestTimeRunsOnWhenEveryInputIsIdle(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, placement string) {
		j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "lateness: 0s, idle_after: 1m")+countsIn("a", "by: k, window: {tumble: 1h}")))
		j.at("a", "x", 0, 0, 0).settle()
		j.wait(59 * time.Minute)
		require.Empty(t, j.settle().lines("out"))
		require.False(t, j.wait(time.Second), "idle time moves in steps, since each costs a commit")

		j.crash()
		require.True(t, j.wait(time.Minute))
		require.Equal(t, []string{`- {"k":"x","n":3}`}, j.settle().lines("out"))
		j.crash()
		j.wait(time.Hour)
		require.Empty(t, j.settle().lines("out"))
	})
}

func TestAFastInputWaitsOnlyForOneWithABacklog(t *testing.T) {
	j := twoInputs(t, "lateness: 0s").at("b", "x", 1)
	ahead := slices.Repeat([]record.In{{Value: []byte(`{"t":100}`)}}, 50_000)
	require.NoError(t, j.Process(t.Context(), 0, ahead))
	waits := func(withBacklog ...string) [2]bool {
		j.wait(0, withBacklog...)
		j.settle()
		return [2]bool{j.MustWait(0), j.MustWait(1)}
	}
	require.Equal(t, [2]bool{false, false}, waits("a", "b"))
	j.at("a", "x", 100)
	require.Equal(t, [2]bool{true, false}, waits("a", "b"))
	j.at("b", "x", 100)
	require.Equal(t, [2]bool{false, false}, waits("a", "b"), "the slow one has caught up")

	for range 5 {
		require.NoError(t, j.Process(t.Context(), 1, slices.Repeat([]record.In{{Value: []byte(`{"t":200}`)}}, 100_000)))
	}
	require.Equal(t, [2]bool{false, true}, waits("a", "b"))
	require.Equal(t, [2]bool{false, false}, waits("b"), "the slow one has nothing to read")
}

func TestAnInputMayLeadByWhatTheSlowestCoversInAFewCommits(t *testing.T) {
	j := twoInputs(t, "lateness: 0s")
	for _, slow := range []int{10, 20} {
		j.at("a", "x", slow).at("b", "x", slow).wait(0, "a", "b")
		j.settle()
		require.False(t, j.MustWait(0))
		j.commit()
	}
	send := func(rows int, value string) {
		require.NoError(t, j.Process(t.Context(), 0, slices.Repeat([]record.In{{Value: []byte(value)}}, rows)))
	}
	send(400_000, `{"t":50}`)
	require.False(t, j.MustWait(0), "a dense input, three commits ahead")
	send(1, `{"t":50}`)
	require.True(t, j.MustWait(0), "too many rows")
	j.at("b", "x", 50).settle()
	require.False(t, j.MustWait(0))
	send(50_001, `{"t":1000}`)
	require.True(t, j.MustWait(0), "an input that has turned sparse")
}
