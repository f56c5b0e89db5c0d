package topology

import (
	"slices"
	"time"

	aggregateop "github.com/varve-stream/varve/internal/engine/ops/aggregate"
)

// Aggregate says what an aggregate computes.
type Aggregate struct {
	By []string
	// Values are calls of count, sum, min, max, avg, first, last, count_distinct,
	// median, percentile, stddev, variance, approx_percentile and
	// approx_count_distinct, as in As("total", "sum(price * quantity)"). A condition
	// can follow, as in As("refunds", "count() where price < 0").
	Values []Column
	// Window, unless it is zero, computes the values for each window of time.
	Window Window
	// TTL, without a window, forgets a key that has had no row for this long by the wall clock.
	TTL time.Duration
}

// Aggregate adds a node that keeps values per key. Without a window it emits each
// changed key once per commit; with one, each window when it closes. Over a table
// it follows changes and removals, and takes no Window, TTL, first or last.
func (s Stream) Aggregate(name string, aggregate Aggregate) Stream {
	return s.then(name, &aggregateop.Aggregate{
		By: slices.Clone(aggregate.By), Values: assignments(aggregate.Values), Window: aggregate.Window.orNil(), TTL: aggregate.TTL,
	})
}

// Distinct adds a node that keeps one of each row. That of a stream is a stream, and that of a table a table.
func (s Stream) Distinct(name string) Stream { return s.then(name, &aggregateop.Distinct{}) }
