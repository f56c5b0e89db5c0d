package topology

import sinkop "github.com/varve-stream/varve/internal/engine/ops/sink"

// Change is what happened to one row of a table. Before is nil for a new row, and After for one that was removed.
type Change[T any] struct {
	Before *T `varve:"before"`
	After  *T `varve:"after"`
}

// ChangesOf adds a node that gives a table's changes as a stream, for [Map], [FlatMap], [Where] and [PerKey].
// A row that changes several times in one commit gives one Change. PerKey's By can name the table's key.
func ChangesOf[T any](table Typed[T], name string) Typed[Change[T]] {
	return Rows[Change[T]](table.then(name, &sinkop.Events{}))
}
