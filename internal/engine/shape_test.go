package engine_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChangingAJobThatHasState(t *testing.T) {
	const nodes = keyedSource + `
  totals: {from: in, aggregate: {by: [k], values: {rows: count(), total: sum(n)}}}`
	const kept, empty = `{"k":"a","rows":2,"total":2}`, `{"k":"a","rows":1,"total":1}`
	for name, c := range map[string]struct {
		edits                   []string
		top, node, row, refusal string
	}{
		"a new node":       {edits: []string{"  totals: {from: in", "  f: {from: in, filter: n > 0}\n  totals: {from: f"}, row: kept},
		"a new formula":    {edits: []string{"sum(n)", "sum(n * 5)"}, row: `{"k":"a","rows":2,"total":6}`},
		"reordered values": {edits: []string{"rows: count(), total: sum(n)", "total: sum(n), rows: count()"}, row: `{"k":"a","total":2,"rows":2}`},
		"one more topic":   {edits: []string{"topic: in", "topics: [a, in]"}, row: kept},
		"renamed_from":     {edits: []string{"totals: {", "sums: {renamed_from: totals, "}, node: "sums", row: kept},
		"drop_state":       {edits: []string{"totals:", "sums:"}, top: "drop_state: [totals]", node: "sums", row: empty},
		"unclaimed":        {edits: []string{"totals:", "sums:"}, refusal: "add renamed_from: totals to the new node; to discard its state, add drop_state: [totals]"},
		"a value's type":   {edits: []string{"n: int64", "n: float64"}, refusal: `value "total" was sum of int64 and is now sum of float64`},
		"a function":       {edits: []string{"sum(n)", "max(n)"}, refusal: "is now max of int64"},
		"a value's name":   {edits: []string{"rows:", "lines:"}, refusal: `value "rows" is gone`},
		"the key's type":   {edits: []string{"k: string", "k: bytes"}, refusal: "the key was (k: string) and is now (k: bytes)"},
		"a repartition":    {edits: []string{", partitioned_by: [k]", ""}, refusal: "move them with `rescale`"},
		"another topic":    {edits: []string{"topic: in", "topic: other"}, refusal: "would change partition, from topic in partitioned by (k) to topic other"},
		"another home":     {edits: []string{"by: [k]", "by: [k, n]"}, refusal: "the key was (k: string) and is now (k: string, n: int64)"},
		"no state":         {edits: []string{"aggregate: {by: [k], values: {rows: count(), total: sum(n)}}", "select: k"}, refusal: "now holds none"},
	} {
		t.Run(name, func(t *testing.T) {
			j := start(t, planOf(t, "fail", nodes))
			j.send("in", `{"k":"a","n":1}`).commit()
			err := j.redeploy(planOf(t, "fail", strings.NewReplacer(c.edits...).Replace(nodes), c.top))
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			if c.node == "" {
				c.node = "totals"
			}
			j.send("in", `{"k":"a","n":1}`).seal(c.node != "totals")
			j.mergeState()
			j.crash()
			require.Equal(t, []string{c.row}, j.dump(c.node))
		})
	}
}

func TestRenameOntoStoredStateIsRefused(t *testing.T) {
	const counts = "from: in, aggregate: {by: k, values: {n: count()}}}"
	stored := planOf(t, "fail", keyedSource+"\n  a: {"+counts+"\n  b: {"+counts).Shapes()
	_, err := planOf(t, "fail", keyedSource+"\n  b: {renamed_from: a, "+counts).Claims(stored)
	require.ErrorContains(t, err, "holds state for both")
}
