package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

// A stored chunk has a __deleted of its own, after the user's.
func TestAColumnNamedDeletedIsStoredLikeAnyOther(t *testing.T) {
	const source = "\n  in: {source: {topic: in, columns: {k: string, __deleted: bool, __op: string}, partitioned_by: k}}"
	for name, node := range map[string]string{
		"key":    "aggregate: {by: [k, __deleted], values: {__op: last(__op), n: count()}}",
		"value":  "aggregate: {by: k, values: {__op: count_distinct(__op), __deleted: last(__deleted)}}",
		"window": "aggregate: {by: [k, __deleted], window: {session: 1m}, values: {__op: first(__op)}}",
		"dedupe": "dedupe: {by: [k, __deleted], within: 1m}",
		"top":    "top: {by: k, n: 2, of: __op}",
	} {
		t.Run(name, func(t *testing.T) {
			run := func(names *strings.Replacer) []string {
				j := start(t, planOf(t, "fail", names.Replace(source+"\n  kept: {from: in, "+node+"}\n  out: {from: kept, sink: {topic: out}}")))
				var lines []string
				for i, text := range []string{`{"k":"a","__deleted":true,"__op":"d"}`, `{"k":"a","__deleted":false,"__op":"c"}`, `{"k":"a","__deleted":true,"__op":"e"}`} {
					require.NoError(t, j.process("in", record.In{Value: []byte(names.Replace(text)), TimestampMs: int64(i + 1)}))
					lines = append(lines, j.commit().lines("out")...)
					j.mergeState()
					j.crash()
				}
				lines = append(lines, j.dump("kept")...)
				require.NoError(t, j.AdvanceEventTime(t.Context(), int64(time.Hour)))
				return append(lines, j.commit().lines("out")...)
			}
			plain := strings.NewReplacer("__deleted", "deleted", "__op", "op")
			want := strings.Join(run(plain), "\n")
			require.Contains(t, want, `"deleted":true`)
			require.Equal(t, want, plain.Replace(strings.Join(run(strings.NewReplacer()), "\n")))
		})
	}
}
