package tablefile

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"os"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"

	"github.com/varve-stream/varve/columnar"
)

// maxOwnDepth bounds how deeply the types that a file brings may nest.
const maxOwnDepth = 64

var errTooDeep = fmt.Errorf("its types nest more than %d deep: flatten them", maxOwnDepth)

// AsText is the type that [ReadOwn] gives to what no column holds, such as a time of day.
// Its layout tells it from a string, to which only text converts.
var AsText = columnar.Type{Kind: columnar.String, Layout: time.RFC3339Nano}

var ownKinds = map[arrow.Type]columnar.Kind{
	arrow.BOOL: columnar.Bool, arrow.INT8: columnar.Int32, arrow.INT16: columnar.Int32, arrow.INT32: columnar.Int32,
	arrow.UINT8: columnar.Int32, arrow.UINT16: columnar.Int32, arrow.UINT32: columnar.Int64, arrow.INT64: columnar.Int64,
	arrow.UINT64: columnar.Uint64, arrow.FLOAT16: columnar.Float64, arrow.FLOAT32: columnar.Float64, arrow.FLOAT64: columnar.Float64,
	arrow.NULL: columnar.String, arrow.STRING: columnar.String, arrow.LARGE_STRING: columnar.String, arrow.STRING_VIEW: columnar.String,
	arrow.BINARY: columnar.Bytes, arrow.LARGE_BINARY: columnar.Bytes, arrow.FIXED_SIZE_BINARY: columnar.Bytes, arrow.BINARY_VIEW: columnar.Bytes,
	arrow.DATE32: columnar.Date, arrow.DATE64: columnar.Date, arrow.TIMESTAMP: columnar.Timestamp,
}

// ReadOwn reads a Parquet file, an Arrow file or an Arrow stream, whatever its
// name, in the columns that it has. It first shows them to review, which may
// change their types in place. Errors from review and each come back as they are.
func ReadOwn(file *os.File, review func(columnar.Schema) error, each func(*columnar.Batch) error) error {
	magic := make([]byte, len(ipc.Magic))
	if _, err := file.ReadAt(magic, 0); err != nil {
		return damaged(err)
	}
	read := readArrowStream
	if bytes.HasPrefix(magic, []byte(parquetMagic)) || bytes.HasPrefix(magic, []byte(encryptedMagic)) {
		read = readParquet
	} else if bytes.Equal(magic, ipc.Magic) {
		read = readArrow
	}
	t := &table{review: review}
	t.handOver = func() error {
		defer t.batch.Truncate(0)
		return each(t.batch)
	}
	if err := read(file, t); err != nil {
		return err
	}
	return t.handOver()
}

// bind returns where the table's columns are among a file's.
func (t *table) bind(fields []arrow.Field) (positions []int, err error) {
	if t.review == nil {
		return locate(fieldNames(fields), t.schema, t.optional)
	}
	if len(fields) == 0 {
		return nil, errors.New("the file has no columns")
	}
	if t.schema, err = ownSchema(fields, 0); err != nil {
		return nil, err
	}
	if err := t.review(t.schema); err != nil {
		return nil, err
	}
	t.batch = columnar.NewBatch(t.schema)
	for i := range fields {
		positions = append(positions, i)
	}
	return positions, nil
}

func ownSchema(fields []arrow.Field, depth int) (columnar.Schema, error) {
	if depth > maxOwnDepth {
		return nil, errTooDeep
	}
	schema := make(columnar.Schema, len(fields))
	for i, f := range fields {
		own, err := ownType(f.Type, depth)
		if err != nil {
			return nil, err
		}
		schema[i] = columnar.Field{Name: f.Name, Type: own}
	}
	return schema, nil
}

func ownType(from arrow.DataType, depth int) (columnar.Type, error) {
	switch from := from.(type) {
	case *arrow.DictionaryType:
		return ownType(from.ValueType, depth)
	case arrow.DecimalType:
		if p, s := int(from.GetPrecision()), int(from.GetScale()); s >= 0 && max(s, 1) <= p && p <= columnar.MaxPrecision {
			return columnar.Type{Kind: columnar.Decimal, Precision: p, Scale: s}, nil
		}
	case *arrow.StructType:
		if fields, err := ownSchema(from.Fields(), depth+1); from.NumFields() > 0 {
			return columnar.Type{Kind: columnar.Struct, Fields: fields}, err
		}
	case arrow.ListLikeType:
		element, err := ownSchema([]arrow.Field{from.ElemField()}, depth+1)
		if err != nil {
			return columnar.Type{}, err
		}
		if pair := element[0].Type.Fields; from.ID() == arrow.MAP && len(pair) == 2 && len(pair[0].Type.Fields) == 0 {
			return columnar.MapOf(pair[0].Type, pair[1].Type), nil
		}
		return columnar.ListOf(element[0].Type), nil
	case nil:
		return columnar.Type{}, damaged(errors.New("a column has no type"))
	}
	if kind, known := ownKinds[from.ID()]; known {
		return columnar.Type{Kind: kind}, nil
	}
	return AsText, nil
}

func textOf(from arrow.Array, row int) string {
	if t, isTime := timeAt(from, row); isTime {
		return t.UTC().Format(AsText.Layout)
	}
	// Arrow spells these through a float.
	if wide, ok := from.(*array.Decimal256); ok {
		if scale := wide.DataType().(*arrow.Decimal256Type).Scale; scale >= 0 && scale <= maxDecimalDigits {
			unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
			return new(big.Rat).SetFrac(wide.Value(row).BigInt(), unit).FloatString(int(scale))
		}
	}
	return from.ValueStr(row)
}
