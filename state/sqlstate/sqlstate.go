// Package sqlstate keeps keyed state in a table of your own, in PostgreSQL or
// SQLite. Open the database with a driver that you import:
// github.com/jackc/pgx/v5/stdlib, or modernc.org/sqlite.
//
// The table has a unique key of the node's By columns, and a column for each field
// of the state's struct, under the same names. Other columns are left alone.
//
// Reads are batched. A write is recorded in the job's commit and applied after it,
// so the table never shows a value that was aborted, and may be a commit behind.
// A restore cannot take the table back.
package sqlstate

import (
	"database/sql"

	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/state"
)

// Value declares state that is a row of a table, named as TABLE or SCHEMA.TABLE.
// One node of one job may write a table.
func Value[T any](db *sql.DB, table string) *state.ValueState[T] {
	return declare[T](db, table, false)
}

// View declares the rows of a table that something else writes. A node with no
// other state takes its input where it is, with no repartition.
func View[T any](db *sql.DB, table string) *state.ValueView[T] {
	return declare[T](db, table, true).ReadOnly()
}

func declare[T any](db *sql.DB, name string, readOnly bool) *state.ValueState[T] {
	return state.Value[T](name, scope.NewOption(func(s *scope.Settings) { s.External, s.ReadOnly = newTable(db, name), readOnly }))
}
