package jsoncodec_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

var goodValues = []struct{ columnType, in, out string }{
	{"bool", `true`, `true`}, {"bool", `"false"`, `false`},
	{"int32", `-2147483648`, `-2147483648`}, {"int32", `2147483647`, `2147483647`},
	{"int64", `0`, `0`}, {"int64", `-0`, `0`}, {"int64", `17850.0`, `17850`}, {"int64", `1e1`, `10`},
	{"int64", `" +007 "`, `7`}, {"int64", `"\u0031"`, `1`}, {"int64", `null`, `null`},
	{"int64", `12345678`, `12345678`}, {"int64", `123456789`, `123456789`}, {"int64", `9999999999999999`, `9999999999999999`},
	{"int64", `228930314431312345`, `228930314431312345`}, {"uint64", `18446744073709551615`, `18446744073709551615`},
	{"float64", `0.1`, `0.1`}, {"float64", `"NaN"`, `"NaN"`}, {"float64", `"-Infinity"`, `"-Infinity"`},
	{"float64", `"Infinity"`, `"Infinity"`}, {"float64", `1E+30`, `1e+30`},
	{"decimal(10,2)", `"0.20"`, `0.20`}, {"decimal(10,2)", `-1e1`, `-10.00`},
	{"string", `"é\u00e9\ud83d\ude00\/\n\u0001\"\\"`, `"éé😀/\n\u0001\"\\"`}, {"string", `"\ud83d\u0041"`, "\"\uFFFDA\""},
	{"string", `1.50`, `"1.50"`}, {"string", `true`, `"true"`}, {"string", `""`, `""`}, {"string", `"null"`, `"null"`},
	{"bytes", `"\/+8="`, `"/+8="`}, {"bytes", `"_-8"`, `"/+8="`},
	{"date", `"1969/12/31"`, `"1969-12-31"`}, {"date(02/01/2006)", `"31/12/2024"`, `"2024-12-31"`},
	{"date(20060102)", `20241231`, `"2024-12-31"`},
	{"timestamp", `"2010-12-01 08:26:00.250+05:30"`, `"2010-12-01T02:56:00.25Z"`},
	{"timestamp(s)", `1.000000001`, `"1970-01-01T00:00:01.000000001Z"`},
	{"timestamp(ms)", `1700000000000`, `"2023-11-14T22:13:20Z"`}, {"timestamp(us)", `"-1"`, `"1969-12-31T23:59:59.999999Z"`},
	{"timestamp(1/2/2006 15:04)", `"12/1/2010 8:26"`, `"2010-12-01T08:26:00Z"`},
	{"list<int64>", `[ 1 , null,"3" ]`, `[1,null,3]`}, {"list<list<string>>", `[[ ],null,["\n","b"]]`, `[[],null,["\n","b"]]`},
	{"list<struct<x: int64, y: bool>>", `[{"z":[{}],"y":true,"x":1},{ },null]`, `[{"x":1,"y":true},{"x":null,"y":null},null]`},
	{"map<string, int64>", `{ "a" : 1 , "\u00e9\n":null,"":"3" }`, `{"a":1,"é\n":null,"":3}`}, {"map<string, bool>", `{ }`, `{}`},
	{"map<string, bool>", `null`, `null`}, {"map<string, int32>", `{"a":1,"a":2}`, `{"a":2}`},
	{"map<int64, string>", `{"-1":"a","+02":"b"}`, `{"-1":"a","2":"b"}`}, {"map<bool, date>", `{"true":"2024/01/02"}`, `{"true":"2024-01-02"}`},
	{"map<decimal(4,2), bool>", `{"1.5":true}`, `{"1.50":true}`}, {"map<bytes, int32>", `{"_-8":1}`, `{"/+8=":1}`},
	{"map<float64, int32>", `{"0.5":1,"NaN":2}`, `{"0.5":1,"NaN":2}`}, {"map<date, int32>", `{"2024/01/02":1}`, `{"2024-01-02":1}`},
	{"list<map<string, map<int32, list<bool>>>>", `[{"a":{"1":[true]},"b":null},null]`, `[{"a":{"1":[true]},"b":null},null]`},
	{"bool", `1`, `true`}, {"bool", `0`, `false`},
	{"date(days)", `19800`, `"2024-03-18"`}, {"date(days)", `-719162`, `"0001-01-01"`}, {"date(days)", `"2932896"`, `"9999-12-31"`},
	{"timestamp", `"0001-01-01"`, `"0001-01-01T00:00:00Z"`}, {"timestamp(us)", `253402300799999999`, `"9999-12-31T23:59:59.999999Z"`},
	{"timestamp(ms)", `253402300799999`, `"9999-12-31T23:59:59.999Z"`}, {"timestamp(s)", `-62135596800`, `"0001-01-01T00:00:00Z"`},
	{"timestamp(ns)", `1735725900123456789`, `"2025-01-01T10:05:00.123456789Z"`},
	{"string", `{"a": [1,"\n"]}`, `"{\"a\": [1,\"\\n\"]}"`}, {"list<string>", `[[],{}]`, `["[]","{}"]`},
	{"struct<x: int64, s: string>", `" {\"s\":\"\\u00e9\", \"x\":1} "`, `{"x":1,"s":"é"}`}, {"struct<x: int64>", `"null"`, `null`},
	{"list<struct<l: list<int64>, n: int32>>", `"[\"{\\\"l\\\":\\\"[1]\\\",\\\"n\\\":2}\",{\"n\":3}]"`, `[{"l":[1],"n":2},{"l":null,"n":3}]`},
	{"map<string, int64>", `"{\"a\":1}"`, `{"a":1}`}, {"map<int64, string>", `[[1,"a"], [ 2 , null ],[1,"c"]]`, `{"2":null,"1":"c"}`},
	{"map<int64, list<int64>>", `{"1":[1,2],"2":null,"+1":[3],"3":[],"2":[4]}`, `{"1":[3],"3":[],"2":[4]}`},
	{"list<map<string, string>>", `[{"a":"x"},{"a":"y","\u0061":null}]`, `[{"a":"x"},{"a":null}]`},
	{"map<timestamp, int32>", `{"9999-01-01":1,"9998-01-01":2}`, `{"9999-01-01T00:00:00Z":1,"9998-01-01T00:00:00Z":2}`},
	{"decimal(10,6)", `{"scale":5,"value":"BMsv"}`, `3.141590`}, {"int64", `{"value":"/w==","scale":-3}`, `-1000`},
	{"float64", `{"scale":6,"value":"AQ=="}`, `0.000001`},
}

