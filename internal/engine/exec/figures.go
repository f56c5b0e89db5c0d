package exec

import "fmt"

// NodeFigures are a node's counts of rows since they were last taken, and the size of its state.
type NodeFigures struct {
	In, Out, Bad, Late    int64
	StateRows, StateBytes int64
}

// TakeFigures returns each node's figures, those of its hidden and inner nodes included, and starts the counts again.
func (p *Partition) TakeFigures() map[string]NodeFigures {
	all := map[string]NodeFigures{}
	for _, s := range p.instances {
		f := all[s.ownerName()]
		f.In, f.Bad, f.Late = f.In+s.counted.In, f.Bad+s.counted.Bad, f.Late+s.counted.Late
		rows, size := s.Size()
		f.StateBytes += size
		if !s.Hidden {
			f.StateRows += rows + s.pager.ColdRows()
		}
		if !s.serves {
			f.Out = s.counted.Out
		}
		all[s.ownerName()], s.counted = f, NodeFigures{}
	}
	return all
}

// Bad describes a record or row that a node could not use.
type Bad struct{ Node, What, Cause string }

// firstFewBad bounds the descriptions that a commit carries.
const firstFewBad = 5

func (b Bad) Error() string { return fmt.Sprintf("node %q cannot use %s: %s", b.Node, b.What, b.Cause) }
