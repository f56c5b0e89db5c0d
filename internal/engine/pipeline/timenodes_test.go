package pipeline

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// withNode has the node under test on line 8.
func withNode(node string) []byte {
	return []byte(`name: job
nodes:
  a: {source: {topic: a, columns: {k: string, v: int64, list: [int64]}}}
  b: {source: {topic: b, columns: {k: string, w: int64}}}
  numbered: {source: {topic: c, columns: {k: int64}}}
  moved: {from: b, repartition: {by: k}}
  updates: {from: b, aggregate: {by: k, values: {n: count()}}}
  it: {` + node + "}")
}

func windowOf(window string) string {
	return "from: a, aggregate: {by: k, values: {n: count()}, window: {" + window + "}}"
}

func timeOf(settings string) string {
	return "source: {topic: d, columns: {n: int64}, event_time: {" + settings + "}}"
}

func TestImpossibleTimeNodesAreRefusedByNameAndLine(t *testing.T) {
	const counted = "table"
	for node, want := range map[string]string{
		windowOf(""):                                              "a window is one of",
		windowOf("tumble: 0s"):                                    "a window is one of",
		windowOf("tumble: -1h"):                                   "a window is one of",
		windowOf("every: 1h"):                                     "a window is one of",
		windowOf("tumble: 1h, session: 1h"):                       "a window is one of",
		windowOf("tumble: 1h, every: 1m"):                         "keep one or the other",
		windowOf("size: 1m, every: 1h"):                           "would leave gaps",
		windowOf("size: 1h, every: 0s"):                           "every takes a time above zero",
		windowOf("size: 1h, every: 1ms"):                          "make every longer",
		windowOf("session: 4000d"):                                "ten years",
		windowOf("tumble: 60"):                                    "with its unit",
		windowOf("tumble: 1w"):                                    "with its unit",
		windowOf("tumble: 99999d2562047h"):                        "with its unit",
		windowOf("tumble: 1h, emit: early"):                       "emit cannot be",
		timeOf("column: n"):                                       "needs a timestamp",
		timeOf("column: m"):                                       `no column "m"`,
		timeOf("lateness: -1s"):                                   "cannot be negative",
		timeOf("idle_after: 0s"):                                  "above zero",
		timeOf("max_ahead: 0"):                                    "above zero",
		"from: a, dedupe: {by: k, within: 0s}":                    "above zero",
		"from: a, dedupe: {within: 1s}":                           "needs the columns",
		"from: a, top: {n: 0, of: v}":                             "from 1 to",
		"from: a, top: {n: 1, of: list}":                          "have an order",
		"from: a, join: {by: k, within: 1s}":                      "two nodes",
		"from: [a, b], join: {by: k, within: 1s, as_of: true}":    "either within",
		"from: [a, b], join: {within: 1s}":                        "needs a key",
		"from: [a, b], join: {by: k, within: -1s}":                "from zero to ten years",
		"from: updates, dedupe: {by: k}":                          counted,
		"from: updates, top: {n: 1, of: n, window: {tumble: 1h}}": counted,
		"from: [b, moved], join: {by: k, as_of: y}":               `both inputs have a column "w"`,

		"from: [a, updates], join: {by: k, as_of: true}":                             "its right input is a table",
		"from: updates, aggregate: {values: {m: sum(n)}, window: {tumble: 1h}}":      counted,
		"from: [a, numbered], join: {by: k, within: 1s}":                             "string on the left and int64 on the right",
		"from: [a, b], join: {by: k, as_of: true, type: full}":                       "inner or left",
		"from: [a, moved], join: {by: k, within: 1s, copartitioned: true}":           "cannot place keys alike",
		"from: a, top: {n: 1, of: v, window: {session: 1h}}":                         "takes a tumbling window",
		"from: a, aggregate: {values: {n: count()}, ttl: 0s}":                        "above zero",
		"from: a, aggregate: {values: {n: count()}, ttl: 1h, window: {tumble: 1h}}":  "without a window",
		"from: a, aggregate: {values: {window_end: count()}, window: {session: 1h}}": "two output columns",
		"from: a, aggregate: {values: {n: count() where v}}":                         "true or false",
	} {
		_, err := Compile("p.yaml", withNode(node))
		require.Error(t, err, node)
		require.Regexp(t, `^p\.yaml:8: node "it": [^\n]*`+want+`[^\n]*$`, err.Error(), node)
	}
}

func TestDurations(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute, "7d": 7 * day, "1d12h": 36 * time.Hour, "0d1s": time.Second,
	} {
		plan, err := Compile("p.yaml", withNode(windowOf("tumble: "+text)))
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("%v every %[1]v", want), plan.Shapes()["it"].Parts["the window"])
	}
}
