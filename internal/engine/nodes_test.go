package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
)

const keyedSource = `
  in: {source: {topic: in, columns: {k: string, n: int64}, partitioned_by: [k]}}`

func TestSourceReadsSeveralTopicsWithMetadata(t *testing.T) {
	j := start(t, planOf(t, "fail", `
  in: {source: {topics: [b, a], columns: {n: int64}}}
  all: {from: in, select: [__topic, n, __partition, __offset, __timestamp, __key, __headers]}
  out: {from: all, sink: {topic: out}}`))
	require.Equal(t, []string{"a", "b"}, j.plan.Inputs)
	require.NoError(t, j.process("b", record.In{Key: []byte("tombstone")}, record.In{
		Key: []byte("k"), Value: []byte(`{"n":1}`), TimestampMs: 1500, Headers: []record.Header{{Key: "h", Value: []byte("v")}, {Key: "i"}},
	}))
	require.NoError(t, j.process("a", record.In{Value: []byte(`{}`), TimestampMs: -1}))
	c := j.commit()
	require.Equal(t, []string{
		`- {"__topic":"b","n":1,"__partition":3,"__offset":1,"__timestamp":"1970-01-01T00:00:01.5Z","__key":"aw==","__headers":[{"key":"h","value":"dg=="},{"key":"i","value":null}]}`,
		`- {"__topic":"a","n":null,"__partition":3,"__offset":0,"__timestamp":null,"__key":null,"__headers":[]}`,
	}, c.lines("out"))
	require.Equal(t, exec.Counts{Read: 3, Written: 2, Tombstones: 1}, c.Counts)
	require.Empty(t, c.State)
}

func TestStatelessNodesFanOutAndMerge(t *testing.T) {
	c := start(t, planOf(t, "fail", keyedSource+`
  big: {from: in, filter: n > 5}
  small: {from: in, filter: n <= 5}
  scaled: {from: small, derive: {n: n * 10, label: k + string(n)}}
  swapped: {from: scaled, select: [n, k]}
  both: {from: [big, swapped], merge: {}}
  out: {from: both, sink: {topic: out}}
  labels: {from: scaled, sink: {topic: labels}}`)).
		send("in", `{"k":"a","n":1}`, `{"k":"b","n":7}`, `{"k":"null"}`).commit()
	require.Equal(t, []string{`- {"k":"b","n":7}`, `- {"k":"a","n":10}`}, c.lines("out"))
	require.Equal(t, []string{`- {"k":"a","n":10,"label":"a10"}`}, c.lines("labels"))
}

func TestSinkKeys(t *testing.T) {
	for key, want := range map[string][]string{"[]": {"-", "-", "-"}, "k": {"a", "", "-"}, "[n, k]": {`[1,"a"]`, `[2,""]`, `[null,null]`}} {
		c := start(t, planOf(t, "fail", keyedSource+"\n  out: {from: in, sink: {topic: out, key: "+key+"}}")).
			send("in", `{"k":"a","n":1}`, `{"k":"","n":2}`, `{}`).commit()
		require.Len(t, c.Output, 3)
		for i, r := range c.Output {
			require.Equal(t, want[i]+" "+string(r.Value), c.lines("out")[i])
			require.Equal(t, key != "[]", r.Partition == record.ByKey)
		}
	}
}

func TestRawSinkCopiesRecords(t *testing.T) {
	j := start(t, planOf(t, "skip", keyedSource+`
  big: {from: in, filter: n > 5}
  out: {from: big, sink: {topic: out, raw: true}}
  blind: {source: {topic: in}}
  mirror: {from: blind, sink: {topic: mirror, raw: true}}`))
	kept := record.In{Key: []byte("k"), Value: []byte(`{ "n": 9, "x": 1 }`), Headers: []record.Header{{Key: "h"}}, TimestampMs: 7}
	require.NoError(t, j.process("in", record.In{Value: []byte("junk")}, record.In{}, record.In{Value: []byte{}}, kept))
	c := j.commit()
	require.Equal(t, []record.Out{{Topic: "out", Partition: 3, Key: kept.Key, Value: kept.Value, Headers: kept.Headers, TimestampMs: 7}}, c.records("out"))
	require.Equal(t, []string{"- junk", "- -", "- ", `k { "n": 9, "x": 1 }`}, c.lines("mirror"))
}

func TestColumnsThatNobodyReadsAreNotComputed(t *testing.T) {
	c := start(t, planOf(t, "fail", keyedSource+`
  more: {from: in, derive: {broken: 1 % (n - n), big: upper(k)}}
  less: {from: more, select: [big]}
  out: {from: less, sink: {topic: out}}`)).send("in", `{"k":"a","n":"no number"}`, `{"k":"b","n":1}`).commit()
	require.Equal(t, []string{`- {"big":"A"}`, `- {"big":"B"}`}, c.lines("out"))
}

func TestAggregateByTheKafkaKeyDecodesNothing(t *testing.T) {
	j := start(t, planOf(t, "skip", `
  in: {source: {topic: in, columns: {n: int64}, partitioned_by: __key}}
  less: {from: in, select: [n]}
  rows: {from: less, aggregate: {by: __key, values: {rows: count()}}}
  out: {from: rows, sink: {topic: out}}`))
	r := record.In{Key: []byte("k"), Value: []byte(`{"n":"x"}`)}
	require.NoError(t, j.process("in", r, record.In{Key: r.Key, Value: []byte("junk")}, r))
	require.Equal(t, []string{`k {"__key":"aw==","rows":2}`}, j.commit().lines("out"))
}

func TestFilterOnUpdatesSendsATombstoneOnlyWhenAKeyStopsPassing(t *testing.T) {
	j := start(t, planOf(t, "fail", keyedSource+`
  totals: {from: in, aggregate: {by: k, values: {total: sum(n)}}}
  positive: {from: totals, filter: total > 0}
  risky: {from: positive, derive: {rest: 7 % total}}
  small: {from: risky, filter: 100 / total > 1}
  out: {from: small, sink: {topic: out}}`))
	for _, step := range [][]string{
		{"-1"},
		{"3", `a {"k":"a","total":2,"rest":1}`},
		{"1", `a {"k":"a","total":3,"rest":1}`},
		{"-3", "a -"}, // and the tombstone's zero fails no later node
		{"-1"},
		{"500"},
		{"-495", `a {"k":"a","total":4,"rest":3}`},
		{"500", "a -"},
		{"-600"},
	} {
		require.ElementsMatch(t, step[1:], j.send("in", `{"k":"a","n":`+step[0]+`}`).commit().lines("out"), step[0])
		j.crash()
	}
}
