package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

// joinedRow is an update of one side. A negative V removes it, and a K of zero is null.
type joinedRow struct{ ID, K, V int }

func (r joinedRow) record(pad string) record.In {
	key := "null"
	if r.K != 0 {
		key = fmt.Sprint(r.K)
	}
	return record.In{Value: fmt.Appendf(nil, `{"id":%d,"k":%s,"v":%d,"pad":%q}`, r.ID, key, r.V, pad)}
}

// joinSide makes a stream, or a table by id, with the columns k, NAME_id and NAME_v. The left's k is an int32.
func joinSide(name string, isTable bool) string {
	nodes := `
  @_in: {source: {topic: @, columns: {id: int64, k: KEY, v: int64, pad: string}}}
  @_all: {from: @_in, aggregate: {by: [id], values: {boxed: "last(k ?? 0)", v: last(v), pad: last(pad)}}}
  @_live: {from: @_all, filter: v >= 0}
  @_named: {from: @_live, derive: {k: "boxed == 0 ? nil : boxed", @_id: id, @_v: v, @_pad: pad}}
  @: {from: @_named, select: [k, @_id, @_v, @_pad]}`
	if !isTable {
		nodes = `
  @_in: {source: {topic: @, columns: {id: int64, k: KEY, v: int64, pad: string}}}
  @_named: {from: @_in, derive: {@_id: id, @_v: v, @_pad: pad}}
  @: {from: @_named, select: [k, @_id, @_v, @_pad]}`
	}
	return strings.NewReplacer("@", name, "KEY", map[string]string{"l": "int32", "r": "int64"}[name]).Replace(nodes)
}

func currentRows(updates []joinedRow, isTable bool) (rows []joinedRow) {
	for i, r := range updates {
		if !isTable || r.V >= 0 && !slices.ContainsFunc(updates[i+1:], func(later joinedRow) bool { return later.ID == r.ID }) {
			rows = append(rows, r)
		}
	}
	return rows
}

// batchJoin counts the joined rows, spelt as their k, l_id, l_v, r_id and r_v.
func batchJoin(left, right []joinedRow, joinType string) map[string]int {
	rows := map[string]int{}
	add := func(k int, cells ...any) {
		var key any
		if k != 0 {
			key = k
		}
		rows[fmt.Sprintln(append([]any{key}, cells...)...)]++
	}
	lacks := func(others []joinedRow, k int) bool {
		return k == 0 || !slices.ContainsFunc(others, func(r joinedRow) bool { return r.K == k })
	}
	for _, l := range left {
		for _, r := range right {
			if l.K != 0 && l.K == r.K {
				add(l.K, l.ID, l.V, r.ID, r.V)
			}
		}
		if lacks(right, l.K) && (joinType == "left" || joinType == "full") {
			add(l.K, l.ID, l.V, nil, nil)
		}
	}
	for _, r := range right {
		if lacks(left, r.K) && (joinType == "right" || joinType == "full") {
			add(r.K, nil, nil, r.ID, r.V)
		}
	}
	return rows
}

// foldJoined applies the change events of some commits.
func foldJoined(t *testing.T, commits ...checkpoint) map[string]int {
	rows := map[string]int{}
	for _, commit := range commits {
		for _, r := range commit.output {
			var event struct{ Before, After map[string]any }
			if r.Value == nil {
				continue
			}
			require.NoError(t, json.Unmarshal(r.Value, &event))
			for weight, row := range map[int]map[string]any{-1: event.Before, 1: event.After} {
				text := fmt.Sprintln(row["k"], row["l_id"], row["l_v"], row["r_id"], row["r_v"])
				if row != nil {
					rows[text] += weight
				}
				if rows[text] == 0 {
					delete(rows, text)
				}
			}
		}
	}
	return rows
}

func joinedSoFar(c *cluster) map[string]int {
	var commits []checkpoint
	for _, m := range c.members {
		commits = append(commits, m.committed)
	}
	return foldJoined(c.t, commits...)
}

func joinNodes(join string, isTable [2]bool) string {
	return joinSide("l", isTable[0]) + joinSide("r", isTable[1]) + `
  both: {from: [l, r], join: {by: [k], ` + join + `}}
  few: {from: both, select: [k, l_id, l_v, r_id, r_v]}
  out: {from: few, sink: {topic: out, changes: debezium}}`
}

func TestATableJoinEqualsTheBatchJoinAtEveryEpoch(t *testing.T) {
	for seed := range 48 {
		joinType, isTable := []string{"inner", "left", "right", "full"}[seed%4], [2]bool{seed/4%4 != 1 && seed/4 != 2, seed/4%4 != 3 && seed/4 != 2}
		t.Run(fmt.Sprint(seed, joinType, isTable), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			inputs, updates := map[string][][]record.In{}, map[string][2][]joinedRow{}
			for _, topic := range []string{"l", "r"} {
				logs, rows := make([][]record.In, 2), [2][]joinedRow{}
				for range 40 {
					r := joinedRow{random.IntN(8), random.IntN(5), random.IntN(4) - 1}
					in := r.record("")
					in.Offset, in.TimestampMs = int64(len(logs[r.ID%2])), 1
					logs[r.ID%2], rows[r.ID%2] = append(logs[r.ID%2], in), append(rows[r.ID%2], r)
				}
				inputs[topic], updates[topic] = logs, rows
			}
			c := newCluster(t, random, planOf(t, "fail", joinNodes("type: "+joinType, isTable)), inputs, 2, 1<<20)
			c.step = pickOne(random, 0, time.Nanosecond)
			check := func(commits ...checkpoint) {
				read := func(topic string, isTable bool) []joinedRow {
					return currentRows(slices.Concat(updates[topic][0][:commits[0].offsets[topic]], updates[topic][1][:commits[1].offsets[topic]]), isTable)
				}
				require.Equal(t, batchJoin(read("l", isTable[0]), read("r", isTable[1]), joinType), foldJoined(t, commits...))
			}
			for range 4 {
				c.stumble(60, 4)
			}
			c.startEpoch(false)
			c.settle(8)
			check(c.members[0].committed, c.members[1].committed)
			for _, epoch := range c.complete {
				check(c.members[0].epochs[epoch], c.members[1].epochs[epoch])
			}
		})
	}
}
