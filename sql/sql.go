// Package sql gives a program SQL. Importing it enables [topology.Builder.SQL], sql nodes in pipeline files, and the sql command of package cli:
//
//	import _ "github.com/varve-stream/varve/sql"
//
// It is apart from those because its parser adds about 4 MB, and cannot be linked together with pg_query_go.
package sql

import (
	_ "github.com/varve-stream/varve/internal/engine/sql" // registers itself
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// Register lets queries call a Go function by a name. Call it before the job is built.
func Register(name string, function any) error { return scalar.Register(name, function) }
