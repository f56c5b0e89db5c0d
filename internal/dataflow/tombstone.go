package dataflow

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// routeTombstones marks the way from sources to a table whose key is given, so
// that their tombstones take it. It ends at a node that makes rows of its own.
func routeTombstones(n *node, key []string, report reporter) {
	switch step := n.Step.(type) {
	case *Source:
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

// rowFromKey spells a tombstone's key as a JSON row: one column is its text, and more are a JSON array.
func rowFromKey(key []byte, columns []string) ([]byte, error) {
	var values []json.RawMessage
	switch {
	case key == nil:
		return nil, errors.New("a tombstone needs a key")
	case len(columns) == 0:
		return nil, errors.New("a tombstone's key cannot be read: declare the columns of the Kafka key as partitioned_by")
	case len(columns) == 1:
		text, _ := json.Marshal(string(key)) // a string always encodes
		values = append(values, text)
	case json.Unmarshal(key, &values) != nil || len(values) != len(columns):
		return nil, fmt.Errorf("a tombstone's key must be a JSON array of %s", strings.Join(columns, ", "))
	}
	row := map[string]json.RawMessage{}
	for i, name := range columns {
		row[name] = values[i]
	}
	return json.Marshal(row)
}
