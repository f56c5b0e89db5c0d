package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

func aggregateOf(t *testing.T, valueType, by, calls string) *job {
	return start(t, planOf(t, "dead_letter", `
  in: {source: {topics: [in, other], columns: {k: int64, v: "`+valueType+`"}, partitioned_by: `+by+`}}
  totals: {from: in, aggregate: {by: `+by+`, values: {`+calls+`}}}
  out: {from: totals, sink: {topic: out}}`))
}

func rowsOf(vs ...string) (rows []string) {
	for _, v := range vs {
		rows = append(rows, `{"k":1,"v":`+v+`}`)
	}
	return rows
}

func TestEveryFunctionOnEveryType(t *testing.T) {
	// Each type gets null, high, low, high, low and null.
	for _, c := range []struct{ valueType, low, high, sum, avg string }{
		{"bool", "false", "true", "", ""},
		{"int32", "-1", "2147483647", "4294967292", "1073741823"},
		{"int64", "-9007199254740993", "9007199254740994", "2", "0.5"},
		{"uint64", "1", "18446744073709551615", "36893488147419103232", "9223372036854776000"},
		{"float64", "-0.25", "1.5", "2.5", "0.625"},
		{"decimal(4,2)", "-0.11", "99.99", "199.76", "49.94"},
		{"string", `""`, `"é"`, "", ""},
		{"bytes", `"AA=="`, `"/w=="`, "", ""},
		{"date", `"1969-12-31"`, `"2024-02-29"`, "", ""},
		{"timestamp", `"1969-12-31T23:59:59.5Z"`, `"2024-02-29T00:00:00Z"`, "", ""},
		{"list<string>", `[]`, `["a",null]`, "", ""},
		{"struct<x: int64>", `{"x":null}`, `{"x":1}`, "", ""},
	} {
		t.Run(c.valueType, func(t *testing.T) {
			calls := "rows: count(), n: count(v), distinct: count_distinct(v), first: first(v), last: last(v)"
			want := fmt.Sprintf(`{"k":1,"rows":6,"n":4,"distinct":2,"first":%s,"last":%s`, c.high, c.low)
			empty := `{"k":null,"rows":1,"n":0,"distinct":0,"first":null,"last":null`
			if !strings.Contains(c.valueType, "<") {
				calls, want, empty = calls+", min: min(v), max: max(v)", want+`,"min":`+c.low+`,"max":`+c.high, empty+`,"min":null,"max":null`
			}
			if c.sum != "" {
				calls, want, empty = calls+", sum: sum(v), avg: avg(v)", want+`,"sum":`+c.sum+`,"avg":`+c.avg, empty+`,"sum":null,"avg":null`
			}
			j := aggregateOf(t, c.valueType, "k", calls)
			j.send("in", rowsOf("null", c.high, c.low)...).send("in", "{}").commit()
			j.crash()
			require.Equal(t, []string{"1 " + want + "}"}, j.send("in", rowsOf(c.high, c.low, "null")...).commit().lines("out"))
			require.Equal(t, []string{want + "}", empty + "}"}, j.dump("totals"))
			idle := j.commit()
			require.Empty(t, idle.Output)
			require.Empty(t, idle.State)

			asKey := aggregateOf(t, c.valueType, "v", "n: count()")
			asKey.send("in", rowsOf("null", c.high, c.low)...).commit()
			asKey.crash()
			require.ElementsMatch(t, []string{`{"v":null,"n":1}`, `{"v":` + c.low + `,"n":1}`, `{"v":` + c.high + `,"n":2}`},
				asKey.send("in", rowsOf(c.high)...).dump("totals"))
		})
	}
}