func encodeLast(batch *columnar.Batch) string {
	return string(jsoncodec.NewEncoder(batch.Schema).AppendRow(nil, batch.Columns, batch.Rows-1))
}

func TestGoodValuesRoundTrip(t *testing.T) {
	for _, c := range goodValues {
		batch := newBatch(t, "v: "+c.columnType)
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(`{"v":`+c.in+`}`), batch), c)
		want := `{"v":` + c.out + `}`
		require.Equal(t, want, encodeLast(batch), c)

		batch.Schema[0].Type.Unit, batch.Schema[0].Type.Layout = 0, ""
		require.NoError(t, jsoncodec.NewDecoder(batch.Schema).Decode([]byte(want), batch), c)
		require.Equal(t, want, encodeLast(batch), c)
	}
}

func TestNothingAllocates(t *testing.T) {
	for _, c := range goodValues {
		batch := newBatch(t, "missing: int64, v: "+c.columnType)
		decoder, encoder := jsoncodec.NewDecoder(batch.Schema), jsoncodec.NewEncoder(batch.Schema)
		records := [][]byte{[]byte(`{"v":` + c.in + `}`), []byte(`{"\u006fther": [{"a":"é"}], "v": ` + c.in + `}`)}
		var out []byte
		allocations := testing.AllocsPerRun(20, func() {
			batch.Truncate(0)
			for row, record := range records {
				if err := decoder.Decode(record, batch); err != nil {
					t.Fatal(err)
				}
				out, _ = jsoncodec.AppendKey(encoder.AppendRow(out[:0], batch.Columns, row), batch.Columns, row)
			}
		})
		require.Zero(t, allocations, c)
	}
}

