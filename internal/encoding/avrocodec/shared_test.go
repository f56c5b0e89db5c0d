//go:build shared

package avrocodec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func TestApacheSample(t *testing.T) {
	folder := filepath.Join(os.Getenv("VARVE_SHARED"), "conformance", "avro")
	want, err := os.ReadFile(filepath.Join(folder, "weather.json"))
	require.NoError(t, err)
	file, err := os.Open(filepath.Join(folder, "weather.avro"))
	require.NoError(t, err)
	defer file.Close()
	var got []string
	require.NoError(t, ReadContainer(file, func(b *columnar.Batch) error {
		for row := range b.Rows {
			got = append(got, string(jsoncodec.NewEncoder(b.Schema).AppendRow(nil, b.Columns, row)))
		}
		return nil
	}))
	require.Equal(t, strings.Fields(string(want)), got)
}
