package dataflow

import "fmt"

// NodeFigures are a node's counts of rows since they were last taken, and the size of its state.
type NodeFigures struct {
	In, Out, Bad, Late    int64
	StateRows, StateBytes int64
}

// TakeFigures returns each node's figures, those of its hidden nodes included, and starts the counts again.
func (p *Partition) TakeFigures() map[string]NodeFigures {
	all := map[string]NodeFigures{}
	for _, s := range p.sites {
		f := all[s.Name]
		f.In, f.Bad, f.Late = f.In+s.counted.In, f.Bad+s.counted.Bad, f.Late+s.counted.Late
		if !s.hidden {
			f.Out, f.StateRows = s.counted.Out, int64(s.rows())+s.pager.ColdRows()
		}
		for _, table := range s.tables {
			f.StateBytes += table.Bytes()
		}
		all[s.Name], s.counted = f, NodeFigures{}
	}
	return all
}

// Bad describes a record or row that a node could not use.
type Bad struct{ Node, What, Cause string }

// firstFewBad bounds the descriptions that a commit carries.
const firstFewBad = 5

func (b Bad) Error() string { return fmt.Sprintf("node %q cannot use %s: %s", b.Node, b.What, b.Cause) }
