package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
)

const riskyNodes = keyedSource + `
  checked: {from: in, filter: 1 % (n - 1) >= 0}
  more: {from: checked, derive: {x: 1 % (n - 2)}}
  totals: {from: more, aggregate: {by: k, values: {rows: count(x), y: max(1 % (n - 3))}}}
  out: {from: totals, sink: {topic: out}}`

func TestErrorPoliciesAtEveryNode(t *testing.T) {
	const good = `{"k":"a","n":9}`
	for node, value := range map[string]string{"in": "\xff{", "checked": `{"n":1}`, "more": `{"n":2}`, "totals": `{"n":3}`} {
		records := values(good, value, good)
		records[1].Key, records[1].Headers = []byte("key"), []record.Header{{Key: "trace", Value: []byte("7")}}
		where := `node "` + node + `" cannot use the record at topic "in", partition 3, offset 1`
		require.ErrorContains(t, start(t, planOf(t, "fail", riskyNodes)).process("in", records...), where)

		for _, policy := range []string{"skip", "dead_letter"} {
			j := start(t, planOf(t, policy, riskyNodes))
			require.NoError(t, j.process("in", records...))
			c := j.commit()
			require.Equal(t, []string{`a {"k":"a","rows":2,"y":1}`}, c.lines("out"))
			require.Equal(t, exec.Counts{Read: 3, Written: 1, Bad: 1}, c.Counts)
			require.ErrorContains(t, c.FirstBad, where)
			if policy == "skip" {
				require.Len(t, c.Output, 1)
				continue
			}
			require.Equal(t, []string{"key " + value}, c.lines(deadLetters))
			require.Equal(t, map[string]string{
				"trace": "7", "varve-topic": "in", "varve-partition": "3", "varve-offset": "1", "varve-node": node,
				"varve-error": strings.TrimPrefix(c.FirstBad.Error(), where+": "),
			}, headersOf(c.records(deadLetters)[0]))
		}
	}
}

func TestDeadLetterBehindAnAggregateHoldsTheRow(t *testing.T) {
	c := start(t, planOf(t, "dead_letter", keyedSource+`
  totals: {from: in, aggregate: {by: k, values: {total: sum(n)}}}
  more: {from: totals, derive: {x: 1 % total}}
  out: {from: more, sink: {topic: out}}`)).send("in", `{"k":"a","n":0}`, `{"k":"b","n":2}`).commit()
	require.Equal(t, []string{"a -", `b {"k":"b","total":2,"x":1}`}, c.lines("out"))
	require.Equal(t, []string{`- {"k":"a","total":0}`}, c.lines(deadLetters))
	require.Equal(t, "row", headersOf(c.records(deadLetters)[0])["varve-payload"])
}

func TestOversizedOutputIsBadAndItsLetterIsCutToFit(t *testing.T) {
	large := `{"k":"` + strings.Repeat("x", 3000) + `"}`
	for _, sink := range []string{"key: k", "raw: true"} {
		nodes := keyedSource + "\n  out: {from: in, sink: {topic: out, " + sink + "}}"
		require.ErrorContains(t, start(t, planOf(t, "fail", nodes)).process("in", values(large)...), `max.message.bytes of topic "out" is 2000`)

		j := start(t, planOf(t, "dead_letter", nodes))
		require.NoError(t, j.process("in", record.In{Key: []byte(large), Value: []byte(large), Headers: []record.Header{{Key: large}}}))
		require.LessOrEqual(t, j.BufferedBytes(), 2000)
		c := j.send("in", "{}").commit()
		require.Equal(t, exec.Counts{Read: 2, Written: 1, Bad: 1}, c.Counts)
		letter := c.records(deadLetters)[0]
		require.Equal(t, "3008", headersOf(letter)["varve-truncated-from"])
		require.Equal(t, "0", headersOf(letter)["varve-offset"])
		require.Greater(t, len(letter.Value), 100)
		require.True(t, strings.HasPrefix(large, string(letter.Value)))
	}
}
