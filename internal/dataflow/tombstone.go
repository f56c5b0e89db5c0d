package dataflow

import "slices"

// routeTombstones marks the way from sources to a table whose key is given, so
// that their tombstones take it. It ends at a node that makes rows of its own.
func routeTombstones(n *node, key []string, report reporter) {
	switch step := n.Step.(type) {
	case *Source:
		if step.resolved.Key != nil {
			break
		}
		if len(step.PartitionedBy) > 0 {
			key = step.PartitionedBy
		}
		if !containsAll(step.Columns.Names(), key) {
			key = nil
		}
		if n.feedsTable && !slices.Equal(key, step.tableKey) {
			report.errorf("source %q feeds tables with different keys, so its tombstones are ambiguous: declare its Kafka key as partitioned_by", n.Name)
		}
		step.tableKey = key
	case *Filter, *Predicate, *Derive, *Select, *Merge, *Repartition, *gate:
		for _, input := range n.inputs {
			routeTombstones(input, key, report)
		}
	default:
		return
	}
	n.feedsTable = true
}
