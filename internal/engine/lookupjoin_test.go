package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

func writtenValues(c *cluster) (texts []string) {
	for _, r := range c.members[0].committed.output {
		texts = append(texts, string(r.Value))
	}
	slices.Sort(texts)
	return texts
}

func TestALookupWaitsForItsTableAndIsNeverTakenBack(t *testing.T) {
	for _, table := range []string{"changes: upsert, primary_key: [k]", "partitioned_by: [k]"} {
		c := joinCluster(t, `
  l: {source: {topic: l, columns: {k: int32, n: int64}}}
  r: {source: {topic: r, `+table+`, columns: {k: int64, name: string}}}
  both: {from: [l, r], join: {by: [k], lookup: true, type: left}}
  out: {from: both, sink: {topic: out}}`, nil)
		c.addTo("l", values(`{"k":1,"n":1}`, `{"k":2,"n":2}`, `{"n":3}`)...)
		c.addTo("r", values(`{"k":1,"name":"old"}`, `{"k":2,"name":"bo"}`, `{"k":1,"name":"al"}`)...)
		c.settle(1)
		c.addTo("r", record.In{Key: []byte("2")}, record.In{Value: []byte(`{"k":1,"name":"new"}`)})
		c.settle(1)
		c.reload(c.members[0])
		c.addTo("l", values(`{"k":1,"n":4}`, `{"k":2,"n":5}`)...)
		c.settle(1)
		require.Equal(t, []string{
			`{"k":1,"n":1,"name":"al"}`, `{"k":1,"n":4,"name":"new"}`, `{"k":2,"n":2,"name":"bo"}`, `{"k":2,"n":5,"name":null}`, `{"k":null,"n":3,"name":null}`,
		}, writtenValues(c), table)
	}
}

func TestALookupGivesEveryMatchUnderTheLeftRowsTime(t *testing.T) {
	c := joinCluster(t, `
  l: {source: {topic: l, event_time: {column: at}, columns: {k: int64, at: timestamp(ms), pad: string}}}
  r: {source: {topic: r, changes: upsert, primary_key: [id], columns: {id: int64, k: int64}}}
  both: {from: [l, r], join: {by: [k], lookup: true}}
  counts: {from: both, aggregate: {by: [k], window: {tumble: 1s}, values: {n: count(), ids: sum(id), longest: max(len(pad))}}}
  few: {from: counts, select: [window_start, n, ids]}
  out: {from: few, sink: {topic: out}}`, tinyBudget(t))
	for id := range 200 {
		c.addTo("r", values(fmt.Sprintf(`{"id":%d,"k":1}`, id))...)
	}
	c.settle(100)
	c.addTo("l", values(`{"k":1,"at":1000,"pad":"`+strings.Repeat("x", 100_000)+`"}`, `{"k":1,"at":2000}`, `{"k":2,"at":900000}`)...)
	c.stopAmongPairs()
	c.commit(c.members[0])
	c.reload(c.members[0])
	c.settle(100)
	require.Equal(t, []string{
		`{"window_start":"1970-01-01T00:00:01Z","n":200,"ids":19900}`, `{"window_start":"1970-01-01T00:00:02Z","n":200,"ids":19900}`,
	}, writtenValues(c))
}

func TestALookupThatFeedsAnotherAlsoWaitsForItsTable(t *testing.T) {
	c := newCluster(t, nil, planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: int64, n: int64}}}
  b: {source: {topic: b, columns: {k: int64, city: int64}}}
  c: {source: {topic: c, columns: {city: int64, name: string}}}
  homes: {from: [b, c], join: {by: [city], lookup: true}}
  named: {from: [a, homes], join: {by: [k], lookup: true}}
  out: {from: named, sink: {topic: out}}`), map[string][][]record.In{"a": {nil}, "b": {nil}, "c": {nil}}, 1, 1<<20)
	c.random = rand.New(rand.NewPCG(1, 1))
	c.addTo("a", values(`{"k":1,"n":5}`)...)
	c.addTo("b", values(`{"k":1,"city":2}`)...)
	c.addTo("c", values(`{"city":2,"name":"Oslo"}`)...)
	c.settle(1)
	require.Equal(t, []string{`{"k":1,"n":5,"city":2,"name":"Oslo"}`}, writtenValues(c))
}

func TestALookupThatTimingWouldSpoilIsRefused(t *testing.T) {
	const nodes = `
  orders: {source: {topic: orders, changes: upsert, primary_key: [id], columns: {id: int64, customer: int64}}}
  customers: {source: {topic: customers, changes: upsert, primary_key: [customer], columns: {customer: int64, country: string}}}
  events: {source: {topic: events, columns: {id: int64, n: int64}}}
  out: {from: seen, sink: {topic: out}}`
	_, err := tryPlan("fail", nodes+`
  placed: {from: [orders, customers], join: {by: [customer]}}
  seen: {from: [events, placed], join: {by: [id], lookup: true}}`)
	require.ErrorContains(t, err, "missing or doubled")

	const chained = nodes + `
  placed: {from: [events, orders], join: {by: [id], lookup: true}}
  seen: {from: [placed, customers], join: {by: [customer], lookup: true}}`
	require.NoError(t, planOf(t, "fail", chained).WallClockReason())
	counted := planOf(t, "fail", chained+"\n  counts: {from: seen, aggregate: {by: [country], values: {n: count()}}}")
	require.ErrorContains(t, counted.WallClockReason(), "has a lookup")
}
