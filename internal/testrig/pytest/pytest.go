// Package pytest runs Python for tests that check our files and records against other libraries.
package pytest

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Run runs the Python source in script, with args as sys.argv[1:], and returns
// what it printed. It uses $VARVE_PYTHON, or python3. A failure ends the test.
func Run(t testing.TB, script string, args ...string) (stdout string) {
	t.Helper()
	python := cmp.Or(os.Getenv("VARVE_PYTHON"), "python3")
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), python, append([]string{"-X", "utf8", "-c", script}, args...)...)
	command.Stderr = &stderr
	printed, err := command.Output()
	if err == nil {
		return string(printed)
	}
	if exec.CommandContext(t.Context(), python, "-c", "import pyarrow, duckdb, duckdb_extension_tpch, confluent_kafka, grpc_tools").Run() != nil {
		t.Fatalf("this test needs Python packages: run `%s -m pip install -r scripts/test-requirements.txt`, or set VARVE_PYTHON to a Python that has them\n%v\n%s",
			python, err, &stderr)
	}
	t.Fatalf("the Python script failed: %v\n%s%s", err, printed, &stderr)
	return ""
}
