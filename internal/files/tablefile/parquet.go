package tablefile

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	parquetfile "github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/varve-stream/varve/columnar"
)

// decodeRows is how many rows of a row group are decoded at a time.
const decodeRows = 1024

type parquetEncoder struct {
	to *pqarrow.FileWriter
	// out keeps the write errors that pqarrow drops, and keeps it from closing the file.
	out *bufio.Writer
}

func startParquet(file *os.File, schema columnar.Schema) (encoder, error) {
	// Keys are mostly distinct, so dictionaries gain little. A zstd frame has a checksum, which pages lack.
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Zstd),
		parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	out := bufio.NewWriter(file)
	to, err := pqarrow.NewFileWriter(columnar.NewBatch(schema).Record().Schema(), out, properties, pqarrow.DefaultWriterProps())
	return parquetEncoder{to, out}, err
}

func (e parquetEncoder) write(rows *columnar.Batch) error { return e.to.Write(rows.Record()) }

func (e parquetEncoder) finish() error {
	if err := e.to.Close(); err != nil {
		return err
	}
	return e.out.Flush()
}

func readParquet(file *os.File, t *table) error {
	from, err := openParquet(file)
	if err != nil {
		return damaged(err)
	}
	var own []arrow.Field
	for _, f := range from.Manifest.Fields {
		own = append(own, *f.Field)
	}
	names := fieldNames(own)
	positions, err := t.bind(own)
	if err != nil {
		return err
	}
	fields := slices.DeleteFunc(slices.Clone(positions), func(at int) bool { return at < 0 })
	metadata := from.ParquetReader().MetaData()
	for i, stored := range metadata.RowGroups {
		group := rowGroup{from: from, index: i, readers: map[int]*pqarrow.ColumnReader{}, arrays: make([]arrow.Array, len(names))}
		for left := stored.NumRows; left > 0; left -= decodeRows {
			rows := min(left, decodeRows)
			for _, field := range fields {
				if err := safely(func() error { return group.decode(field, rows) }); err != nil {
					return fmt.Errorf("column %q: %w", names[field], damaged(err))
				}
			}
			if err := t.addArrays(group.arrays, positions, int(rows)); err != nil {
				return err
			}
		}
	}
	if int64(t.rows) != metadata.NumRows {
		return damaged(fmt.Errorf("it has %d rows, but its footer says %d", t.rows, metadata.NumRows))
	}
	return nil
}

func openParquet(file *os.File) (from *pqarrow.FileReader, err error) {
	allocator := boundedAllocator{memory.NewGoAllocator()}
	properties := parquet.NewReaderProperties(allocator)
	properties.BufferedStreamEnabled = true
	err = safely(func() error {
		stored, err := parquetfile.NewParquetReader(file, parquetfile.WithReadProps(properties))
		if err != nil {
			return err
		}
		// Parquet's own types are enough, and pqarrow would decode a stored Arrow schema unchecked.
		for _, pair := range stored.MetaData().KeyValueMetadata() {
			pair.Key = ""
		}
		from, err = pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{BatchSize: decodeRows}, allocator)
		return err
	})
	return from, err
}

// rowGroup decodes the wanted fields of one row group, a few rows at a time.
type rowGroup struct {
	from    *pqarrow.FileReader
	index   int
	readers map[int]*pqarrow.ColumnReader
	arrays  []arrow.Array
}

func (g rowGroup) decode(field int, rows int64) error {
	if g.readers[field] == nil {
		leaves := map[int]bool{}
		if err := g.rehearse(g.from.Manifest.Fields[field], false, leaves); err != nil {
			return err
		}
		reader, err := g.from.GetFieldReader(context.Background(), field, leaves, []int{g.index})
		if err != nil {
			return err
		}
		g.readers[field] = reader
	}
	decoded, err := g.readers[field].NextBatch(rows)
	if err != nil {
		return err
	}
	if len(decoded.Chunks()) != 1 || int64(decoded.Len()) != rows {
		return fmt.Errorf("%d rows came in %d parts where %d were due", decoded.Len(), len(decoded.Chunks()), rows)
	}
	g.arrays[field] = decoded.Chunk(0)
	return nil
}

// rehearse notes a field's leaves, and decodes those inside structs once for nothing.
// pqarrow decodes them on goroutines of its own, where a panic would end the process.
func (g rowGroup) rehearse(field pqarrow.SchemaField, inStruct bool, leaves map[int]bool) error {
	for _, child := range field.Children {
		if err := g.rehearse(child, inStruct || field.Field.Type.ID() == arrow.STRUCT, leaves); err != nil {
			return err
		}
	}
	if len(field.Children) > 0 {
		return nil
	}
	leaves[field.ColIndex] = true
	if !inStruct {
		return nil
	}
	stored := g.from.ParquetReader()
	pages, err := stored.RowGroup(g.index).GetColumnPageReader(field.ColIndex)
	if err != nil {
		return err
	}
	records := parquetfile.NewRecordReader(stored.MetaData().Schema.Column(field.ColIndex), field.LevelInfo, field.Field.Type,
		boundedAllocator{memory.NewGoAllocator()}, stored.BufferPool())
	defer records.Release()
	records.SetPageReader(pages)
	for read := int64(1); read > 0 && err == nil && records.HasMore(); {
		records.Reset()
		if err = records.Reserve(decodeRows); err == nil {
			read, err = records.ReadRecords(decodeRows)
		}
	}
	return err
}
