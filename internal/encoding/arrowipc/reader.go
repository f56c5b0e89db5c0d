package arrowipc

import (
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// reader fills a batch from one stream at a time.
type reader struct {
	limits limits
	// stored is set for Read, which never shares the stream's memory and takes values as they are.
	stored bool
	batch  *columnar.Batch
	at     *place

	// values and bytes count what the stream has added to the batch.
	values, bytes int
	// arrays are those of the dictionaries so far, then of the current record batch, parents first.
	arrays   []array
	buffers  [][]byte
	inflater inflater
	loans    []loan
}

// loan keeps a column's own memory while the column shows the stream's.
type loan struct {
	column *columnar.Column
	own    columnar.Column
}

// borrow must come before a column is pointed at the stream, so that reset never refills the stream.
func (r *reader) borrow(c *columnar.Column) { r.loans = append(r.loans, loan{c, *c}) }

func (r *reader) reset() {
	for _, l := range r.loans {
		l.own.Nulls = l.column.Nulls
		*l.column = l.own
	}
	r.batch.Truncate(0)
	clear(r.buffers)
	r.loans, r.arrays, r.buffers = r.loans[:0], r.arrays[:0], r.buffers[:0]
	r.at, r.values, r.bytes = nil, 0, 0
	r.inflater.reset()
}

func (r *reader) readBatches(stream *messages, p *streamPlan) (batches int) {
	for _, d := range p.dictionaries {
		d.arrays, d.ends = d.arrays[:0], d.ends[:0]
	}
	for !stream.done() {
		switch m := stream.next(); m.kind {
		case dictionaryMessage:
			r.readDictionary(m, p.dictionaries[m.header.number(0, 8, 0)])
		case batchMessage:
			r.readBatch(m, p, !r.stored && r.batch.Rows == 0 && stream.done())
			batches++
		default:
			refuse("a message of type %d follows the schema: only record batches and dictionaries may", m.kind)
		}
	}
	return batches
}

// readDictionary only notes where the values are: those that no wanted row uses are never converted.
func (r *reader) readDictionary(m message, d *dictionary) {
	if d == nil {
		refuse("it holds a dictionary that no column uses")
	}
	if isDelta := m.header.number(2, 1, 0) != 0; !isDelta {
		d.arrays, d.ends = d.arrays[:0], d.ends[:0]
	}
	first := len(r.arrays)
	end := r.locate(m, m.header.table(1), []*field{d.values})
	if len(d.ends) > 0 {
		end += d.ends[len(d.ends)-1]
	}
	d.arrays, d.ends = append(d.arrays, first), append(d.ends, end)
}

func (r *reader) readBatch(m message, p *streamPlan, share bool) {
	arrays, buffers := len(r.arrays), len(r.buffers)
	rows := r.locate(m, m.header, p.root.children)
	r.batch.Rows += rows
	if r.batch.Rows > r.limits.rows {
		check(cell.ErrTooMany)
	}
	for _, column := range p.columns {
		r.appendChild(column, arrays-1, 0, rows, share) // The root has no array of its own.
	}
	clear(r.buffers[buffers:])
	r.at, r.arrays, r.buffers = nil, r.arrays[:arrays], r.buffers[:buffers]
}

func (r *reader) spendValues(count int) {
	r.values += count
	if r.values > r.limits.values {
		check(cell.ErrTooMany)
	}
}

func (r *reader) spendBytes(count int, c *columnar.Column) {
	r.bytes += count
	if r.bytes > r.limits.bytes {
		refuseSize(r.limits.bytes)
	}
	if len(c.Data)+count > math.MaxInt32 {
		refuseSize(math.MaxInt32)
	}
}
