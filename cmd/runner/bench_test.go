package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/tools/pipebench"
)

const windowPipeline = `name: windows
on_error: skip
nodes:
  clicks:
    source: {topic: clicks, columns: {at: timestamp, page: string}, event_time: {column: at, lateness: 0s}}
  kept:
    from: clicks
    filter: page != "admin"
  hourly:
    from: kept
    aggregate: {by: [page], window: {tumble: 1h}, values: {clicks: count()}}
  out:
    from: hourly
    sink: {topic: hourly}
`

const joinPipeline = `name: paid
nodes:
  orders:
    source: {topic: orders, columns: {at: timestamp, id: int64}, event_time: {column: at}}
  payments:
    source: {topic: payments, format: arrow, columns: {paid: timestamp, id: int64}, event_time: {column: paid}}
  matched:
    from: [orders, payments]
    join: {by: [id], within: 1h, type: left}
  out:
    from: matched
    sink: {topic: paid}
`

// benchSteps checks that a report adds up, and spells each step's counts.
func benchSteps(t *testing.T, p *process) (report pipebench.Report, steps []string) {
	t.Helper()
	report = parseLines[pipebench.Report](t, p.succeeds())[0]
	var share, ns float64
	for _, step := range report.Steps {
		share, ns = share+step.Share, ns+step.NsPerRecord
		text := strings.TrimSpace(step.Node + " " + step.Step + " " + step.Side)
		if step.Rows != nil {
			text += fmt.Sprintf(" %d>%d", step.In, step.Out)
		}
		if step.State != nil {
			require.Positive(t, step.Bytes)
			text += fmt.Sprintf(" keys=%d", step.Keys)
		}
		steps = append(steps, text)
	}
	require.InDelta(t, 1, share, 1e-9)
	require.InEpsilon(t, report.NsPerRecord, ns, 1e-9)
	return report, steps
}

func numberedRows(t *testing.T, header, row string, count int) (path string) {
	lines := []string{header}
	for i := range count {
		lines = append(lines, fmt.Sprintf(row, i))
	}
	return writeFile(t, "rows.csv", strings.Join(lines, "\n"))
}

func TestBenchFollowsRowsThroughARepartitionAndAWindow(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, click := range [][2]string{{"01:00", "a"}, {"01:10", "a"}, {"01:20", "admin"}, {"02:00", "a"}, {"01:30", "b"}, {"02:10", "b"}, {"never", "b"}} {
		lines = append(lines, fmt.Sprintf(`{"at":"2024-01-01T%s:00Z","page":%q}`, click[0], click[1]))
	}
	args := []string{"bench", writeFile(t, "pipeline.yaml", windowPipeline), "--input", "clicks=" + writeFile(t, "clicks.jsonl", strings.Join(lines, "\n"))}
	report, steps := benchSteps(t, start(t, append(args, "--json")...))
	require.Equal(t, []string{
		"clicks decode 7>6", "kept filter 6>5", "hourly gate 5>4", "hourly combine 4>3", "hourly repartition 3>3",
		"hourly aggregate 3>3 keys=3", "hourly save state", "out encode 3>3",
	}, steps)
	require.Equal(t, []int64{7, 1, 1}, []int64{report.Records, report.Bad, report.Late})
	require.Greater(t, report.Passes, 1)

	said := start(t, append(args, "--max-time", "0")...).succeeds()
	for _, line := range []string{
		`clicks: all 7 records`, `hourly +aggregate +3 +3 +[\d.]+ +\d+% +3 +\d`, `total +[\d.]+ +100%`,
		`Passes: 1, not steady`, `Bad: 1. Late: 1.`, `node "clicks" cannot use .* offset 6`, `Not included: Kafka`,
	} {
		require.Regexp(t, line, said)
	}
}

func TestBenchShowsBothSidesOfAJoin(t *testing.T) {
	t.Parallel()
	report, steps := benchSteps(t, start(t, "bench", writeFile(t, "pipeline.yaml", joinPipeline), "--json", "--max-time", "0", "--commit-every", "1",
		"--input", "orders="+numberedRows(t, "at,id", "2024-01-01T01:00:00Z,%d", 5000),
		"--input", "payments="+numberedRows(t, "paid,id", "2024-01-01T01:30:00Z,%d", 2500)))
	require.Equal(t, []string{
		"orders decode 5000>5000", "payments decode 3>2500",
		"matched gate orders 5000>5000", "matched repartition orders 5000>5000",
		"matched gate payments 2500>2500", "matched repartition payments 2500>2500",
		"matched join 7500>5000 keys=7500", "matched save state", "out encode 5000>5000",
	}, steps)
	require.EqualValues(t, 7500, report.Records)
}

func TestBenchMeasuresAPrefixInAUsersBinary(t *testing.T) {
	t.Parallel()
	own := call{binary: "ownjob"}
	args := []string{"bench", "--input", "entries=" + writeFile(t, "entries.csv", "id\n"+strings.Repeat("a\n", 5000)), "--max-time", "0", "--max-records"}
	report, steps := benchSteps(t, own.start(t, append(args, "4500", "--commit-every", "2048", "--json")...))
	require.Equal(t, []string{"entries decode 4500>4500", "counts aggregate 4500>3 keys=1", "counts save state", "out encode 3>3"}, steps)
	require.False(t, report.Inputs[0].Whole)
	require.Contains(t, own.start(t, append(args, "4999")...).succeeds(), "only the first 4,999 records")
	require.Contains(t, own.start(t, append(args, "5000")...).succeeds(), "all 5,000 records")
}

func TestBenchRefusesBadInput(t *testing.T) {
	t.Parallel()
	ledger, join := localPipeline(t), writeFile(t, "pipeline.yaml", joinPipeline)
	entries := "entries=" + writeFile(t, "entries.csv", "id,amount\na,1\n")
	start(t, "bench", ledger).fails(2, "add --input entries=FILE")
	for flag, value := range map[string]string{"--max-records": "0", "--commit-every": "0", "--max-time": "-1s"} {
		start(t, "bench", ledger, "--input", entries, flag, value).fails(2, flag)
	}
	start(t, "bench", ledger, "--input", "entries=missing.csv").fails(1, "missing.csv", "check the path")
	start(t, "bench", ledger, "--input", "entries="+writeFile(t, "empty.csv", "id,amount\n")).fails(1, "no records")
	none, bad := writeFile(t, "none.jsonl", ""), writeFile(t, "bad.jsonl", `{"id":"x"}`)
	start(t, "bench", join, "--input", "orders="+bad, "--input", "payments="+none).fails(1, `node "orders" cannot use`, "on_error")
	start(t, "bench", join, "--input", "orders="+none, "--input", "payments="+bad).fails(1, "bad.jsonl, line 1", "arrow")
}
