package columnar

// Batch is a run of rows, held as one column per field of its schema.
type Batch struct {
	Schema  Schema
	Columns []*Column
	// Rows is the length of every column. A batch without columns has rows too.
	Rows int
}

// RowError says why one row of a batch, or one record, could not be used.
type RowError struct {
	Row int
	Err error
}

// NewBatch returns an empty batch.
func NewBatch(schema Schema) *Batch {
	b := &Batch{Schema: schema, Columns: make([]*Column, len(schema))}
	for i, f := range schema {
		b.Columns[i] = NewColumn(f.Type)
	}
	return b
}

// Column returns the named column, or nil.
func (b *Batch) Column(name string) *Column {
	if i := b.Schema.Index(name); i >= 0 {
		return b.Columns[i]
	}
	return nil
}

// AppendRows adds the given rows of from, which has the same schema.
func (b *Batch) AppendRows(from *Batch, rows []int32) {
	for i, c := range b.Columns {
		c.AppendRows(from.Columns[i], rows)
	}
	b.Rows += len(rows)
}

// Truncate keeps the first rows, and the memory of the rest for reuse.
func (b *Batch) Truncate(rows int) {
	for _, c := range b.Columns {
		c.Truncate(rows)
	}
	b.Rows = rows
}
