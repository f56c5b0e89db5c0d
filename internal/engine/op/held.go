package op

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Held is an operator and the tables that it has made.
type Held struct {
	Operator Operator
	Tables   []*keyed.Table
}

// NewTable adds a table to the node's state.
func (h *Held) NewTable(name string, key, values columnar.Schema) *keyed.Table {
	h.Tables = append(h.Tables, keyed.New(name, key, values))
	return h.Tables[len(h.Tables)-1]
}

// StoredTables are those that a load fills.
func (h *Held) StoredTables() []*keyed.Table {
	if scoped, ok := h.Operator.(Scoped); ok {
		return slices.Concat(h.Tables, scoped.UserState().FormerTables())
	}
	return h.Tables
}

// FinishLoad follows the filling of the tables.
func (h *Held) FinishLoad() error {
	if loader, ok := h.Operator.(Loader); ok {
		if err := loader.Loaded(); err != nil {
			return err
		}
	}
	h.Reindex()
	return nil
}

// Reindex has the operator take note of all its rows anew.
func (h *Held) Reindex() {
	if stateful, ok := h.Operator.(Stateful); ok {
		stateful.Forget()
		stateful.Index((*keyed.Table).Live)
	}
}

// Size counts the rows in memory, and about how many bytes they take.
func (h *Held) Size() (rows, bytes int64) {
	for _, table := range h.Tables {
		rows += int64(table.Len())
		bytes += table.Bytes()
	}
	return rows, bytes
}

// Reshare takes one of count partitions' share of what every partition held that belongs to no key.
func (h *Held) Reshare(before []*Held, partition, count int32) {
	var scopes []*scope.Scope
	for _, old := range before {
		scopes = append(scopes, old.Operator.(Scoped).UserState())
	}
	h.Operator.(Scoped).UserState().Reshare(scopes, int(partition), int(count))
}
