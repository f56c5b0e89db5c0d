package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/op"
)

func array(rows ...string) string { return "[" + strings.Join(rows, ",") + "]" }

func TestEachRowOfAnArrayHasItsRecordsKeyAndOffset(t *testing.T) {
	j := start(t, planOf(t, "dead_letter", `
  in: {source: {topic: in, columns: {v: int64}, key_columns: {id: int64}}}
  placed: {from: in, derive: {at: __offset}}
  out: {from: placed, sink: {topic: out}}`))
	records := values(`{"v":1}`, `[{"v":2},{"v":3}]`, `[]`, `[{"v":4},{"v":5}]`, `[{"v":6},{"v":"x"}]`, `[{"v":7}]`)
	for i, key := range []string{"10", "11", "12", "no number", "14", "15"} {
		records[i].Key = []byte(key)
	}
	require.NoError(t, j.process("in", records...))
	done := j.commit()
	require.Equal(t, []string{`- {"v":1,"id":10,"at":0}`, `- {"v":2,"id":11,"at":1}`, `- {"v":3,"id":11,"at":1}`, `- {"v":7,"id":15,"at":5}`}, done.lines("out"))
	require.Equal(t, []string{`no number [{"v":4},{"v":5}]`, `14 [{"v":6},{"v":"x"}]`}, done.lines(deadLetters))
	require.EqualValues(t, 6, done.Counts.Read)
}

func TestARetryNeverCountsTheOtherRowsOfAnArrayAgain(t *testing.T) {
	j := startTicketed(t, branches("x"))
	done := j.send("in", row("x"), array(row("1"), row("x"), row("2")), array(row("x")), row("x")).commit()
	require.Equal(t, []string{"- " + row("x"), "- " + row("x"), "- " + array(row("x")), "- " + row("x")}, done.lines(deadLetters))
	letters := done.records(deadLetters)
	require.Subset(t, headersOf(letters[1]), map[string]string{"varve-payload": "row", "varve-offset": "1"})
	j.requireCount("good", 2)

	j.mend(branches("z"))
	tally := j.retry(letters)
	require.EqualValues(t, 3, tally.Sent)
	requireLeft(t, tally, 1, "no whole record")
	j.commit()
	j.requireCount("all", 6)
	j.requireCount("good", 5)
}

func TestAnArrayThatWasBadAsAWholeIsRetriedOnce(t *testing.T) {
	j := startTicketed(t, strings.Replace(branches("x"), "v: string", "v: string, w: int64", 1)+readsAll)
	letters := j.send("in", array(row("1"), row("x"), `{"k":"a","v":"2","w":1.5}`)).commit().records(deadLetters)
	require.Empty(t, j.dump("all"))
	j.mend(branches("x"))
	require.EqualValues(t, 1, j.retry(letters).Sent)
	require.Equal(t, []string{"- " + row("x")}, j.commit().lines(deadLetters))
	require.EqualValues(t, 1, j.retry(letters).Repeats)
	j.requireCount("all", 3)
	j.requireCount("good", 2)
}

func TestARawSinkDoesNotCopyAnArrayForOneOfItsRows(t *testing.T) {
	j := start(t, planOf(t, "dead_letter", textSource+`
  kept: {from: in, filter: v != "secret"}
  out: {from: kept, sink: {topic: out, raw: true}}
  blind: {source: {topic: in}}
  copy: {from: blind, sink: {topic: copy, raw: true}}`))
	both := array(row("2"), row("secret"))
	done := j.send("in", row("1"), both).commit()
	require.Equal(t, []string{"- " + row("1")}, done.lines("out"))
	require.Equal(t, []string{"- " + row("1"), "- " + both}, done.lines("copy"))
	require.Len(t, done.records(deadLetters), 1)
	require.Contains(t, headersOf(done.records(deadLetters)[0])["varve-error"], "one of several")
}

func TestTheRowsOfAnArrayKeepTheirOrderAndTheirOwnTimes(t *testing.T) {
	j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: string, v: int64, t: timestamp(s)}, partitioned_by: k, event_time: {column: t, lateness: 0s}}}
  ends: {from: in, aggregate: {by: k, window: {tumble: 10s}, values: {first: first(v), last: last(v)}}}
  shown: {from: ends, select: [k, first, last]}
  out: {from: shown, sink: {topic: out}}`))
	at := func(v, t int) string { return fmt.Sprintf(`{"k":"a","v":%d,"t":%d}`, v, t) }
	done := j.send("in", array(at(5, 1), at(9, 1), at(1, 1)), array(at(2, 1), at(3, 1), at(4, 11), at(8, 2))).commit()
	require.Equal(t, []string{`- {"k":"a","first":5,"last":3}`}, done.lines("out"))
	require.Len(t, done.records(lateRows), 1)
	require.Contains(t, done.lines(lateRows)[0], `"v":8`)
}

func TestAStepIsBoundedByRowsForEverySourceOfATopic(t *testing.T) {
	j := start(t, planOf(t, "fail", textSource+countAll+`
  again: {source: {topic: in, columns: {k: string}, partitioned_by: k}}
  too: {from: again, aggregate: {by: k, values: {n: count()}}}`))
	j.env.Step = time.Nanosecond
	j.crash()
	const each = op.BatchRows + 1
	long := array(strings.Repeat(row("1")+",", each-1) + row("1"))
	records := values(long, long, long)
	for len(records) > 0 {
		taken, err := j.ProcessSome(t.Context(), 0, records)
		require.NoError(t, err)
		require.Equal(t, 1, taken)
		records = records[taken:]
	}
	require.EqualValues(t, 3, j.commit().Counts.Read)
	j.requireCount("all", 3*each)
	j.requireCount("too", 3*each)
}

func TestAnEnvelopeOfNullIsATombstoneOrANullKey(t *testing.T) {
	const null = `{"schema":null,"payload":null}`
	j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {v: int64}, key_format: json, key_columns: {id: int64}}}
  out: {from: in, sink: {topic: out}}`))
	require.NoError(t, j.process("in", record.In{Key: []byte(`{"id":1}`), Value: []byte(null)}, record.In{Key: []byte(null), Value: []byte(`{"v":2}`)}))
	done := j.commit()
	require.Equal(t, []string{`- {"v":2,"id":null}`}, done.lines("out"))
	require.EqualValues(t, 1, done.Counts.Tombstones)

	j = start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: string}, partitioned_by: k}}
  table: {source: {topic: table, columns: {k: string, v: string}, partitioned_by: k}}
  joined: {from: [in, table], join: {by: k, as_of: true, copartitioned: true}}
  out: {from: joined, sink: {topic: out}}`))
	key := []byte(`{"schema":{"type":"struct","fields":[{"field":"k","type":"string"}]},"payload":{"k":"a"}}`)
	require.NoError(t, j.process("table", record.In{Key: key, Value: []byte(row("1")), TimestampMs: 1000}, record.In{Key: key, Value: []byte(null), TimestampMs: 3000}))
	require.NoError(t, j.process("in", record.In{Value: []byte(row("")), TimestampMs: 2000}, record.In{Value: []byte(row("")), TimestampMs: 4000}))
	require.NoError(t, j.AdvanceEventTime(t.Context(), int64(time.Hour)))
	require.Equal(t, []string{"- " + row("1")}, j.commit().lines("out"))
}
