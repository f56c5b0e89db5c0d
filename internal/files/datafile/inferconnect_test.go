package datafile

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const (
	enveloped = `{"schema":{"type":"struct","fields":[{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},` +
		`{"field":"born","type":"int32","name":"org.apache.kafka.connect.data.Date"}]},"payload":{"price":"1234","born":19800}}`
	changeEvent = `{"before":null,"after":{"price":"1234","born":[19800],"at":1735725900000001,"seen":"2025-01-01T08:05:00Z","text":"2024-03-18",` +
		`"ratio":1.5,"free":{"scale":5,"value":"BMsv"}},"source":{"db":"shop"},"op":"c"}`
	changedRow = "struct<price: string, born: list<int64>, at: int64, seen: timestamp, text: string, ratio: float64, free: string>"
)

func TestInferJSONKnowsConnectAndDebezium(t *testing.T) {
	for _, c := range []struct {
		records, columns    string
		changes, schemaless bool
		notes               map[string]string
	}{
		{enveloped, "price: decimal(38,2), born: date", false, false, nil},
		{`{"schema":"v1","payload":{"a":1}}`, "schema: string, payload: struct<a: int64>", false, false, nil},
		{`[{"a":1},{"b":true}]`, "a: int64, b: bool", false, false, nil},
		{`{"op":"edit","before":"x","after":"y"}`, "op: string, before: string, after: string", false, false, nil},
		{`{"before":null,"after":"{}","source":{"db":"shop"},"op":"c"}`, "before: string, after: string, source: struct<db: string>, op: string", true, true, nil},
		{`{"born":19800,"ratio":1.5,"__deleted":"false"}`, "born: int64, ratio: float64, __deleted: string", true, true, map[string]string{"born": "date(days)", "ratio": "decimal(p,s)"}},
		{changeEvent, "before: " + changedRow + ", after: " + changedRow + ", source: struct<db: string>, op: string", true, true, map[string]string{
			"after.price": "decimals: base64", "after.born": "date(days)", "after.at": "timestamp(us)", "after.ratio": "decimal(p,s)", "after.free": "decimal(p,s)",
		}},
	} {
		sample, err := InferJSON([][]byte{[]byte(c.records)})
		require.NoError(t, err, c.records)
		require.Equal(t, c.columns, sample.Columns.String())
		require.Equal(t, []bool{c.changes, c.schemaless}, []bool{sample.Changes, sample.Schemaless}, c.records)
		require.Len(t, sample.Notes, len(c.notes), c.records)
		for name, note := range c.notes {
			require.Contains(t, sample.Notes[name], note)
		}
		require.NoError(t, jsoncodec.Options{Arrays: true}.NewDecoder(sample.Columns).Decode([]byte(c.records), columnar.NewBatch(sample.Columns)))
	}
}

func FuzzInferJSON(f *testing.F) {
	for _, seed := range []string{enveloped, changeEvent, changeEvent + "\n" + enveloped, `[{"a":[1.5]},{"__op":"d"}]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, lines []byte) {
		sample, err := InferJSON(bytes.Split(lines, []byte("\n")))
		if err != nil {
			return
		}
		require.NotEmpty(t, sample.Columns)
		batch, decoder := columnar.NewBatch(sample.Columns), jsoncodec.NewDecoder(sample.Columns)
		for _, value := range sample.Values {
			before := batch.Rows
			if decoder.Decode(value, batch) == nil {
				require.Equal(t, before+1, batch.Rows)
			}
		}
	})
}
