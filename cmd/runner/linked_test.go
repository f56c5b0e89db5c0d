package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each of these is one import away, in a module that we already require, and every first build would compile it.
func TestTheBinaryLinksNoLargeTreeThatItDoesNotNeed(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	printed, err := list.Output()
	require.NoError(t, err)
	linked := string(printed)
	require.Contains(t, strings.Fields(linked), "github.com/twmb/franz-go/pkg/kgo")
	for _, tree := range []string{
		"modernc.org/", "jackc/pgx", "chromedp", "google.golang.org/grpc", "testify", "net/http/httptest", "internal/testrig",
		"arrow/compute", "arrow/flight", "v17/parquet", "parquet-go/parquet-go\n", "expr-lang/expr/compiler",
	} {
		require.NotContains(t, linked, tree)
	}
}
