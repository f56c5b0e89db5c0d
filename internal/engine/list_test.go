package engine_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/plan"
)

func TestListsAndExtremesOfBytesAndBoolsFollowTheirRows(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		type entry struct{ k, place, item int64 }
		isTable, rows := g.random.IntN(2) == 0, map[int]entry{}
		g.inputs["in"] = make([][]record.In, 3)
		for i := range 60 {
			id, e := g.random.IntN(12), entry{g.random.Int64N(3), g.random.Int64N(5) - 1, g.random.Int64N(4) - 1}
			rows[map[bool]int{true: id, false: i}[isTable]] = e
			pair := fmt.Sprintf(`{"by":%q,"item":%s}`, base64.StdEncoding.EncodeToString([]byte{byte(e.place)}), spellCell(e.item))
			if e.place == none {
				pair = "null"
			}
			log := &g.inputs["in"][id%3]
			*log = append(*log, record.In{Value: fmt.Appendf(nil, `{"id":%d,"k":%d,"pair":%s}`, id, e.k, pair), Offset: int64(len(*log))})
		}
		in := g.add("", "source: {topic: in, columns: {id: int64, k: int64, pair: {by: bytes, item: int64}}"+strings.Repeat(", changes: upsert, primary_key: [id]", bit(isTable))+"}")
		g.add(g.add(in, "aggregate: {by: [k], values: {items: "+accumulator.List+"(pair), last: max(pair.by), all: min(pair.item > 0)}}"), "sink: {topic: out}")
		c := newCluster(t, g.random, g.compile(plan.Fail), g.inputs, 3, 1<<20)
		defer c.close()
		if g.random.IntN(2) == 0 {
			c.budget = tinyBudget(t)
		}
		c.stumble(200, 4)
		c.rescale(2)
		c.settle(4)
		c.collect()
		groups, want := map[int64][]entry{}, map[string]int{}
		for _, e := range rows {
			groups[e.k] = append(groups[e.k], e)
		}
		for k, group := range groups {
			group = slices.DeleteFunc(group, func(e entry) bool { return e.place == none })
			slices.SortFunc(group, func(a, b entry) int { return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.item, b.item)) })
			var items []string
			list, last, all := "null", "null", "null"
			for _, e := range group {
				items = append(items, spellCell(e.item))
				list, last = "["+strings.Join(items, ",")+"]", `"`+base64.StdEncoding.EncodeToString([]byte{byte(e.place)})+`"`
				if e.item != none && all != "false" {
					all = fmt.Sprint(e.item > 0)
				}
			}
			want[fmt.Sprintf(`{"k":%d,"items":%s,"last":%s,"all":%s}`, k, list, last, all)]++
		}
		last, got := map[string]string{}, map[string]int{}
		for _, r := range c.earlier.output {
			last[string(r.Key)] = string(r.Value)
		}
		for _, value := range last {
			if value != "" {
				got[value]++
			}
		}
		require.Equal(t, want, got)
	})
}

func TestADiscretePercentileIsOneOfTheValues(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		in, quarters := g.anySource(), g.random.IntN(5)
		g.events(g.total(in.name, "count(n)", fmt.Sprintf("%s(n, %v)", accumulator.Discrete, float64(quarters)/4)))
		g.requireEpochs(plan.Fail, func(read readSoFar) []pair {
			rows := slices.DeleteFunc(in.rows(read), func(r pair) bool { return r.n == none })
			slices.SortFunc(rows, func(a, b pair) int { return cmp.Compare(a.n, b.n) })
			for i, r := range rows {
				if 4*(i+1) >= quarters*len(rows) {
					return []pair{{int64(len(rows)), r.n}}
				}
			}
			return []pair{{0, none}}
		})
	})
}
