package columnar_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func TestNestingIsBounded(t *testing.T) {
	for _, level := range []string{"list<", "struct<a: ", "map<string, "} {
		nested := func(depth int) string { return strings.Repeat(level, depth) + "bool" + strings.Repeat(">", depth) }
		_, err := columnar.ParseType(nested(256))
		require.NoError(t, err, "state may hold this")
		for _, depth := range []int{257, 50_000} {
			_, err = columnar.ParseSchema("deep: " + nested(depth))
			require.EqualError(t, err, `column "deep": the type nests too deep: flatten it to 32 levels or fewer`)
		}
	}
}
