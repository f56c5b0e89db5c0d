package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

// Keys take -0 for 0. Each query gives a's f as text, by a way on which that is a key.
func TestANegativeZeroKeepsItsSignInAQuery(t *testing.T) {
	for _, query := range []string{
		`SELECT id, (SELECT max(a.f::text || b.s) FROM b WHERE b.id >= a.id) AS s FROM a`,
		`SELECT id, (SELECT a.f::text FROM b WHERE b.f <= a.f LIMIT 1) AS s FROM a`,
		`SELECT id, (SELECT max(a.f::text || g.s) FROM (SELECT s FROM b WHERE b.f <= a.f GROUP BY s) g) AS s FROM a`,
		`SELECT id, (SELECT max(a.fs[1]::text || b.s) FROM b) AS s FROM a`,
		`SELECT id, (SELECT max((a.r).f::text || b.s) FROM b) AS s FROM a`,
		`SELECT id, (SELECT max((SELECT min(a.f::text || c.s || b.s) FROM b c)) || min(b.s) FROM b) AS s FROM a`,
		`SELECT id, f::text AS s FROM a WHERE EXISTS (SELECT FROM b WHERE b.f = a.f)`,
		`SELECT id, f::text AS s FROM a WHERE EXISTS (SELECT FROM b WHERE a.f::text || b.s = CASE a.id WHEN 2 THEN '0' ELSE '-0' END)`,
		`SELECT a.id, a.f::text || b.s AS s FROM a JOIN b ON a.f = b.f AND b.id = 2`,
		`SELECT a.id, a.f::text || b.s AS s FROM b JOIN a ON a.f = b.f AND b.id = 1`,
		`SELECT id, f::text || left('', n::int) AS s FROM (SELECT *, count(*) OVER (PARTITION BY f) AS n FROM a) x`,
		`SELECT id, f::text || left('', n::int) AS s FROM (SELECT *, row_number() OVER (PARTITION BY f ORDER BY id) AS n FROM a) x WHERE n <= 3`,
	} {
		for _, changes := range []string{"", ", changes: upsert, primary_key: [id]"} {
			t.Run("", func(t *testing.T) {
				job := planOf(t, "fail", fmt.Sprintf(`
  a: {source: {topic: a, columns: {id: int64, f: float64, fs: list<float64>, r: "struct<f: float64>"}%s}}
  b: {source: {topic: b, columns: {id: int64, f: float64, s: string}%[1]s}}
  q: {sql: %q}
  out: {from: q, sink: {topic: out, key: [id]}}`, changes, query))
				inputs, want := map[string][][]record.In{"a": {nil}, "b": {nil}}, map[string]string{}
				for i, zero := range []string{"-0", "0", "-0"} {
					key := fmt.Sprint(i + 1)
					for topic, log := range inputs {
						value := fmt.Appendf(nil, `{"id":%s,"f":%s.0,"fs":[%[2]s.0],"r":{"f":%[2]s.0},"s":""}`, key, zero)
						inputs[topic][0] = append(log[0], record.In{Key: []byte(key), Value: value, Offset: int64(i), TimestampMs: 1_800_000_000_000})
					}
					want[key] = fmt.Sprintf(`{"id":%s,"s":%q}`, key, zero)
				}
				c := newCluster(t, rand.New(rand.NewPCG(1, 1)), job, inputs, 1, 4000)
				c.settle(10)
				require.Equal(t, want, c.lastByKey("out"), query)
			})
		}
	}
}
