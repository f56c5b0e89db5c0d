package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
)

// TestMain lets the harness start the test binary as its children.
func TestMain(m *testing.M) {
	if _, isChild := os.LookupEnv(taskVariable); isChild {
		main()
		return
	}
	m.Run()
}

func TestHarnessReportsVerifiedRuns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	runErr := run(t.Context(), []string{"-only", "tumbling|hopping|repartition|allocations|overlap|backlog-memory", "-records", "3000", "-runs", "1", "-json", path}, io.Discard, io.Discard)
	if runErr != nil {
		require.ErrorIs(t, runErr, errMissed, "so small a run may miss a target, but nothing else")
	}
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	var r report
	require.NoError(t, json.Unmarshal(saved, &r))
	require.Len(t, r.Scenarios, 6, "they bring their baseline, and it brings its own")
	for _, s := range r.Scenarios[1:] {
		require.True(t, s.Verified, s.Name)
		require.Positive(t, s.InputsPerOutput, s.Name)
	}
	for _, f := range r.Figures {
		require.Positive(t, f.Value, f.Name)
	}
	var targets []string
	missed := false
	for _, v := range r.Targets {
		targets, missed = append(targets, v.Name), missed || !v.Met
	}
	require.Subset(t, targets, []string{"job-10k", "tumbling", "hopping", "repartition", "allocations"})
	require.Equal(t, rig.PeakMemory(os.Getpid()) > 0, slices.Contains(targets, "backlog-memory"))
	require.Equal(t, missed, errors.Is(runErr, errMissed))
}

func TestVerificationCatchesWrongOutput(t *testing.T) {
	ctx := t.Context()
	h, stop, err := startHarness(ctx, options{}, io.Discard)
	require.NoError(t, err)
	defer stop()
	client := h.client
	check := func(job task) error {
		_, err := verify(ctx, job)
		return err
	}
	job := task{Brokers: h.brokers, Input: input{Topic: "bids", Records: 3000, Keys: 50}, Job: "job", StateDir: t.TempDir()}
	require.NoError(t, h.createTopic(ctx, job.Input.Topic))
	require.NoError(t, produce(ctx, client, job.Input.Topic, job.Input.bids()))
	require.ErrorContains(t, check(job), "wrong totals", "no output yet")

	require.NoError(t, runJob(ctx, job))
	require.NoError(t, check(job))
	oneMore := job
	oneMore.Input.Records++
	require.ErrorContains(t, check(oneMore), "wrong totals", "a lost record")

	last, _, err := lastTotals(ctx, job)
	require.NoError(t, err)
	verifyAfter := func(row totals) error {
		value, err := json.Marshal(row)
		require.NoError(t, err)
		forged := &kgo.Record{Topic: job.outputTopic(), Key: strconv.AppendInt(nil, row.Auction, 10), Value: bytes.ToLower(value)}
		require.NoError(t, client.ProduceSync(ctx, forged).FirstErr())
		return check(job)
	}
	right := last[7]
	require.ErrorContains(t, verifyAfter(totals{7, right.Bids + 1, right.Total, right.Highest}), "wrong totals for auction 7")
	require.ErrorContains(t, verifyAfter(totals{7, right.Bids, right.Total + 1, right.Highest}), "wrong totals for auction 7")
	require.ErrorContains(t, verifyAfter(totals{7, right.Bids, right.Total, right.Highest + 1}), "wrong totals for auction 7")
	require.NoError(t, verifyAfter(right), "only the last record counts")
	require.ErrorContains(t, verifyAfter(totals{50, 1, 1, 1}), "unexpected output")
}

func TestHandoverIsMeasuredAndVerified(t *testing.T) {
	got, err := measureHandovers(t.Context(), options{runs: 1}, 1000, 500*time.Millisecond)
	require.NoError(t, err)
	for _, gap := range []time.Duration{got.join, got.leave, got.quiet.processing, got.quiet.commits, got.during.processing, got.during.commits} {
		require.Positive(t, gap)
	}
}

func TestLookupsAndExportsAreMeasuredAndVerified(t *testing.T) {
	got, err := measureLookups(t.Context(), options{runs: 1}, 1000, 20_000)
	require.NoError(t, err)
	require.Positive(t, percentile(got.atFullLoad, 99))
	require.Positive(t, percentile(got.atHalfLoad, 99))
	require.Positive(t, got.halfLoad)
	for _, run := range slices.Concat(got.quiet, got.asked, got.exports) {
		require.Positive(t, run.WallSeconds)
	}
}

