package arrowipc_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

const (
	everyType = "b: bool, i: int32, l: int64, u: uint64, f: float64, m: decimal(30,2), s: string, y: bytes, " +
		"d: date, t: timestamp, n: list<struct<x: int64, tags: list<string>>>, p: map<string, list<int64>>"
	full = `{"b":true,"i":-1,"l":2,"u":3,"f":0.5,"m":-1e25,"s":"one","y":"AAE=","d":"1960-01-01","t":"2024-01-01",` +
		`"n":[{"x":1,"tags":["a",null]},null,{}],"p":{"a":[1],"b":null}}`
)

func batchOf(t testing.TB, columns string, records ...string) *columnar.Batch {
	t.Helper()
	schema, err := columnar.ParseSchema(columns)
	require.NoError(t, err)
	batch, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for _, record := range records {
		require.NoError(t, decoder.Decode([]byte(record), batch))
	}
	return batch
}

func TestRoundTrip(t *testing.T) {
	for _, columns := range []string{everyType, ""} {
		for _, records := range [][]string{nil, {`{}`}, {full}, {`{"s":"","n":[]}`}, {full, `{}`, full}} {
			batch := batchOf(t, columns, records...)
			stream, err := arrowipc.Append([]byte("odd"), batch)
			require.NoError(t, err)
			require.Equal(t, "odd", string(stream[:3]))
			got, err := arrowipc.Read(stream[3:])
			require.NoError(t, err)
			clear(stream)
			require.Equal(t, len(records), got.Rows)
			require.True(t, got.Schema.Equal(batch.Schema))
			require.True(t, array.RecordEqual(batch.Record(), got.Record()), records)

			require.NoError(t, jsoncodec.NewDecoder(got.Schema).Decode([]byte(full), got))
			require.True(t, array.RecordEqual(batchOf(t, columns, append(records, full)...).Record(), got.Record()), records)
		}
	}
}

func TestReadJoinsTheBatchesOfAStream(t *testing.T) {
	record := batchOf(t, everyType, full, `{}`).Record()
	var stream bytes.Buffer
	writer := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()))
	require.NoError(t, writer.Write(record))
	require.NoError(t, writer.Write(record))
	require.NoError(t, writer.Close())
	got, err := arrowipc.Read(stream.Bytes())
	require.NoError(t, err)
	require.True(t, array.RecordEqual(batchOf(t, everyType, full, `{}`, full, `{}`).Record(), got.Record()))
}

func TestDamagedStreamsAreRefused(t *testing.T) {
	stream, err := arrowipc.Append(nil, batchOf(t, "s: string", `{"s":"exactly twenty-seven bytes!"}`))
	require.NoError(t, err)
	for size := range stream {
		_, err := arrowipc.Read(stream[:size])
		require.Error(t, err, size)
	}
	length := func(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }
	for want, damaged := range map[string][]byte{
		"Arrow's marker":         []byte(`{"this":"is JSON"}`),
		"follow its end":         append(bytes.Clone(stream), 0),
		"longer than the stream": bytes.Replace(stream, length(27), length(1<<40), 1),
	} {
		_, err := arrowipc.Read(damaged)
		require.ErrorContains(t, err, want)
	}
}

func BenchmarkMillionRows(b *testing.B) {
	batch := batchOf(b, "s: string, l: int64, f: float64", full)
	batch.AppendRows(batchOf(b, batch.Schema.String(), full), make([]int32, 999_999))
	stream, err := arrowipc.Append(nil, batch)
	require.NoError(b, err)
	b.Run("append", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			stream, err = arrowipc.Append(stream[:0], batch)
			require.NoError(b, err)
		}
	})
	b.Run("read", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(stream)))
		for b.Loop() {
			_, err := arrowipc.Read(stream)
			require.NoError(b, err)
		}
	})
}
