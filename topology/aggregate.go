package topology

import (
	"slices"
	"time"

	aggregateop "github.com/varve-stream/varve/internal/engine/ops/aggregate"
)

// Aggregate says what an aggregate computes.
type Aggregate struct {
	By []string
	// Values are calls of count, sum, min, max, avg, first, last and
	// count_distinct, as in As("total", "sum(price * quantity)"). A condition
	// can follow, as in As("refunds", "count() where price < 0").
	Values []Column
	// Window, unless it is zero, computes the values for each window of time.
	Window Window
	// TTL, without a window, forgets a key that has had no row for this long by the wall clock.
	TTL time.Duration
}

// Aggregate adds a node that keeps values per key. Without a window it emits each
// changed key once per commit; with one, each window when it closes.
func (s Stream) Aggregate(name string, aggregate Aggregate) Stream {
	return s.then(name, &aggregateop.Aggregate{
		By: slices.Clone(aggregate.By), Values: assignments(aggregate.Values), Window: aggregate.Window.orNil(), TTL: aggregate.TTL,
	})
}
