package tablefile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquet "github.com/parquet-go/parquet-go/format"

	"github.com/varve-stream/varve/columnar"
)

// pageBytes is the size at which a page ends with its row.
const pageBytes = 1 << 20

// parquetEncoder writes plain values in zstd pages with checksums. Keys are
// mostly distinct, so dictionaries gain little, and unsorted, so bounds gain nothing.
type parquetEncoder struct {
	out    *bufio.Writer
	at     int64
	footer parquet.FileMetaData
	leaves []leafWriter
	// page and packed are reused.
	page   pageWriter
	packed []byte
}

// leafWriter is one stored column.
type leafWriter struct {
	path []string
	// route leads from a batch's columns, through their children, to the values.
	route    []int
	physical parquet.Type
	full     level
	inMicros bool
}

func startParquet(file *os.File, schema columnar.Schema) (encoder, error) {
	e := &parquetEncoder{out: bufio.NewWriter(file), footer: parquet.FileMetaData{Version: 2, CreatedBy: "varve"}}
	e.footer.Schema = append(e.footer.Schema, parquet.SchemaElement{Name: "schema", NumChildren: some(int32(len(schema)))})
	for i, f := range schema {
		e.declare(f.Name, f.Type, parquet.Optional, leafWriter{route: []int{i}})
	}
	return e, e.put([]byte(parquetMagic))
}

func some[T any](value T) thrift.Null[T] { return thrift.Null[T]{V: value, Valid: true} }

func (e *parquetEncoder) put(data []byte) error {
	e.at += int64(len(data))
	_, err := e.out.Write(data)
	return err
}

// declare adds a field to the schema. All are optional, but for a map's key.
func (e *parquetEncoder) declare(name string, t columnar.Type, repetition parquet.FieldRepetitionType, at leafWriter) {
	field := elementOf(t)
	field.Name, field.RepetitionType = name, some(repetition)
	e.footer.Schema = append(e.footer.Schema, field)
	at.path = append(slices.Clip(at.path), name)
	if repetition == parquet.Optional {
		at.full.defined++
	}
	child := func(route ...int) leafWriter {
		below := at
		below.route = slices.Concat(at.route, route)
		return below
	}
	repeat := func(name string, fields int32) {
		e.footer.Schema = append(e.footer.Schema, parquet.SchemaElement{Name: name, RepetitionType: some(parquet.Repeated), NumChildren: some(fields)})
		at.path, at.full = append(at.path, name), at.full.inList()
	}
	switch {
	case t.IsMap():
		repeat("key_value", 2)
		pair := t.Fields[0].Type.Fields
		e.declare("key", pair[0].Type, parquet.Required, child(0, 0))
		e.declare("value", pair[1].Type, parquet.Optional, child(0, 1))
	case t.Kind == columnar.List:
		repeat("list", 1)
		e.declare("element", t.Fields[0].Type, parquet.Optional, child(0))
	case t.Kind == columnar.Struct:
		for i, f := range t.Fields {
			e.declare(f.Name, f.Type, parquet.Optional, child(i))
		}
	default:
		at.physical, at.inMicros = field.Type.V, t.Unit == time.Microsecond
		e.leaves = append(e.leaves, at)
	}
}

var storedTypes = map[columnar.Kind]parquet.Type{
	columnar.Bool: parquet.Boolean, columnar.Int32: parquet.Int32, columnar.Date: parquet.Int32,
	columnar.Int64: parquet.Int64, columnar.Uint64: parquet.Int64, columnar.Timestamp: parquet.Int64, columnar.Float64: parquet.Double,
	columnar.Decimal: parquet.FixedLenByteArray, columnar.String: parquet.ByteArray, columnar.Bytes: parquet.ByteArray,
}

