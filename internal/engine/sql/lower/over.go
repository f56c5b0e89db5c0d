package lower

import "github.com/varve-stream/varve/internal/engine/sql/rel"

func (l *lowering) over(n *rel.Node, _ rel.Over, _ rel.Columns) flow {
	return l.fail(n, "window functions cannot be run yet")
}
