package scalar_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

var registerAll = sync.OnceValue(func() error {
	type point struct {
		X int64 `varve:"x"`
	}
	return errors.Join(
		scalar.Register("Halve", func(x float64) float64 { return x / 2 }),
		scalar.Register("or_none", func(s *string, n int8) *string {
			if s == nil {
				return new(fmt.Sprint("none ", n))
			}
			return nil
		}),
		scalar.Register("inverse", func(n int) (int, error) {
			if n < 0 {
				return 0, errors.New("negative")
			}
			return 6 / n, nil
		}),
		scalar.Register("fields_of", strings.Fields),
		scalar.Register("weekday_of", func(t time.Time) string { return t.Weekday().String() }),
		scalar.Register("point_at", func(x int64) point { return point{x} }),
		scalar.Register("answer", func() int { return 42 }),
	)
})

func TestAGoFunctionIsAScalarFunction(t *testing.T) {
	require.NoError(t, registerAll())
	for source, want := range map[string]string{
		`halve(3)`: "1.5", `HALVE(0.5)`: "0.25", `halve('5')`: "2.5", `halve(NULL)`: null, `answer() + 1`: "43", `(point_at(7)).x`: "7",
		`or_none(NULL, 1)`: "none 1", `or_none('a', 1)`: null, `or_none(NULL, 300)`: failed, `fields_of(' a b')`: "{a,b}", `weekday_of(DATE '2024-02-29')`: "Thursday",
		`inverse(k)`: "FAIL|6|3|2|FAIL|FAIL|0|FAIL|NULL", `CASE WHEN k > 0 THEN inverse(k) ELSE -1 END`: "-1|6|3|2|-1|-1|0|-1|-1",
	} {
		e := mustType(t, source)
		require.Equal(t, split(want), answers(t, e, everyRow(t, rel.Reads(e))), source)
	}
	for source, want := range map[string]string{`halve(s)`: "cannot call halve(text): it is func(float64) float64", `halve()`: "cannot call", `inverse(1.5)`: "cannot call", `halfe(1)`: `"halve"`} {
		_, err := typed(source)
		require.ErrorContains(t, err, want)
	}
}

func TestRegisterRefuses(t *testing.T) {
	require.NoError(t, registerAll())
	fine := func(int) int { return 0 }
	for name, want := range map[string]string{"halve": "already registered", "LOWER": "SQL already has", "sum": "SQL already has", "now": "SQL already has", "lag": "SQL already has", "a b": "a name is"} {
		require.ErrorContains(t, scalar.Register(name, fine), want)
	}
	for _, fn := range []any{nil, 1, (func() int)(nil), func() {}, func(...int) int { return 0 }, func() (int, int) { return 0, 0 }, func(chan int) int { return 0 }, func() error { return nil }} {
		require.ErrorContains(t, scalar.Register("refused", fn), `registering the function "refused"`)
	}
}