// elementOf marks a type in both the old way and the new.
func elementOf(t columnar.Type) (e parquet.SchemaElement) {
	if physical, isLeaf := storedTypes[t.Kind]; isLeaf {
		e.Type = some(physical)
	} else {
		e.NumChildren = some(int32(len(t.Fields)))
	}
	switch kind := t.Kind; {
	case t.IsMap():
		e.ConvertedType, e.LogicalType.Value = some(deprecated.Map), &parquet.MapType{}
	case kind == columnar.List:
		e.ConvertedType, e.LogicalType.Value = some(deprecated.List), &parquet.ListType{}
	case kind == columnar.String:
		e.ConvertedType, e.LogicalType.Value = some(deprecated.UTF8), &parquet.StringType{}
	case kind == columnar.Date:
		e.ConvertedType, e.LogicalType.Value = some(deprecated.Date), &parquet.DateType{}
	case kind == columnar.Uint64:
		e.ConvertedType, e.LogicalType.Value = some(deprecated.Uint64), &parquet.IntType{BitWidth: 64}
	case kind == columnar.Timestamp && t.Unit == time.Microsecond:
		e.ConvertedType, e.LogicalType.Value = some(deprecated.TimestampMicros), &parquet.TimestampType{IsAdjustedToUTC: true, Unit: micros}
	case kind == columnar.Timestamp:
		e.LogicalType.Value = &parquet.TimestampType{IsAdjustedToUTC: true, Unit: nanos}
	case kind == columnar.Decimal:
		e.Precision, e.Scale, e.TypeLength = some(int32(t.Precision)), some(int32(t.Scale)), some(int32(decimalBytes(t.Precision)))
		e.ConvertedType, e.LogicalType.Value = some(deprecated.Decimal), &parquet.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return e
}

// decimalBytes is the fewest that hold so many digits and a sign.
func decimalBytes(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func (e *parquetEncoder) write(rows *columnar.Batch) error {
	group := parquet.RowGroup{NumRows: int64(rows.Rows), Ordinal: int16(min(len(e.footer.RowGroups), math.MaxInt16))}
	for _, l := range e.leaves {
		chunk := parquet.ColumnMetaData{
			Type: l.physical, Encoding: []parquet.Encoding{parquet.Plain, parquet.RLE}, PathInSchema: l.path, Codec: parquet.Zstd, DataPageOffset: e.at,
		}
		e.page.inMicros = l.inMicros
		for row := range rows.Rows {
			e.page.add(rows.Columns[l.route[0]], row, l.route[1:], level{}, 0)
			if row == rows.Rows-1 || len(e.page.values) >= pageBytes {
				if err := e.writePage(l, &chunk); err != nil {
					return err
				}
			}
		}
		chunk.TotalCompressedSize = e.at - chunk.DataPageOffset
		group.TotalByteSize += chunk.TotalUncompressedSize
		group.Columns = append(group.Columns, parquet.ColumnChunk{MetaData: chunk})
	}
	e.footer.RowGroups = append(e.footer.RowGroups, group)
	e.footer.NumRows += group.NumRows
	return nil
}

func (e *parquetEncoder) writePage(l leafWriter, chunk *parquet.ColumnMetaData) error {
	entries := len(e.page.defined)
	// The format's structures always state a count of nulls, by which readers skip pages.
	nulls := int64(entries - bytes.Count(e.page.defined, []byte{l.full.defined}))
	plain, err := e.page.finish(l)
	if err != nil {
		return err
	}
	e.packed = zstdEncoder().EncodeAll(plain, e.packed[:0])
	header, err := thrift.Marshal(compact, &parquet.PageHeader{
		Type: parquet.DataPage, UncompressedPageSize: int32(bounded(len(plain))), CompressedPageSize: int32(bounded(len(e.packed))),
		CRC: int32(crc32.ChecksumIEEE(e.packed)),
		DataPageHeader: some(parquet.DataPageHeader{
			NumValues: int32(entries), Encoding: parquet.Plain, DefinitionLevelEncoding: parquet.RLE, RepetitionLevelEncoding: parquet.RLE,
			Statistics: parquet.Statistics{NullCount: nulls},
		}),
	})
	if err != nil {
		return err
	}
	chunk.NumValues += int64(entries)
	chunk.Statistics.NullCount += nulls
	chunk.TotalUncompressedSize += int64(len(header) + len(plain))
	return cmp.Or(e.put(header), e.put(e.packed))
}

func (e *parquetEncoder) finish() error {
	data, err := thrift.Marshal(compact, &e.footer)
	if err != nil {
		return err
	}
	data = binary.LittleEndian.AppendUint32(data, uint32(len(data)))
	return cmp.Or(e.put(append(data, parquetMagic...)), e.out.Flush())
}
