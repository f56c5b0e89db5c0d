package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/topology"
)

// countsByTime reads no column but for the event time.
func countsByTime(columns, eventTime string) string {
	return fmt.Sprintf(`
  in: {source: {topic: in, columns: {k: string, %s}, partitioned_by: k, event_time: {%s lateness: 0s}}}
  counts: {from: in, aggregate: {by: k, window: {tumble: 10s}, values: {n: count()}}}
  shown: {from: counts, select: [k, n]}
  out: {from: shown, sink: {topic: out}}`, columns, eventTime)
}

func TestEventTimeFromAField(t *testing.T) {
	for name, c := range map[string]struct{ columns, path, fields string }{
		"nested":             {"a: {x: int64, b: timestamp(s)}", "a.b", `"a":{"x":99,"b":%d}`},
		"deeply":             {"a: {b: {c: timestamp(s)}}", "a.b.c", `"a":{"b":{"c":%d}}`},
		"a dot in a name":    {"a.b: timestamp(s)", "a.b", `"a.b":%d`},
		"dots in both names": {"a.b: {c.d: timestamp(s)}", "a.b.c.d", `"a.b":{"c.d":%d}`},
		"the column wins":    {"a: {b: timestamp(s)}, a.b: timestamp(s)", "a.b", `"a":{"b":0},"a.b":%d`},
	} {
		t.Run(name, func(t *testing.T) {
			j := start(t, planOf(t, "dead_letter", countsByTime(c.columns, "column: "+c.path+",")))
			at := func(seconds int) string { return fmt.Sprintf(`{"k":"a",`+c.fields+`}`, seconds) }
			done := j.send("in", at(1), `{"k":"a","a":null}`, at(2), at(10)).commit()
			require.Equal(t, []string{`- {"k":"a","n":2}`}, done.lines("out"))
			require.Len(t, done.records(deadLetters), 1)
			require.Equal(t, "its event time is null", headersOf(done.records(deadLetters)[0])["varve-error"])
		})
	}
}

func TestAFieldThatCannotBeTheEventTime(t *testing.T) {
	for path, want := range map[string]string{"a.n": `"a.n" is int64`, "a.tims": `a.time`, "a": `"a" is struct`, "l.time": `no column "l.time"`} {
		nodes := countsByTime(`a: {n: int64, time: timestamp}, l: "list<struct<time: timestamp>>"`, "column: "+path+",")
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:"+nodes))
		require.ErrorContains(t, err, want)
	}
}

func TestAnEventTimeBeyondTheClockIsBadAndMovesNothing(t *testing.T) {
	at := func(t string) string { return `{"k":"a","t":"` + t + `"}` }
	near, future, past := at("1970-01-01T00:00:01Z"), at("9999-12-31T00:00:00Z"), at("0001-01-01T00:00:00Z")
	j := start(t, planOf(t, "dead_letter", countsByTime("t: timestamp", "column: t,")))
	records := values(near, future, future, past, array(future, near), near, at("1970-01-01T00:00:10Z"))
	for i := range records {
		records[i].TimestampMs = -1 // so that max_ahead is no guard
	}
	require.NoError(t, j.process("in", records...))
	done := j.commit()
	require.Equal(t, []string{`- {"k":"a","n":3}`}, done.lines("out"))
	require.Len(t, done.records(deadLetters), 4)
	require.Contains(t, headersOf(done.records(deadLetters)[0])["varve-error"], "its event time 9999-12-31T00:00:00Z is outside the range of event times")
	require.Equal(t, "row", headersOf(done.records(deadLetters)[3])["varve-payload"])
}

func TestARecordsTimestampBeyondTheClock(t *testing.T) {
	far := record.In{Value: []byte(row("1")), TimestampMs: time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()}
	require.ErrorContains(t, start(t, planOf(t, "fail", countsByTime("v: string", ""))).process("in", far), "3000-01-01T00:00:00Z is outside")

	j := start(t, planOf(t, "fail", textSource+"\n  at: {from: in, select: [__timestamp]}\n  out: {from: at, sink: {topic: out}}"))
	require.NoError(t, j.process("in", far))
	require.Equal(t, []string{`- {"__timestamp":"3000-01-01T00:00:00Z"}`}, j.commit().lines("out"))
}
