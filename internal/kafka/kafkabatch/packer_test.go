package kafkabatch

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/base/record"
)

func newPacker(partitions int32, maxBytes int, compressor kgo.Compressor) *Packer {
	return &Packer{Compressor: compressor, Layout: func(string) Layout { return Layout{partitions, maxBytes} }}
}

func TestABatchOfSeveralRecordsKeepsToItsTopicsLimit(t *testing.T) {
	const limit = 600
	packer, marks := newPacker(1, limit, nil), []record.Header{{Key: "mark", Value: []byte("1")}}
	for size := range limit {
		packer.Add(&record.Out{Topic: "t", Value: make([]byte, size*7%limit), TimestampMs: 1 << (size % 60)}, marks, 1)
	}
	total := 0
	for _, batch := range packer.Finish() {
		require.True(t, batch.Count == 1 || len(batch.Bytes) <= limit, "%d records in %d bytes", batch.Count, len(batch.Bytes))
		require.NoError(t, Loosen(batch, func(r *record.Out) {
			require.Equal(t, record.Out{Topic: "t", Value: make([]byte, total*7%limit), TimestampMs: 1 << (total % 60)}, record.Out{Topic: r.Topic, Value: r.Value, TimestampMs: r.TimestampMs})
			require.Empty(t, r.Headers)
			total++
		}))
	}
	require.Equal(t, limit, total)
}

func TestManyPartitionsHoldNoMoreOpenThanFew(t *testing.T) {
	packer, value := newPacker(500, batchBytes, nil), make([]byte, 10_000)
	for i := range int32(4000) {
		packer.Add(&record.Out{Topic: "t", Partition: i, Value: value}, nil, 1)
		require.Less(t, packer.openBytes, mostOpenBytes+2*len(value))
	}
	packer.Finish()
	require.Zero(t, packer.openBytes)
}

func TestPackingAllocatesForBatchesAndNotForRecords(t *testing.T) {
	snappy, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	require.NoError(t, err)
	packer, r := newPacker(4, batchBytes, snappy), record.Out{Topic: "t", Partition: record.ByKey, Value: bytes.Repeat([]byte("v"), 100)}
	require.Less(t, testing.AllocsPerRun(3, func() {
		for key := range int64(20_000) {
			r.Key = strconv.AppendInt(r.Key[:0], key, 10)
			packer.Add(&r, nil, 1)
		}
		packer.Finish()
	}), 40.0)
}
