package datafile

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

// Read is ReadRows for tests that need only a row's number.
func Read(ctx context.Context, path string, schema columnar.Schema, progress func(read, total int64), each func(int, []byte) error) error {
	return ReadRows(ctx, path, schema, progress, func(at Place, value []byte) error { return each(at.Number, value) })
}

func TestTextHasLinesAndBinaryFilesRows(t *testing.T) {
	for content, want := range map[string]string{"PARENT\n\n1\n": ", line 3", "\n{}": ", line 2", typedFiles(t)[0]: ", row 1"} {
		path, got := write(t, "a", content), ""
		require.NoError(t, ReadRows(t.Context(), path, nil, nil, func(at Place, _ []byte) error {
			got = at.String()
			return nil
		}))
		require.Equal(t, path+want, got)
	}
	_, _, err := read(t, "a.parquet", "", "")
	require.ErrorContains(t, err, "the file is empty")
}
