//go:build shared

package datafile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestInferredColumnsReadEverySharedFile(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(os.Getenv("VARVE_SHARED"), "data", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		sample, err := Infer(t.Context(), path)
		require.NoError(t, err)
		t.Log(filepath.Base(path), sample)
		require.GreaterOrEqual(t, loadWhole(t, path, sample.Columns), sample.Rows)
	}
}

func TestAYearOfRetailSales(t *testing.T) {
	schema, err := columnar.ParseSchema("Quantity: int64, UnitPrice: decimal(10,3), InvoiceDate: timestamp, CustomerID: int64")
	require.NoError(t, err)
	rows := 0
	path := filepath.Join(os.Getenv("VARVE_SHARED"), "data", "online-retail.csv.gz")
	require.NoError(t, Read(t.Context(), path, schema, nil, func(line int, value []byte) error {
		if rows++; line != rows+1 || !json.Valid(value) {
			t.Fatalf("row %d is %s on line %d", rows, value, line)
		}
		return nil
	}))
	require.Equal(t, 541_909, rows)
}