func TestEpochPauseIsMeasuredAndVerified(t *testing.T) {
	got, err := measureEpochs(t.Context(), options{}, 2, 200*time.Millisecond)
	require.NoError(t, err)
	for _, d := range []time.Duration{got.pause, got.quiet, got.longest} {
		require.Positive(t, d)
	}
	require.Positive(t, got.bidsPerSecond)
}

func TestWindowCheckCatchesWrongOutput(t *testing.T) {
	in := input{Records: 2, Keys: 1}
	bids := slices.Collect(in.bids())
	first, second := bids[0].totals(), bids[1].totals()
	check := newWindowCheck(in, shape{Size: 2 * time.Millisecond, Every: time.Millisecond})
	see := func(fromMs, toMs int64, row totals) error {
		value, err := json.Marshal(windowRow{row, time.UnixMilli(startMs + fromMs), time.UnixMilli(startMs + toMs)})
		require.NoError(t, err)
		return check.see(value)
	}
	require.ErrorContains(t, see(0, 2, first), "wrong totals", "a lost bid")
	require.ErrorContains(t, see(0, 1, first), "unexpected output", "a wrong size")
	require.ErrorContains(t, see(2, 4, second), "unexpected output", "after the input")
	require.NoError(t, see(-1, 1, first))
	require.NoError(t, see(0, 2, totals{0, 2, first.Total + second.Total, max(first.Highest, second.Highest)}))
	require.ErrorContains(t, see(-1, 1, first), "twice")
	require.ErrorContains(t, check.complete(), "no output")
	require.NoError(t, see(1, 3, second))
	require.NoError(t, check.complete())
}

func TestBlowupsAreMeasuredAndVerified(t *testing.T) {
	for name := range blowups {
		run, err := measureBlowup(t.Context(), options{}, name, 30)
		require.NoError(t, err, name)
		require.Positive(t, run.WallSeconds, name)
	}
}

func TestQueriesAreMeasuredAgainstPipelinesWithTheSameOutput(t *testing.T) {
	for name := range equivalents {
		var r report
		require.NoError(t, sqlProbe(name).measure(t.Context(), options{records: 25_000, runs: 1}, &r), name)
		require.Positive(t, r.Targets[0].Value, name)
	}
}

func TestPairCheckCatchesWrongOutput(t *testing.T) {
	see, complete := checkPairs(2)
	require.ErrorContains(t, see([]byte(`{"a":2,"b":0}`)), "unexpected output")
	require.ErrorContains(t, see([]byte(`{"a":1,"b":null}`)), "wrong output")
	for _, pair := range []string{`{"a":1,"b":1}`, `{"a":0,"b":0}`, `{"a":1,"b":0}`, `{"a":0,"b":1}`} {
		require.ErrorContains(t, complete(), "no output")
		require.NoError(t, see([]byte(pair)))
		require.ErrorContains(t, see([]byte(pair)), "twice")
	}
	require.NoError(t, complete())
}

func TestUnevenPartitionsTradePlacesHalfway(t *testing.T) {
	var halves [2][partitions]int
	for b := range (input{Records: 800, Keys: 10, Uneven: true}).bids() {
		halves[(b.timeMs-startMs)/400][b.partition]++
	}
	require.Equal(t, [2][partitions]int{{190, 190, 10, 10}, {10, 10, 190, 190}}, halves)
}

func TestLongestGapCountsThoseThatCrossAnEdge(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	times := []time.Time{at(0), at(50), at(60), at(61), at(64), at(65)}
	require.Equal(t, 3*time.Second, longestGap(times, at(60), at(65)))
	require.Equal(t, 10*time.Second, longestGap(times, at(55), at(65)))
	require.Equal(t, 15*time.Second, longestGap(times, at(60), at(80)), "a partition that never goes on")
}

func TestALoadReadsNoMoreAfterManyCommits(t *testing.T) {
	young, old, err := loadsAfterCommits(t.Context(), 10_000, 1)
	require.NoError(t, err)
	t.Logf("after 10 commits: %+v; after 10,000: %+v", young, old)
	require.LessOrEqual(t, old.bytes, 2*young.bytes)
	require.LessOrEqual(t, old.segments, 2*young.segments)
}

func TestBidsAreJSONOfOneSize(t *testing.T) {
	for b := range (input{Records: 1000, Keys: 10_000_000}).bids() {
		value, fields := b.appendJSON(nil), map[string]any{}
		require.Len(t, value, bidBytes)
		require.NoError(t, json.Unmarshal(value, &fields))
		require.Len(t, fields, 6)
	}
}
