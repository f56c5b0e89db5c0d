package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
)

func changesJob(t *testing.T, policy, changes, columns string) *job {
	t.Helper()
	return start(t, planOf(t, policy, fmt.Sprintf(`
  rows: {source: {topic: in, changes: %s, primary_key: [id], columns: {%s}}}
  out: {from: rows, sink: {topic: out}}`, changes, columns)))
}

// underKey has no value if that is empty.
func underKey(key, value string) record.In {
	if value == "" {
		return record.In{Key: []byte(key)}
	}
	return record.In{Key: []byte(key), Value: []byte(value)}
}

func TestAnUpsertReplacesItsKeysRowAndATombstoneRemovesIt(t *testing.T) {
	j := changesJob(t, "fail", "upsert", "id: int64, v: string")
	j.send("in", `{"id":1,"v":"a"}`, `{"id":2,"v":"b"}`, `{"id":1,"v":"c"}`, `{"id":3,"v":"d"}`)
	require.Len(t, j.commit().records("out"), 3)
	j.crash()
	require.NoError(t, j.process("in", underKey("1", `{"id":1,"v":"c"}`), underKey("2", ""), underKey("9", ""), underKey("3", `{"id":3,"v":"d","__deleted":"true"}`)))
	require.Len(t, j.commit().records("out"), 2)
	require.Equal(t, []string{`{"id":1,"v":"c"}`}, j.dump("rows"))
}

func TestDebeziumsEventsChangeRows(t *testing.T) {
	j := changesJob(t, "fail", "debezium", "id: int64, v: string, n: int64")
	j.send("in",
		`{"op":"r","after":{"id":1,"v":"long","n":0}}`,
		`{"op":"c","after":{"id":2,"v":"b","n":0}}`,
		`{"op":"u","after":{"id":1,"v":"__debezium_unavailable_value","n":1}}`,
		`{"op":"m","message":{"prefix":"x"}}`,
		`{"op":"d","before":{"id":7,"v":"","n":0}}`).commit()
	j.crash()
	j.send("in",
		`{"op":"u","before":{"id":1},"after":{"id":5,"v":"__debezium_unavailable_value","n":2}}`,
		`{"op":"d","before":{"id":2,"v":"","n":0},"after":null}`)
	require.Len(t, j.commit().records("out"), 3)
	require.Equal(t, []string{`{"id":5,"v":"long","n":2}`}, j.dump("rows"))
}

func TestATruncateThatCannotBeAppliedStopsTheJobWhateverItsPolicy(t *testing.T) {
	j := start(t, planOf(t, "skip", `
  rows: {source: {topics: [in, more], changes: debezium, primary_key: [id], columns: {id: int64}}}
  out: {from: rows, sink: {topic: out}}`))
	require.ErrorContains(t, j.process("in", values(`{"op":"t"}`)...), "cannot be skipped")
}

func TestAChangeIsNeverRetried(t *testing.T) {
	plan := planOf(t, "dead_letter", `
  rows: {source: {topic: in, changes: upsert, primary_key: [id], columns: {id: int64, n: int64}}}
  parts: {from: rows, derive: {part: 1 / n}}
  out: {from: parts, sink: {topic: out}}`)
	for _, node := range []string{"rows:records", "rows", "parts"} {
		_, err := plan.RouteTo(node, "in")
		require.ErrorContains(t, err, "could replace a later one", node)
	}
}

func TestASourceThatWouldCountADeletedRowIsPointedToChanges(t *testing.T) {
	counting := func(columns string) *job {
		return start(t, planOf(t, "fail", `
  rows: {source: {topic: in, columns: {`+columns+`}, partitioned_by: [id]}}
  counts: {from: rows, aggregate: {by: [id], values: {n: count()}}}
  out: {from: counts, sink: {topic: out}}`))
	}
	require.ErrorContains(t, counting("id: int64").process("in", underKey("1", "")), "changes: upsert")
	require.ErrorContains(t, counting("id: int64").process("in", underKey("1", `{"op":"c","after":{"id":1}}`)), "changes: debezium")
	require.NoError(t, counting("id: int64, __op: string").process("in", underKey("1", "")))
}

func TestATableTakesANewColumnOnlyIfItsRowsNeverHadIt(t *testing.T) {
	const nodes = `
  in: {source: {topic: in, changes: upsert, primary_key: [id], columns: {id: int64%s}}}
  out: {from: in, sink: {topic: out}}`
	version := func(more string) *plan.Plan { return planOf(t, "fail", strings.Replace(nodes, "%s}", more, 1)) }
	j := start(t, version("}"))
	j.send("in", `{"id":1,"n":5}`).commit()
	_, err := version(", n: int64}").Claims(j.plan.Shapes())
	require.ErrorContains(t, err, "added_columns: [n]")
	require.NoError(t, j.redeploy(version(", n: int64}, added_columns: [n]")))
	require.Equal(t, []string{`{"id":1,"n":null}`}, j.dump("in"))
}
