package codec

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Transcoder writes rows of JSON in a format, as a producer of a source's topic would.
type Transcoder struct {
	*Writer
	*jsoncodec.Decoder
	row *columnar.Batch
}

// NewTranscoder may register a schema.
func (f *Format) NewTranscoder(ctx context.Context) (*Transcoder, error) {
	writer, err := f.NewWriter()
	if err != nil {
		return nil, err
	}
	t := &Transcoder{writer, f.NewJSONDecoder(f.Columns), columnar.NewBatch(f.Columns)}
	return t, Patiently(ctx, func() error { return writer.Prepare(ctx) })
}

// FromJSON returns a record that is valid until the next call. A value in JSON goes as it is, for the job to judge.
func (t *Transcoder) FromJSON(row []byte) ([]byte, error) {
	if t.json != nil && !t.format.IsKey {
		return t.compressor.pack(row), nil
	}
	t.row.Truncate(0)
	if err := t.Decode(row, t.row); err != nil {
		return nil, err
	}
	if t.format.HasManyRows() {
		return t.Rows(t.row)
	}
	return t.Row(t.row.Columns, 0)
}

// FromRow is FromJSON for the first row of a batch that has the format's columns, among others.
func (t *Transcoder) FromRow(row *columnar.Batch) ([]byte, error) {
	var columns []*columnar.Column
	for _, f := range t.format.Columns {
		columns = append(columns, row.Column(f.Name))
	}
	return t.Row(columns, 0)
}
