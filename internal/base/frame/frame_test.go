package frame

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

var sample = Format{Name: "sample", Magic: [4]byte{'T', 'E', 'S', 'T'}, Version: 2}

func appendText(t *testing.T, f Format, dst []byte, text string) []byte {
	t.Helper()
	out, err := f.Append(dst, func(dst []byte) ([]byte, error) { return append(dst, text...), nil })
	require.NoError(t, err)
	return out
}

func TestFramesConcatenate(t *testing.T) {
	texts := []string{"one", "", "three"}
	var data []byte
	for _, text := range texts {
		data = appendText(t, sample, data, text)
	}
	for _, text := range texts {
		body, rest, err := sample.Next(data)
		require.NoError(t, err)
		require.Equal(t, text, string(body))
		data = rest
	}
	require.Empty(t, data)
}

func TestEveryFlippedBitAndTruncationIsCorrupt(t *testing.T) {
	data := appendText(t, sample, nil, "some state")
	for bit := range 8 * len(data) {
		damaged := bytes.Clone(data)
		damaged[bit/8] ^= 1 << (bit % 8)
		_, _, err := sample.Next(damaged)
		require.ErrorIs(t, err, ErrCorrupt, "bit %d", bit)
		_, _, err = sample.Next(data[:bit/8])
		require.ErrorIs(t, err, ErrCorrupt, "%d bytes", bit/8)
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	newer := sample
	newer.Version = 7
	_, _, err := sample.Next(appendText(t, newer, nil, "x"))
	require.ErrorIs(t, err, ErrNewer)
	require.NotErrorIs(t, err, ErrCorrupt)
	require.ErrorContains(t, err, "sample has format version 7 and this build reads up to version 2")

	_, _, err = newer.Next(appendText(t, sample, nil, "x"))
	require.NoError(t, err)
}

func TestFailedBodyLeavesDestinationAsItWas(t *testing.T) {
	failure := errors.New("cannot encode")
	out, err := sample.Append([]byte("kept"), func([]byte) ([]byte, error) { return nil, failure })
	require.ErrorIs(t, err, failure)
	require.Equal(t, "kept", string(out))

	_, err = sample.Append(nil, func([]byte) ([]byte, error) { return nil, nil })
	require.ErrorContains(t, err, "must append")
}
