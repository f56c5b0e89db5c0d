package starter

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/files/datafile"
)

func pipelineFor(t *testing.T, lines string) string {
	sample, err := datafile.InferJSON(bytes.Split([]byte(lines), []byte("\n")))
	require.NoError(t, err)
	return Pipeline(Found{Sample: sample, Topic: "rows"})
}

func TestEventTimeIsAColumnThatEveryRowCanGoBy(t *testing.T) {
	require.Contains(t, pipelineFor(t, `{"until":"9999-12-31T00:00:00Z","closed":"2025-01-01T00:00:00Z","at":"2025-01-01T00:00:00Z"}
{"until":"2025-01-01T00:00:00Z","closed":null,"at":"2025-01-01T00:00:01Z"}`), "event_time: {column: at}")
}

func TestChangesAreCountedAndNeverSummed(t *testing.T) {
	for _, event := range []string{
		`{"before":null,"after":{"price":1.5},"source":{"db":"shop"},"op":"c"}`,
		`{"price":1.5,"seen":"2025-01-01T00:00:00Z","__op":"c"}`,
	} {
		pipeline := pipelineFor(t, event)
		require.Regexp(t, `by: \[_*op\]\s+values:\s+changes: count\(\)\n  output:`, pipeline)
		require.Contains(t, pipeline, "#   date          date(days)\n")
		require.NotContains(t, pipeline, "event_time")
	}
}
