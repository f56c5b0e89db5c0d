// Package sql gives a program SQL. Importing it enables [topology.Builder.SQL], sql nodes in pipeline files, and the sql command of package cli:
//
//	import _ "github.com/varve-stream/varve/sql"
//
// It is apart from those because its parser adds about 8 MB, and cannot be linked together with pg_query_go.
package sql

import (
	_ "github.com/varve-stream/varve/internal/engine/sql" // registers itself
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// Register lets every query call a Go function by a name. Call it before the job is built.
//
// The function's parameters and result have the types that a row's fields can. It may also return an error, which makes the row
// a bad one, as a panic does. A null argument gives null without a call, unless its parameter is a pointer.
// It must give the same result for the same arguments, and be safe to call from several goroutines.
func Register(name string, function any) error { return scalar.Register(name, function) }
