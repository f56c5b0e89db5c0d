//go:build shared

package jsoncodec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// The cases are those of Nicolas Seriot's JSONTestSuite.
func TestConformance(t *testing.T) {
	lines, err := os.ReadFile(filepath.Join(os.Getenv("VARVE_SHARED"), "conformance", "json", "cases.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, lines)
	batch, ignoring := newBatch(t, ""), jsoncodec.NewDecoder(nil)
	for line := range bytes.Lines(lines) {
		var c struct {
			Name  string `json:"name"`
			Valid bool   `json:"valid"`
			Text  []byte `json:"base64"`
		}
		require.NoError(t, json.Unmarshal(line, &c))
		t.Run(c.Name, func(t *testing.T) {
			record := fmt.Appendf(nil, `{"v":%s}`, c.Text)
			err := ignoring.Decode(record, batch)
			require.Equal(t, c.Valid, err == nil, "%v", err)
			// Most strings and numbers of the suite stand alone in an array.
			element := bytes.TrimSuffix(bytes.TrimPrefix(bytes.TrimSpace(c.Text), []byte("[")), []byte("]"))
			compareWithStandardLibrary(t, c.Text, record, fmt.Appendf(nil, `{"v":%s}`, element))
		})
	}
}
