package exec

import (
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// isLoaded reports that all which the node's inputs held at first has reached it.
func (s *instance) isLoaded() bool {
	switch {
	case s.refill != nil, s.spreading:
		return false
	case s.tracker != nil:
		return s.tracker.IsLoaded()
	case s.exchange != nil:
		heard := s.exchange.Heard()
		return len(heard) > 0 && !slices.ContainsFunc(heard, func(from exchange.Sender) bool { return !from.Loaded })
	}
	return !s.remainder.isLeft() && !slices.ContainsFunc(s.previous, func(from *instance) bool { return !from.isLoaded() })
}

func (s *instance) awaitsTable() bool {
	return slices.ContainsFunc(s.AwaitsTables, func(table *plan.Node) bool { return !s.partition.instanceOf[table].isLoaded() })
}

// AwaitsTable reports that an input's rows must wait until a table has been read.
func (p *Partition) AwaitsTable(input int) bool {
	return slices.ContainsFunc(p.readers[input], (*instance).awaitsTable)
}

// EndTables takes it that the tables have been read as far as they can be.
func (p *Partition) EndTables() {
	for _, source := range p.sources {
		for _, topic := range source.tracker.Topics {
			source.tracker.Clock(topic).Loaded = source.LoadsFirst
		}
	}
}

// Admits counts the first records of a repartition that need not wait for a table. Their senders have seen it
// loaded, so it is on its way here, unless they sent the rows before the job had the table, and an epoch now stops it.
func (p *Partition) Admits(topic string, records []record.In, aligning int64) int {
	isComing := func(other *instance) bool { return other.LoadsFirst && !other.exchange.IsAligned(aligning) }
	if !p.exchanges[topic].awaitsTable() || aligning != exchange.NoEpoch && !slices.ContainsFunc(slices.Collect(maps.Values(p.exchanges)), isComing) {
		return len(records)
	}
	for i, r := range records {
		if p.exchanges[topic].exchange.HoldsRows(r.Value) {
			return i
		}
	}
	return len(records)
}
