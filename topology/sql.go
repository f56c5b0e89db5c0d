package topology

import "github.com/varve-stream/varve/internal/engine/pipeline"

// SQL adds a node that keeps the answer to a query up to date. The query reads other nodes by their names.
// The program must import github.com/varve-stream/varve/sql.
func (b *Builder) SQL(name, query string) Stream {
	if pipeline.SQL == nil {
		b.refuse(name, pipeline.ErrNoSQL.Error())
		b.lacksSQL = true
		return b.add(name, nil)
	}
	return b.add(name, pipeline.SQL(query))
}
