package datafile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// loadWhole fails on a bad record, and returns the number of rows.
func loadWhole(t *testing.T, path string, schema columnar.Schema) (rows int) {
	decoder, batch := jsoncodec.NewDecoder(schema), columnar.NewBatch(schema)
	require.NoError(t, Read(t.Context(), path, schema, nil, func(_ int, value []byte) error {
		rows++
		batch.Truncate(0)
		return decoder.Decode(value, batch)
	}))
	return rows
}

func TestInferredColumnsLoadTheirFile(t *testing.T) {
	for _, c := range []struct{ content, columns, note string }{
		{"v,n,p,f,b\n007,1,2.5,0.123456,TRUE\n8,NA,$3,1e-3,false\n", "v: string, n: int64, p: decimal(18,4), f: float64, b: bool", ""},
		{"Sales, draft\n\nv;p\nx;1,5\ny;1.234,25\nTotal;1.235,75\n", "v: string, p: decimal(18,4)", ""},
		{",v,w\n0,17850.0,a\n1,,b\n", "v: int64, w: string", ""},
		{"v,t\n3 Apr 2021,4/13/21 8:26\n2021-04-04,4/3/21 9:00\n", "v: date, t: timestamp", ""},
		{"v\n03/04/2021\n", "v: string", "date(02/01/2006) if the day comes first, or date(01/02/2006)"},
		{"v\n\"1,234\"\n", "v: string", "could mean"},
		{"v\n1.23457E+11\n", "v: float64", "dropped its last digits"},
		{"v\n123456789012345678901\n", "v: string", "too long"},
		{"v\n+4930123456\n", "v: string", ""},
		{"v,w\n", "v: string, w: string", "no values"},
		{`{"v":1517365101235,"s":"12"}`, "v: int64, s: string", "timestamp(ms)"},
		{`[{"v":1},{"v":"a"}]`, "v: string", "mixes"},
		{`[{"v":1,"w":true},{"v":[1]}]`, "w: bool", "left out"},
		{`[{"v":"03/04/2021"},{"v":"25/4/2021"}]`, "v: date(2/1/2006)", ""},
		{`[{"z":{"a":[1,null]},"m":{"a:b":1}},{"z":{"t":"2021-04-03T01:02:03Z"}}]`, "z: struct<a: list<int64>, t: timestamp>, m: map<string, int64>", ""},
	} {
		path := write(t, "a", c.content)
		sample, err := Infer(t.Context(), path)
		require.NoError(t, err, c.content)
		require.Equal(t, c.columns, sample.Columns.String(), c.content)
		require.Contains(t, sample.Notes["v"], c.note)
		require.Equal(t, c.note == "", sample.Notes["v"] == "", c.content)
		require.Equal(t, sample.Rows, loadWhole(t, path, sample.Columns), c.content)
	}
}

func TestInferJSONPassesOverOtherRecords(t *testing.T) {
	sample, err := InferJSON([][]byte{nil, []byte("{oops"), []byte(`{"a":1}`)})
	require.NoError(t, err)
	require.Equal(t, "a: int64", sample.Columns.String())
	require.Equal(t, 1, sample.Rows)
	_, err = InferJSON(nil)
	require.ErrorContains(t, err, "no columns")
}
