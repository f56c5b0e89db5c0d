package record

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBufferGivesBackWhatItWasGiven(t *testing.T) {
	records := []Out{
		{Topic: "a", Partition: ByKey, Key: []byte{}, Value: nil},
		{Topic: "b", Partition: 300, Value: []byte{}, TimestampMs: 1 << 45, Headers: []Header{{"", nil}, {"k", []byte{}}, {"k", []byte("v")}}},
	}
	for size := blockBytes - 70; size < blockBytes+2; size++ {
		records = append(records, Out{Topic: "a", Key: []byte("k"), Value: bytes.Repeat([]byte{byte(size)}, size)}, records[1])
	}
	var b Buffer
	for range 2 {
		for _, r := range records {
			b.Add(r)
		}
		require.Equal(t, len(records), b.Len())
		require.Equal(t, records, slices.Collect(b.All()))
		b.Recycle()
		require.Empty(t, slices.Collect(b.All()))
	}
}
