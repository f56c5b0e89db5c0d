package arrowipc

import (
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// run is the rows of an opened array that are at least start and below end.
type run struct {
	array      int
	buffers    [][]byte
	start, end int
	// share says that the run is all that its column gets, so the column may point into the stream.
	share bool
}

func (r *reader) appendNulls(p *plan, count int) {
	r.spendValues(count * p.slots)
	for range count {
		p.column.AppendNull()
	}
}

// appendChild adds rows of a field, given the array of its parent.
func (r *reader) appendChild(p *plan, parent, start, end int, share bool) {
	r.at = p.at
	if p.source == nil {
		r.appendNulls(p, end-start)
	} else {
		r.appendRows(p, parent+p.source.offset, start, end, share)
	}
}

func (r *reader) appendRows(p *plan, index, start, end int, share bool) {
	a := &r.arrays[index]
	switch {
	case start < 0 || start > end || end > a.rows:
		refuse("it has %d rows, but rows %d to %d are needed", a.rows, start, end)
	case start == end:
		return
	case end-start > r.limits.values-r.values:
		check(cell.ErrTooMany)
	case p.source.kind == kindNull:
		r.appendNulls(p, end-start)
		return
	}
	rows := run{index, r.open(p.source, a), start, end, share}
	if a.nulls == 0 {
		r.appendValues(p, &rows)
		return
	}
	validity := rows.buffers[0]
	if p.direct && nullsAreBlank(p.source, &rows) || p.source.kind == kindStruct && r.nullsReachFields(p, &rows) {
		shift := p.column.Len() - start
		r.appendValues(p, &rows)
		markNulls(p.column, validity, start, end, shift)
		return
	}
	for rows.share = false; rows.start < end; rows.start = rows.end + 1 {
		rows.end = nextNull(validity, rows.start, end)
		if rows.end > rows.start {
			r.appendValues(p, &rows)
		}
		r.at = p.at
		if rows.end < end {
			r.appendNulls(p, 1)
		}
	}
}

// appendValues adds rows as if none were null.
func (r *reader) appendValues(p *plan, rows *run) {
	switch f := p.source; f.kind {
	case kindDictionary:
		r.appendIndexed(p, rows)
	case kindRunEnd:
		r.appendRepeated(p, rows)
	case kindUnion:
		r.spendValues(rows.end - rows.start)
		r.appendUnions(p, rows)
	case kindStruct:
		if !r.stored { // A struct takes no room in a stream, so the size of stored data does not bound it.
			r.spendValues(rows.end - rows.start)
		}
		for _, child := range p.children {
			r.appendChild(child, rows.array, rows.start, rows.end, rows.share)
		}
	default:
		r.spendValues(rows.end - rows.start)
		switch {
		case p.column.Type.Kind == columnar.List:
			r.appendLists(p, rows)
		case !p.direct:
			r.convert(p, rows)
		case f.hasOffsets():
			r.appendStrings(p, rows)
		default:
			r.appendNumbers(p, rows)
		}
	}
}

func (r *reader) appendIndexed(p *plan, rows *run) {
	d := p.dictionary
	for row := rows.start; row < rows.end; row++ {
		index := p.source.integer(rows.buffers[1], row)
		chunk, _ := slices.BinarySearch(d.ends, index+1)
		if index < 0 || chunk == len(d.ends) || index >= d.ends[chunk] {
			r.at = p.at
			refuse("index %d is not in its dictionary", index)
		}
		if chunk > 0 {
			index -= d.ends[chunk-1]
		}
		r.appendRows(p.children[0], d.arrays[chunk], index, index+1, false)
	}
}

func (r *reader) appendRepeated(p *plan, rows *run) {
	f, a := p.source.children[0], &r.arrays[rows.array+1]
	first := !a.opened
	ends := r.open(f, a)[1]
	for i, previous := 0, 0; first && i < a.rows; i++ {
		end := f.integer(ends, i)
		if end <= previous || a.nulls != 0 {
			refuse("its run ends are null or out of order")
		}
		previous = end
	}
	if a.rows == 0 || f.integer(ends, a.rows-1) < rows.end {
		refuse("its runs end before its rows")
	}
	i := sort.Search(a.rows, func(i int) bool { return f.integer(ends, i) > rows.start })
	for row := rows.start; row < rows.end; row++ {
		if row == f.integer(ends, i) {
			i++
		}
		r.appendChild(p.children[0], rows.array, i, i+1, false)
	}
}

func (r *reader) appendUnions(p *plan, rows *run) {
	f := p.source
	for row := rows.start; row < rows.end; row++ {
		branch, at := slices.Index(f.branches, int(rows.buffers[0][row])), row
		r.at = p.at
		if branch < 0 {
			refuse("its union has no branch %d", rows.buffers[0][row])
		}
		if f.dense {
			at = signed(rows.buffers[1][4*row:][:4])
		}
		for _, child := range p.children {
			if child.source == f.children[branch] {
				r.appendChild(child, rows.array, at, at+1, false)
			} else {
				r.appendNulls(child, 1)
			}
		}
	}
}

func (r *reader) appendLists(p *plan, rows *run) {
	f, c, items := p.source, p.column, p.children[0]
	switch {
	case f.hasOffsets():
		first, last := f.integer(rows.buffers[1], rows.start), f.integer(rows.buffers[1], rows.end)
		r.appendChild(items, rows.array, first, last, rows.share)
		r.appendOffsets(p, rows)
	case f.kind == kindFixedList:
		r.appendChild(items, rows.array, rows.start*f.width, rows.end*f.width, rows.share)
		for range rows.end - rows.start {
			c.Offsets = append(c.Offsets, c.Offsets[len(c.Offsets)-1]+int32(f.width))
		}
	default:
		for row := rows.start; row < rows.end; row++ {
			first := f.integer(rows.buffers[1], row)
			r.appendChild(items, rows.array, first, first+f.integer(rows.buffers[2], row), false)
			c.Offsets = append(c.Offsets, int32(items.column.Len()))
		}
	}
	r.at = p.at
	if items.column.Len() != int(c.Offsets[len(c.Offsets)-1]) { // The offsets have wrapped.
		check(cell.ErrTooMany)
	}
	if pairs := items.column; c.Type.IsMap() && len(pairs.Children[0].Nulls) > 0 {
		refuse("a map has a null key")
	}
}
