package exec

// NodeFigures are a node's counts of rows since they were last taken, and the size of its state.
type NodeFigures struct {
	In, Out, Bad, Late    int64
	StateRows, StateBytes int64
}

// TakeFigures starts the counts again. It returns each node's figures, those of its hidden and inner nodes
// included, and apart from them those of each of a query's steps, which are not given an In.
func (p *Partition) TakeFigures() (nodes, steps map[string]NodeFigures) {
	nodes, steps = map[string]NodeFigures{}, map[string]NodeFigures{}
	for _, s := range p.instances {
		rows, size := s.Size()
		own := NodeFigures{Bad: s.counted.Bad, Late: s.counted.Late, StateBytes: size}
		if !s.Hidden {
			own.StateRows = rows + s.pager.ColdRows()
		}
		if step := s.QueryStep(); step != "" {
			steps[step] = steps[step].Plus(own).Plus(s.outIf(s.Composed))
		}
		own.In = s.counted.In
		owner := s.ownerName()
		nodes[owner] = nodes[owner].Plus(own).Plus(s.outIf(!s.serves))
		s.counted = NodeFigures{}
	}
	return nodes, steps
}

func (s *instance) outIf(isLast bool) NodeFigures {
	if !isLast {
		return NodeFigures{}
	}
	return NodeFigures{Out: s.counted.Out}
}

// Plus adds each figure.
func (f NodeFigures) Plus(g NodeFigures) NodeFigures {
	return NodeFigures{f.In + g.In, f.Out + g.Out, f.Bad + g.Bad, f.Late + g.Late, f.StateRows + g.StateRows, f.StateBytes + g.StateBytes}
}
