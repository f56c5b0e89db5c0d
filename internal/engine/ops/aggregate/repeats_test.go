package aggregate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func TestRepeatedKeysAreLookedUpOnceAndGetTheSameGroups(t *testing.T) {
	const rows = 1000
	schema, random := columnar.Schema{{Name: "a", Type: op.Int64Type}, {Name: "b", Type: op.Int64Type}}, rand.New(rand.NewPCG(1, 2))
	quick, plain := keyed.New("quick", schema, nil), keyed.New("plain", schema, nil)
	for name, c := range map[string]struct {
		keys    int64
		odd     func(a, b *columnar.Column)
		isQuick bool
	}{
		"few keys":           {10, func(_, _ *columnar.Column) {}, true},
		"many keys":          {1000, func(_, _ *columnar.Column) {}, false},
		"a null":             {10, func(a, _ *columnar.Column) { a.Ints[0], a.Nulls = 0, []bool{true} }, false},
		"two that mix alike": {10, func(a, b *columnar.Column) { a.Ints[0], b.Ints[0], a.Ints[1], b.Ints[1] = 0, 0, 1, 0x61c8864680b583eb }, false},
	} {
		key := columnar.NewBatch(schema).Columns
		for range rows {
			key[0].Ints, key[1].Ints = append(key[0].Ints, random.Int64N(c.keys)), append(key[1].Ints, random.Int64N(3))
		}
		c.odd(key[0], key[1])
		var r repeats
		got, want := make([]int32, rows), make([]int32, rows)
		r.intern(quick, key, got)
		plain.Intern(key, want)
		require.Equal(t, want, got, name)
		require.Equal(t, c.isQuick, len(r.ids) > 0 && len(r.ids) < rows/10, name)
	}
}