func TestBadValuesLeaveTheBatchAlone(t *testing.T) {
	for _, c := range []struct{ columnType, in, want string }{
		{"bool", `2`, "not true, false, 1 or 0"}, {"int32", `2147483648`, "out of range"},
		{"int64", `1.5`, `column "v": cannot read 1.5 as int64: not a whole number`},
		{"int64", `9223372036854775808`, "out of range"}, {"int64", `""`, "not a number"}, {"int64", `true`, "not a number"},
		{"int64", `12iii`, `column "v": invalid JSON`}, {"int64", `004`, `column "v": invalid JSON`},
		{"int64", `+1`, "invalid JSON"}, {"int64", `"` + strings.Repeat("é", 999) + `"`, "é... as int64"},
		{"uint64", `-1`, "out of range"}, {"float64", `1e999`, "out of range"}, {"float64", `NaN`, "invalid JSON"},
		{"decimal(10,2)", `0.001`, "too many digits after the point"}, {"bytes", `{}`, "not a single value"},
		{"string", "\"\xff\"", "valid UTF-8"}, {"bytes", `"a"`, "base64"}, {"bytes", `1234`, "base64"},
		{"date", `"2023-02-29"`, "no such day"}, {"timestamp", `1700000000`, "needs its unit"},
		{"timestamp(s)", `1700000000000`, "range of timestamps"}, {"timestamp(ns)", `0.5`, "finer than"},
		{"map<string, int64>", `[]`, "not an object"}, {"map<string, int64>", `{"a":1,"b":"c"}`, `cannot read "c"`},
		{"map<int64, bool>", `{"1":true,"null":true}`, `cannot read "null"`}, {"map<string, bool>", `{"a"}`, "invalid JSON"},
		{"date", `19800`, "declare date(days)"}, {"date(days)", `2932897`, "years 1 to 9999"}, {"date(days)", `1.5`, "not a whole number"},
		{"struct<x: int64>", `""`, "not JSON"}, {"struct<x: int64>", `"{} 1"`, "not JSON"}, {"list<int64>", `"\"[]\""`, "not an array"},
		{"struct<x: int64>", `"{\"x\":true}"`, `column "v.x": cannot read true`}, {"list<int64>", `"[1]\u0000"`, "not JSON"},
		{"map<int64, bool>", `[[1]]`, "not a key and a value"}, {"map<int64, bool>", `[[null,true]]`, "not a key and a value"},
		{"map<int64, bool>", `[[1,true,2]]`, "not a key and a value"}, {"map<int64, bool>", `[1]`, "not a key and a value"},
		{"decimal(10,2)", `{"scale":5,"value":"BMsv"}`, "too many digits after"}, {"int64", `{"scale":0}`, "not a single value"},
		{"int64", `{"scale":0,"value":"AQ==","unit":"m"}`, "not a single value"}, {"int64", `{"scale":0,"value":""}`, "base64"},
		{"float64", `{"scale":2000000000,"value":"AQ=="}`, "too many digits"}, {"decimal(10,2)", `"B88="`, "decimals: base64"},
		{"list<int64>", `1`, "not an array"}, {"struct<x: int64>", `[]`, "not an object"},
		{"list<struct<s: string, x: int64>>", `[null,{"s":"a","x":1},{"s":"b","x":"c"}]`, `column "v[].x": cannot read "c"`},
	} {
		batch := newBatch(t, "name: string, absent: int64, v: "+c.columnType)
		decoder := jsoncodec.NewDecoder(batch.Schema)
		require.NoError(t, decoder.Decode([]byte(`{"name":"a","absent":1}`), batch))
		before := describe(batch.Columns)
		err := decoder.Decode([]byte(`{"name":"b","v":`+c.in+`}`), batch)
		require.ErrorContains(t, err, c.want)
		require.Less(t, len(err.Error()), 250)
		require.Equal(t, before, describe(batch.Columns), c)
		require.Equal(t, 1, batch.Rows)
	}
}

func TestValuesPerRecordAreBounded(t *testing.T) {
	const width = 1024
	fields := make([]string, width-1)
	for i := range fields {
		fields[i] = fmt.Sprintf("f%d: string", i)
	}
	wide, most := "struct<"+strings.Join(fields, ", ")+">", cell.MaxPerRecord/width
	batch := newBatch(t, "l: list<"+wide+">, m: map<string, "+wide+">")
	decoder := jsoncodec.NewDecoder(batch.Schema)
	list := func(items int) string { return `"l":[` + strings.Repeat("null,", items-1) + "{}]" }
	for _, members := range []string{list(most + 1), list(most) + `,"m":{"a":null}`} {
		require.ErrorIs(t, decoder.Decode([]byte("{"+members+"}"), batch), cell.ErrTooMany)
		require.Zero(t, batch.Rows+batch.Columns[0].Children[0].Len())
	}
	require.NoError(t, decoder.Decode([]byte("{"+list(most)+"}"), batch))
	require.NoError(t, decoder.Decode([]byte("{"+list(1)+"}"), batch), "each record has its own allowance")
}

