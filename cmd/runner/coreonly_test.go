package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAModuleOnTheCorePackagesLinksNothingHeavy(t *testing.T) {
	t.Parallel()
	clone, err := filepath.Abs("../..")
	require.NoError(t, err)
	program := "package main\n"
	for _, core := range []string{"barrier", "columnar", "runner", "state", "statestore", "topology"} {
		program += fmt.Sprintf("import _ %q\n", "github.com/varve-stream/varve/"+core)
	}
	dir := filepath.Dir(writeFile(t, "main.go", program+"func main() {}\n"))
	goDoes := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
		printed, err := command.CombinedOutput()
		require.NoError(t, err, string(printed))
		return string(printed)
	}
	goDoes("mod", "init", "own")
	goDoes("work", "init", ".", clone)
	goDoes("build", ".")
	linked := goDoes("list", "-deps", ".")
	require.Contains(t, linked, "franz-go/pkg/kgo")
	for _, heavy := range []string{"aws", "parquet", "database/sql", "sqlite", "pgx", "kfake", "pebble", "protobuf", "cobra"} {
		require.NotContains(t, linked, heavy)
	}
}
