package over

import "github.com/varve-stream/varve/columnar"

// isUniform reports that all of a partition's rows have one result.
func (f *function) isUniform() bool { return f.hasFrame() && f.start.Unbounded && f.end.Unbounded }

// settles reports that a change, though it can reach every later row, has reached none beyond the first whose result stays the same.
// That holds where one row's result and the rows after it give all later results.
func (f *function) settles() bool {
	switch {
	case !f.isCumulative():
		return false
	case f.family == numbering, f.isUniform():
		return true
	case f.family == picking:
		return f.Function != "nth_value" && (f.end.Offset == nil || f.end.Following)
	}
	return f.Function == "count" || f.isExtreme() || f.Function == "sum" && f.result.Kind != columnar.Float64
}

// reach returns the positions from which, and up to which, a row's result depends on others. Neither goes back as the row goes on.
// For a call that settles it leaves out the unbounded ends.
func (p *partition) reach(c *evaluator, row int) (from, to int) {
	from, to = row, row+1
	switch {
	case c.family == dividing:
		return 0, p.size
	case c.family == shifting:
		return min(from, row+c.shift()), max(to, row+c.shift()+1)
	case c.Function == "rank":
		return p.peersOf(row)[0], to
	case c.family == numbering:
		return from, to
	}
	for _, e := range [...]*edge{&c.start, &c.end} {
		if !e.Unbounded || !c.settles() {
			at := p.find(e, row)
			from, to = min(from, at), max(to, at)
		}
	}
	return from, to
}

// reaching returns the span of rows whose reach has a position, or ends next to it.
func (p *partition) reaching(c *evaluator, changed int) (from, to int) {
	from = p.search(changed, func(row int) bool { _, end := p.reach(c, row); return end >= changed })
	to = p.search(changed, func(row int) bool { start, _ := p.reach(c, row); return start > changed+1 })
	return from, to
}

// around returns the rows that must be computed for a change. For a call that settles it has one more, which may show that it has.
func (p *partition) around(changed int) (from, to int) {
	from, to = changed, changed+1
	for _, c := range p.calls {
		start, end := p.reaching(c, changed)
		if c.settles() {
			end++
		}
		from, to = min(from, start), max(to, end)
	}
	return from, min(to, p.size)
}
