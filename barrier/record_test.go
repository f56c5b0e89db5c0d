package barrier_test

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
)

// The vector that barrier-aware brokers publish.
var (
	vectorKey, _   = hex.DecodeString("00000002000a6f72646572732d6375740000000000000007")
	vectorValue, _ = hex.DecodeString("0000000001918435bd00000001918435bd2a000000000100066f72646572730000000200000000000000000000040000000001000000000000080000000000")
)

func TestPublishedVector(t *testing.T) {
	cut, ok, err := barrier.DecodeCut(vectorKey, vectorValue)
	require.NoError(t, err)
	require.True(t, ok)
	require.Equal(t, barrier.Cut{
		Group: "orders-cut", Epoch: 7, Complete: true, Offsets: barrier.Offsets{"orders": {0: 1024, 1: 2048}},
		TriggeredAt: time.UnixMilli(1724500000000).UTC(), CompletedAt: time.UnixMilli(1724500000042).UTC(),
	}, cut)
	key, value := cut.Encode()
	require.Equal(t, vectorKey, key)
	require.Equal(t, vectorValue, value)
}

func TestTombstonesAndOtherKindsAreSkipped(t *testing.T) {
	for _, r := range [][2][]byte{{vectorKey, nil}, {{0, 0, 0, 0}, {1}}, {{0, 0, 0, 77, 9}, {1}}} {
		_, ok, err := barrier.DecodeCut(r[0], r[1])
		require.NoError(t, err)
		require.False(t, ok)
	}
}

func TestShortOrNewerRecordsAreRefused(t *testing.T) {
	for n := range vectorValue {
		_, _, err := barrier.DecodeCut(vectorKey, vectorValue[:n])
		require.ErrorContains(t, err, "cut short")
	}
	_, _, err := barrier.DecodeCut(vectorKey, append([]byte{0, 1}, vectorValue[2:]...))
	require.ErrorContains(t, err, "version 1")
}

func FuzzDecodeCut(f *testing.F) {
	f.Add(vectorKey, vectorValue)
	key, value := barrier.Cut{Group: "g", Missing: []barrier.Partition{{Topic: "a", Partition: 3}}}.Encode()
	f.Add(key, value)
	f.Fuzz(func(t *testing.T, key, value []byte) {
		if cut, ok, _ := barrier.DecodeCut(key, value); ok {
			again, _, err := barrier.DecodeCut(cut.Encode())
			require.NoError(t, err)
			require.Equal(t, cut, again)
		}
	})
}