func TestOverflowCostsOnlyItsRow(t *testing.T) {
	const twoTo126 = "85070591730234615865843651857942052864"
	nines := strings.Repeat("9", 38)
	for _, c := range []struct{ valueType, first, bad, last, sum string }{
		{"int64", "9223372036854775806", "2", "1", "9223372036854775807"},
		{"int64", "-9223372036854775807", "-2", "-1", "-9223372036854775808"},
		{"int64", "-9223372036854775808", "-9223372036854775808", "0", "-9223372036854775808"},
		{"decimal(38,0)", nines[1:] + "8", "2", "1", nines},
		{"decimal(38,0)", "-" + nines, "-" + nines, nines, "0"},
		{"decimal(38,0)", twoTo126, twoTo126, "0", twoTo126},
		{"decimal(38,0)", "-" + twoTo126, "-" + twoTo126, "0", "-" + twoTo126},
	} {
		for size := 1; size <= 4; size++ {
			j := aggregateOf(t, c.valueType, "k", "n: count(), sum: sum(v), divisible: count(1 % k)")
			for batch := range slices.Chunk(append([]string{`{"k":0}`}, rowsOf(c.first, c.bad, c.last)...), size) {
				j.send("in", batch...)
			}
			sealed := j.commit()
			require.Equal(t, []string{`1 {"k":1,"n":2,"sum":` + c.sum + `,"divisible":2}`}, sealed.lines("out"))
			require.Equal(t, []string{`- {"k":0}`, "- " + rowsOf(c.bad)[0]}, sealed.lines(deadLetters))
			require.Equal(t, "2", headersOf(sealed.records(deadLetters)[1])["varve-offset"])
		}
	}
}

func TestFirstAndLastGoByOffsetInATopicAndByTimeAcrossTopics(t *testing.T) {
	at := func(ms int64) record.In {
		return record.In{Value: fmt.Appendf(nil, `{"k":1,"v":%d}`, ms), TimestampMs: ms}
	}
	const calls = "first: first(v), last: last(v)"
	j := aggregateOf(t, "int64", "k", calls)
	require.NoError(t, j.process("in", at(20), at(30), at(10), at(15)))
	require.Equal(t, []string{`{"k":1,"first":20,"last":15}`}, j.dump("totals"))

	records := map[string][]record.In{"in": {at(2), at(4)}, "other": {at(1), at(3)}}
	for _, topics := range [][]string{{"in", "other"}, {"other", "in"}} {
		j := aggregateOf(t, "int64", "k", calls)
		for _, topic := range topics {
			require.NoError(t, j.process(topic, records[topic]...))
		}
		require.Equal(t, []string{`{"k":1,"first":1,"last":4}`}, j.dump("totals"))
	}
}

func TestLastsOfOneRowKeepOneOrderKey(t *testing.T) {
	records := make([]record.In, 1000)
	for i := range records {
		records[i] = record.In{Offset: int64(i), Value: fmt.Appendf(nil, `{"k":%d,"n":%d}`, i%500, i)}
	}
	bytesPerKey := func(values string) int64 {
		j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: int64, n: int64}, partitioned_by: k}}
  latest: {from: in, aggregate: {by: k, values: {`+values+`}}}
  out: {from: latest, sink: {topic: out}}`))
		require.NoError(t, j.Process(t.Context(), 0, records))
		return j.StateBytes() / 500
	}
	// A value takes 9 bytes and its order 2. An order key would take 35.
	require.LessOrEqual(t, bytesPerKey("a: last(n), b: last(n + 1), c: last(n + 2)")-bytesPerKey("a: last(n)"), int64(2*11))
}

func TestDumpRefusesANodeWithoutState(t *testing.T) {
	j := aggregateOf(t, "int64", "k", "n: count()")
	require.ErrorContains(t, j.Dump("total", nil), `did you mean "totals"?`)
	require.ErrorContains(t, j.Dump("out", nil), "no node with state")
}

func TestDecodeAndAggregateDoNotAllocatePerRecord(t *testing.T) {
	j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: string, n: int64, price: decimal(10,2), at: timestamp}, partitioned_by: k}}
  known: {from: in, filter: n != nil && n % 9 != 0}
  priced: {from: known, derive: {amount: n * price}}
  totals:
    from: priced
    aggregate: {by: k, values: {a: count(), b: sum(amount), c: avg(n), d: max(at), e: last(k), f: count_distinct(n)}}
  out: {from: totals, sink: {topic: out}}`))
	records := make([]record.In, 5000)
	for i := range records {
		records[i].Value = fmt.Appendf(nil, `{"k":"key %d","n":%d,"price":1.25,"at":"2024-01-01 10:00:00","other":[1]}`, i%700, i%50)
	}
	ctx := t.Context()
	perRecord := testing.AllocsPerRun(5, func() { require.NoError(t, j.Process(ctx, 0, records)) }) / float64(len(records))
	t.Logf("%.4f allocations per record", perRecord)
	require.Less(t, perRecord, 0.05)
	require.NotEmpty(t, j.commit().Output)
}
