package codec

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Printer spells a format's records as JSON, for people.
type Printer struct {
	reader  *Reader
	row     *columnar.Batch
	encoder *jsoncodec.Encoder
}

// NewPrinter returns nil for a format that people can read as it is.
func (f *Format) NewPrinter() (*Printer, error) {
	if f == nil || f.IsPlain(JSON) || f.IsPlain(String) || f.IsPlain(Bytes) {
		return nil, nil
	}
	reader, err := f.NewReader(f.Columns)
	return &Printer{reader, columnar.NewBatch(f.Columns), jsoncodec.NewEncoder(f.Columns)}, err
}

// Print is PrintRecord for a record of the format's own topic that has no headers.
func (p *Printer) Print(ctx context.Context, data []byte) ([]byte, error) {
	return p.PrintRecord(ctx, p.reader.format.Topic, nil, data)
}

// PrintRecord returns a key or value as an object, or as an array of them if the format HasManyRows.
func (p *Printer) PrintRecord(ctx context.Context, topic string, headers []record.Header, data []byte) ([]byte, error) {
	switch f := p.reader.format; {
	case f.language == nil && !f.isNumber() && !f.HasManyRows():
		return p.reader.compressor.unpack(data)
	case f.HasManyRows():
		batch, err := p.reader.Rows(data)
		if err != nil {
			return nil, err
		}
		return AppendArray(nil, batch), nil
	}
	p.row.Truncate(0)
	if err := Patiently(ctx, func() error { return p.reader.read(ctx, topic, headers, data, p.row) }); err != nil {
		return nil, err
	}
	return p.encoder.AppendRow(nil, p.row.Columns, 0), nil
}

// AppendArray spells a batch as a JSON array of objects.
func AppendArray(dst []byte, batch *columnar.Batch) []byte {
	encoder := jsoncodec.NewEncoder(batch.Schema)
	dst = append(dst, '[')
	for row := range batch.Rows {
		if row > 0 {
			dst = append(dst, ',')
		}
		dst = encoder.AppendRow(dst, batch.Columns, row)
	}
	return append(dst, ']')
}
