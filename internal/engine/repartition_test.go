package engine_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

const (
	looseSource = "\n  in: {source: {topic: in, columns: {k: string, g: string, n: int64, text: string}}}"
	sumByKey    = looseSource + "\n  sums: {from: in, aggregate: {by: k, values: {total: sum(n)}}}"
	movedRows   = looseSource + "\n  moved: {from: in, repartition: {by: k}}\n  out: {from: moved, sink: {topic: out}}"
	movedTopic  = "job-moved-repartition"
)

// noise is text that does not compress, in units of 64 bytes.
func noise(seed, units int) string {
	var text strings.Builder
	for i := range units {
		fmt.Fprintf(&text, "%x", sha256.Sum256(fmt.Append(nil, seed, i)))
	}
	return text.String()
}

func TestRowsAreSplitToFitTheRepartitionTopic(t *testing.T) {
	j := startTimed(t, planOf(t, "dead_letter", movedRows))
	j.env.Limits[movedTopic] = record.Limits{MaxBytes: 3000}
	delete(j.env.Limits, "out")
	j.crash()
	for i := range 100 {
		j.send("in", fmt.Sprintf(`{"n":%d,"text":%q}`, i, noise(i, 3+i%50/49*200)))
	}
	c := j.settle()
	for _, r := range c.records(movedTopic) {
		require.Less(t, len(r.Value), 3000)
	}
	require.Len(t, c.lines("out"), 100)
	for i, line := range c.lines("out") {
		require.Contains(t, line, fmt.Sprintf(`"n":%d,`, i))
	}
	require.Contains(t, c.lines("out")[49], noise(49, 203))
	require.Empty(t, c.records(deadLetters))
}

func TestAHotKeyCostsOneRowOfOnlyTheNeededColumns(t *testing.T) {
	crossing := func(rows int) committed {
		j := startTimed(t, planOf(t, "fail", sumByKey))
		for i := range rows {
			j.send("in", fmt.Sprintf(`{"k":"hot","n":%d,"text":%q}`, 5000/rows, noise(i, 1)))
		}
		return j.commit()
	}
	one := crossing(1)
	require.Len(t, one.Output, 1)
	require.Equal(t, one.Output, crossing(5000).Output)
	require.Equal(t, "(k: string, total: int64) by (k: string)", one.Clock.Stages["job-sums-repartition"].Layout)
}

