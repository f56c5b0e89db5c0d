package jsoncodec_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

// compareUsual reads records as a source does, and also one at a time. It returns how many went together.
func compareUsual(t *testing.T, columns string, declared columnar.Schema, records []record.In) (together int) {
	options := jsoncodec.Options{Declared: declared, Arrays: true}
	got, want := newBatch(t, columns), newBatch(t, columns)
	many, one := options.NewDecoder(got.Schema), options.NewDecoder(want.Schema)
	decode := func(d *jsoncodec.Decoder, r record.In, into *columnar.Batch) error {
		d.FromDebezium = jsoncodec.IsDebeziums(r.Headers)
		return d.Decode(r.Value, into)
	}
	for len(records) > 0 {
		taken := many.DecodeUsual(records, got)
		for _, r := range records[:taken] {
			require.NoError(t, decode(one, r, want), "%s as %s", r.Value, columns)
		}
		if records, together = records[taken:], together+taken; len(records) > 0 {
			require.Equal(t, decode(one, records[0], want), decode(many, records[0], got))
			records = records[1:]
		}
	}
	require.Equal(t, want.Rows, got.Rows)
	require.Equal(t, describe(want.Columns), describe(got.Columns))
	return together
}

func TestManyRecordsReadAsOneAtATime(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	odd := append([]string{
		`{"n":1}`, `{"n":1,"v":1,"v":null}`, `{"N":1,"v":1}`, `{"other":1}`, `{}`, `[{"n":1},{"n":2}]`, `{"n":1,"v":1,"s":"a","op":"c","after":1}`,
		`{"n":1,"v":"1234","s":"a"}`, `{"n":-1,"v":2147483648,"s":1}`, `{"n":"x","v":null,"s":"a"}`, `{"n":1,"v":null,"s":"a"} `,
		envelope(structOf("n", int64Schema, "v", named("int64", "io.debezium.time.MicroTimestamp")), `{"n":1,"v":1700000000000}`),
	}, badRecords...)
	for _, usual := range goodValues {
		if compared[usual.columnType] && strings.Contains(usual.columnType, "<") {
			continue
		}
		compared[usual.columnType] = true
		var records []record.In
		for i := range 600 {
			value := usual.in
			if random.IntN(10) == 0 {
				value = goodValues[random.IntN(len(goodValues))].in
			}
			r := record.In{Value: fmt.Appendf(nil, `{"n":%d,"v":%s,"s":"%x"}`, i, value, i*i)}
			if random.IntN(10) == 0 {
				r.Value = []byte(odd[random.IntN(len(odd))])
			}
			if random.IntN(2) == 0 {
				r.Headers = []record.Header{{Key: "__debezium.context"}}
			}
			records = append(records, r)
		}
		columns := "n: int64, s: string, v: " + usual.columnType
		compareUsual(t, columns, newBatch(t, columns).Schema, records)
	}
}

func TestFlatRecordsGoTogether(t *testing.T) {
	if !vector.HasRecords {
		t.Skip("on this processor they go one at a time")
	}
	var records []record.In
	var fetched []byte
	for _, bid := range bids() {
		fetched = append(fetched, bid...)
	}
	for _, bid := range bids() {
		records, fetched = append(records, record.In{Value: fetched[:len(bid)]}), fetched[len(bid):]
	}
	declared := newBatch(t, allOfBid).Schema
	for _, columns := range []string{allOfBid, twoOfBid, "price: float64"} {
		require.Greater(t, compareUsual(t, columns, declared, records), len(records)*95/100, columns)
	}
	batch := columnar.NewBatch(declared)
	decoder := jsoncodec.Options{Declared: declared}.NewDecoder(declared)
	require.NoError(t, decoder.Decode(records[0].Value, batch))
	require.Zero(t, testing.AllocsPerRun(5, func() { batch.Truncate(0); decoder.DecodeUsual(records, batch) }))
}
