package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAColumnThatStillHoldsTheEventTimeIsKnownAsIt(t *testing.T) {
	const columns = "columns: {k: int64, at: timestamp, other: timestamp, items: list<int64>, meta: {at: timestamp}}"
	const sources = `
  a: {source: {topic: a, ` + columns + `, event_time: {column: at}}}
  same: {source: {topic: same, ` + columns + `, event_time: {column: at}}}
  other: {source: {topic: other, ` + columns + `, event_time: {column: other}}}
  nested: {source: {topic: nested, ` + columns + `, event_time: {column: meta.at}}}
  untimed: {source: {topic: untimed, ` + columns + `}}
  b: {source: {topic: b, columns: {k: int64, since: timestamp}, event_time: {column: since}}}
  n: `
	for node, want := range map[string]string{
		"{from: a, filter: k > 0}":                                                     "at",
		"{from: nested, filter: k > 0}":                                                "",
		"{from: untimed, select: [k]}":                                                 "__timestamp",
		"{from: untimed, dedupe: {by: [k]}}":                                           "",
		"{from: a, derive: {k: k + 1}}":                                                "at",
		"{from: a, derive: {at: other}}":                                               "",
		"{from: a, select: [at]}":                                                      "at",
		"{from: a, select: [other]}":                                                   "",
		"{from: a, unnest: items}":                                                     "at",
		"{from: a, repartition: {by: [k]}}":                                            "at",
		"{from: a, dedupe: {by: [k]}}":                                                 "at",
		"{from: a, distinct: {}}":                                                      "",
		"{from: [a, same], merge: {}}":                                                 "at",
		"{from: [a, other], merge: {}}":                                                "",
		"{from: [a, b], join: {by: [k], as_of: true}}":                                 "at",
		"{from: [a, b], join: {by: [k], lookup: true}}":                                "at",
		"{from: [a, b], join: {by: [k], within: 1m}}":                                  "",
		"{from: [a, b], join: {by: [k]}}":                                              "",
		"{from: a, top: {n: 1, of: k, window: {tumble: 1h}}}":                          "",
		"{from: a, aggregate: {by: [at], values: {n: count()}, window: {tumble: 1h}}}": "",
	} {
		nodes := sources + node + "\n  out: {from: n, sink: {topic: out, changes: debezium}}"
		for _, name := range []string{"a", "same", "other", "nested", "untimed", "b"} {
			nodes += "\n  " + name + "_out: {from: " + name + ", sink: {topic: out}}"
		}
		require.Equal(t, want, planOf(t, "fail", nodes).Named("n").Out.EventColumn, node)
	}
}