func TestOnlyABatchsBestRowsTravelToATop(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", looseSource+`
  best: {from: in, top: {n: 2, of: n}}
  out: {from: best, sink: {topic: out}}`))
	var values []string
	for i := range 500 {
		values = append(values, fmt.Sprintf(`{"n":%d,"text":%q}`, i%250, noise(i, 1)))
	}
	j.send("in", values...)
	crossing := j.commit().records("job-best-repartition")
	require.Len(t, crossing, 1)
	rows, err := exchange.DescribeMessage(crossing[0].Value)
	require.NoError(t, err)
	require.Equal(t, 2, strings.Count(string(rows), `"n":`))
	require.Equal(t, 2, strings.Count(string(rows), `"n":249,`))
}

func TestAJoinDoesNotAskOneInputForTheOthersColumns(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", looseSource+`
  other: {source: {topic: other, columns: {k: string, n: int64}}}
  narrow: {from: other, select: [k]}
  pairs: {from: [in, narrow], join: {by: k, within: 1s}}
  out: {from: pairs, sink: {topic: out}}`))
	j.send("in", `{"k":"x","n":1}`).send("other", `{"k":"x","n":"never read"}`)
	require.Len(t, j.settle().lines("out"), 1)
}

func TestAKeysHomeDoesNotDependOnTheOrderOfItsColumns(t *testing.T) {
	homes := func(by string) (partitions []int32) {
		j := startTimed(t, planOf(t, "fail", strings.Replace(movedRows, "by: k", "by: "+by, 1)))
		j.env.Counts = map[string]int32{movedTopic: 16}
		j.crash()
		for i := range 8 {
			partitions = append(partitions, j.send("in", fmt.Sprintf(`{"k":"k%d","g":"x"}`, i)).commit().Output[0].Partition)
		}
		return partitions
	}
	require.Equal(t, homes("[g, k]"), homes("[k, g]"))
}

func TestOverflowBehindACombinerCostsOnlyItsRow(t *testing.T) {
	j := startTimed(t, planOf(t, "dead_letter", sumByKey))
	row := func(key string, n int64) string { return fmt.Sprintf(`{"k":%q,"n":%d}`, key, n) }
	j.send("in", row("y", 1), row("y", 2))
	j.send("in", row("x", math.MaxInt64-10), row("x", 7), row("x", 7), row("y", 4), row("x", 3))
	c := j.settle()
	require.Equal(t, []string{fmt.Sprintf(`{"k":"x","total":%d}`, int64(math.MaxInt64)), `{"k":"y","total":7}`}, j.dump("sums"))
	require.Equal(t, []string{`- {"k":"x","total":7}`}, c.lines(deadLetters))
}

func TestAnUndrainedRepartitionCannotBeRemovedOrChanged(t *testing.T) {
	same, removed := planOf(t, "fail", sumByKey), planOf(t, "fail", looseSource)
	changed := planOf(t, "fail", strings.Replace(sumByKey, "sum(n)", "sum(n), rows: count()", 1))
	j := startTimed(t, same)
	require.NoError(t, removed.CheckStages(j.commit().Clock, exchange.NoEpoch), "nothing was ever sent")

	j.send("in", `{"k":"x","n":1}`)
	j.settle()
	require.NoError(t, same.CheckStages(j.clock, exchange.NoEpoch))
	require.NoError(t, planOf(t, "fail", looseSource, "drop_state: [sums]").CheckStages(j.clock, exchange.NoEpoch))
	for _, plan := range []*plan.Plan{removed, changed} {
		require.ErrorContains(t, plan.CheckStages(j.clock, 3), `topic "job-sums-repartition" may hold rows that node "sums" has not read`)
	}

	j.settleFor(exec.Sealing{Epoch: 4})
	j.crash()
	require.Error(t, removed.CheckStages(j.Clock(), 3), "the epoch that follows the rows is not complete")
	require.NoError(t, removed.CheckStages(j.Clock(), 4))
	require.NoError(t, changed.CheckStages(j.Clock(), 4))
}

var recordFormat = frame.Format{Name: "repartition record", Magic: [4]byte{'V', 'R', 'V', 'R'}, Version: 1}

// headerBytes are a record's timeline, sender and kind.
const headerBytes = 13

func framed(t testing.TB, body []byte) []record.In {
	value, err := recordFormat.Append(nil, func(dst []byte) ([]byte, error) { return append(dst, body...), nil })
	require.NoError(t, err)
	return []record.In{{Value: value, Offset: 7}}
}

func TestAFaultyRepartitionRecordStopsTheJob(t *testing.T) {
	header := func(kind byte) []byte { return append(make([]byte, headerBytes-1), kind) }
	for want, records := range map[string][]record.In{
		"cut short":      {{Value: []byte("text"), Offset: 7}},
		"unknown kind 9": framed(t, header(9)),
		"claim to hold":  framed(t, append(header(1), 0xff, 0xff, 0xff, 0xff, 0x07)),
		"needs the columns": framed(t, func() []byte {
			sent := startTimed(t, planOf(t, "fail", sumByKey)).send("in", `{}`).commit()
			body, _, err := recordFormat.Next(sent.Output[0].Value)
			require.NoError(t, err)
			return body
		}()),
	} {
		taken, err := startTimed(t, planOf(t, "skip", movedRows)).Receive(t.Context(), movedTopic, records, exchange.NoEpoch)
		require.Zero(t, taken)
		require.ErrorContains(t, err, "offset 7")
		require.ErrorContains(t, err, want)
	}
}

// FuzzRepartitionRecord changes records under their checksum and compression, which would otherwise stop nearly all.
func FuzzRepartitionRecord(f *testing.F) {
	built, err := topology.ParsePipeline("job.yaml", []byte("name: job\non_error: dead_letter\nnodes:"+looseSource+`
  sums: {from: in, aggregate: {by: k, window: {size: 2s, every: 1s}, values: {a: avg(n), b: last(g), c: count_distinct(text)}}}
  out: {from: sums, sink: {topic: out}}`))
	require.NoError(f, err)
	plan := dataflow.PlanOf(built)
	sender, err := exec.Open(plan, exec.Environment{})
	require.NoError(f, err)
	require.NoError(f, sender.Process(f.Context(), 0, values(`{"k":"x","g":"y","n":1,"text":"z"}`, `{}`)))
	sent, err := sender.Seal(f.Context(), exec.Sealing{Epoch: 1})
	require.NoError(f, err)
	for r := range sent.Output.All() {
		body, _, err := recordFormat.Next(r.Value)
		require.NoError(f, err)
		f.Add(body, []byte{})
		if rows, err := s2.Decode(nil, body[headerBytes:]); err == nil {
			f.Add(body[:headerBytes], rows)
		}
	}
	f.Fuzz(func(t *testing.T, head, rows []byte) {
		receiver, err := exec.Open(plan, exec.Environment{})
		require.NoError(t, err)
		records := framed(t, slices.Concat(head, s2.EncodeSnappy(nil, rows)))
		if _, err := receiver.Receive(t.Context(), plan.Repartitions[0], records, exchange.NoEpoch); err != nil {
			require.NotContains(t, err.Error(), "panic:")
		}
	})
}