func describe(columns []*columnar.Column) string {
	var text strings.Builder
	for _, c := range columns {
		fmt.Fprintln(&text, c.Nulls, c.Ints, c.Floats, c.Decimals, c.Offsets, string(c.Data), describe(c.Children))
	}
	return text.String()
}

func nested(depth int) string {
	return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
}

var badRecords = []string{
	``, ` `, `null`, `[1,2]`, `"a"`, `{`, `{"a"`, `{"a":`, `{"a":1`, `{"a":1,`, `{"a":1,}`, `{,"a":1}`, `{"a":1}x`, `{"a":1}{}`,
	`{"a":1{"a":1}`, `{"a":1 "b":2}`, `{a:1}`, `{"a" 1}`, `{"a":-}`, `{"a":1.}`, `{"a":1e+}`, `{"a":tru}`, `{"a":nulll}`,
	`{"a":"\x"}`, `{"a":"\u12g4"}`, `{"a":"\`, `{"a":"b`, "{\"a\":\"\t\"}", "{\"\xc3\":1}", "{\"a\":\"\xed\xa0\x80\"}",
	"{\"a\":1}\x00", "\xef\xbb\xbf{}", `{"a":[1}}`, `{"a":{"b"}}`, `{"a":[1,]}`, nested(513),
}

func TestBadRecordsAreRefusedEvenWhenNothingIsRead(t *testing.T) {
	batch := newBatch(t, "")
	decoder := jsoncodec.NewDecoder(nil)
	for i, record := range badRecords {
		require.NoError(t, decoder.Decode([]byte(`{"a":1,"b":2}`), batch))
		require.Error(t, decoder.Decode([]byte(record), batch), record)
		require.Equal(t, i+1, batch.Rows)
	}
	require.NoError(t, decoder.Decode([]byte(nested(512)), batch))
}

func TestMembersAreMatchedByName(t *testing.T) {
	batch := newBatch(t, "id: int64, extra: string")
	decoder := jsoncodec.NewDecoder(batch.Schema[:1])
	for _, c := range []struct {
		record string
		want   int64
	}{
		{`{"id":1}`, 1}, {`{"id":"bad","id":2}`, 2}, {`{"\u0069d":3}`, 3}, {" {\r\n\t\"id\" : 4 } ", 4}, {`{"id":  5}`, 5},
		{`{"ID":1,"idd":1,"id":6,"extra":"x","o":{"id":1}}`, 6}, {`{"id":1,"id":null}`, 0}, {`{}`, 0},
	} {
		require.NoError(t, decoder.Decode([]byte(c.record), batch))
		require.Equal(t, c.want, batch.Columns[0].Ints[batch.Rows-1], c.record)
		require.Equal(t, c.want == 0, batch.Columns[0].IsNull(batch.Rows-1), c.record)
	}
	require.Zero(t, batch.Columns[1].Len())
}

// Far more names than the decoder can remember, many alike in their first words.
func TestPredictionNeverPicksTheWrongField(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	name := func(n int) string { return strings.Repeat("n", n%4*30) + fmt.Sprint(n) }
	const declared = 8
	var columns []string
	for n := range declared {
		columns = append(columns, name(n)+": int64")
	}
	batch := newBatch(t, strings.Join(columns, ","))
	decoder := jsoncodec.NewDecoder(batch.Schema)
	for row := range 5000 {
		var members []string
		want := map[int]int64{}
		for range random.IntN(8) {
			n := random.IntN([]int{declared, 2000}[random.IntN(2)])
			want[n] = 1 + random.Int64()>>(1+random.IntN(62))
			members = append(members, fmt.Sprintf(`"%s":%d`, name(n), want[n]))
		}
		require.NoError(t, decoder.Decode([]byte("{"+strings.Join(members, ",")+"}"), batch))
		for n, c := range batch.Columns {
			require.Equal(t, want[n], c.Ints[row], members)
		}
	}
}
