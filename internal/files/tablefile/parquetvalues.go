package tablefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	parquet "github.com/parquet-go/parquet-go/format"
)

// maxDecimalDigits is as many as 32 bytes hold.
const maxDecimalDigits = 76

var physicalWidths = map[parquet.Type]int{parquet.Int32: 4, parquet.Int64: 8, parquet.Int96: 12, parquet.Float: 4, parquet.Double: 8}

// decodeValues shows a page's values as an Arrow array, whose layout is mostly Parquet's plain one.
func (l *leaf) decodeValues(encoding parquet.Encoding, data []byte, count int) (_ arrow.Array, err error) {
	var offsets []uint32
	width, known := physicalWidths[l.physical]
	if !known {
		width = l.width
	}
	switch {
	case count < 0:
		return nil, errValueCount
	case l.kind.ID() == arrow.NULL:
		return array.NewNull(count), nil
	case l.physical == parquet.Boolean:
		data, err = decodeBools(encoding, data, count)
	case l.physical == parquet.ByteArray:
		data, offsets, err = decodeByteArrays(encoding, data, count)
	default:
		data, err = decodeFixed(encoding, data, count, width)
	}
	if err != nil {
		return nil, err
	}
	switch kind, isDecimal := l.kind.(arrow.DecimalType); {
	case isDecimal:
		return l.decimals(kind, count, func(i int) []byte {
			if offsets != nil {
				return data[offsets[i]:offsets[i+1]]
			}
			return data[i*width : (i+1)*width]
		})
	case l.physical == parquet.Int96:
		return int96Array{arrayOf(&arrow.FixedSizeBinaryType{ByteWidth: width}, count, data).(*array.FixedSizeBinary)}, nil
	case offsets != nil:
		return arrayOf(l.kind, count, arrow.GetBytes(offsets), data), nil
	}
	return arrayOf(l.kind, count, data), nil
}

func arrayOf(kind arrow.DataType, count int, data ...[]byte) arrow.Array {
	buffers := []*memory.Buffer{nil}
	for _, part := range data {
		buffers = append(buffers, memory.NewBufferBytes(part))
	}
	return array.MakeFromData(array.NewData(kind, count, buffers, nil, 0, 0))
}

func unknownEncoding(encoding parquet.Encoding) error {
	return fmt.Errorf("its values are in the encoding %d (%s): write the file with its writer's defaults", encoding, encoding)
}

func decodeBools(encoding parquet.Encoding, data []byte, count int) ([]byte, error) {
	if encoding == parquet.Plain && count > 8*len(data) {
		return nil, errValueCount
	} else if encoding == parquet.Plain {
		return data, nil
	} else if encoding != parquet.RLE {
		return nil, unknownEncoding(encoding)
	}
	values, _, err := cutLevels(encoding, data, 1, count)
	return packBits(values), err
}

func packBits(values []byte) []byte {
	packed := make([]byte, (len(values)+7)/8)
	for i, value := range values {
		packed[i/8] |= value << (i % 8)
	}
	return packed
}

func decodeFixed(encoding parquet.Encoding, data []byte, count, width int) (_ []byte, err error) {
	if width <= 0 {
		return nil, errors.New("a column's values have no length")
	}
	size := bounded(count * width)
	switch {
	case encoding == parquet.Plain:
		data = data[:min(size, len(data))] // Some writers pad.
	case encoding == parquet.ByteStreamSplit:
		data, err = new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(nil, data, width)
	case encoding == parquet.DeltaBinaryPacked && (width == 4 || width == 8):
		data, _, err = decodeDeltas(data, count, width)
	case encoding == parquet.DeltaByteArray:
		data, _, err = decodeByteArrays(encoding, data, count)
	default:
		err = unknownEncoding(encoding)
	}
	if err == nil && len(data) != size {
		err = errValueCount
	}
	return data, err
}

func decodeByteArrays(encoding parquet.Encoding, data []byte, count int) (values []byte, offsets []uint32, err error) {
	switch encoding {
	case parquet.Plain:
		values, offsets = make([]byte, 0, len(data)), []uint32{0}
		for range count {
			end := 4 + int(binary.LittleEndian.Uint32(data))
			values, data = append(values, data[4:end]...), data[end:]
			offsets = append(offsets, uint32(len(values)))
		}
		return values, offsets, nil
	case parquet.DeltaLengthByteArray:
		if _, err := checkLengths(data, count); err != nil {
			return nil, nil, err
		}
		return new(delta.LengthByteArrayEncoding).DecodeByteArray(nil, data, nil)
	case parquet.DeltaByteArray:
		suffixes, err := checkLengths(data, count)
		if err == nil {
			_, err = checkLengths(suffixes, count)
		}
		if err != nil {
			return nil, nil, err
		}
		return new(delta.ByteArrayEncoding).DecodeByteArray(nil, data, nil)
	}
	return nil, nil, unknownEncoding(encoding)
}

// decimals widens whole numbers, which are little-endian, and byte arrays, which are big-endian.
func (l *leaf) decimals(kind arrow.DecimalType, count int, stored func(i int) []byte) (arrow.Array, error) {
	inBytes := l.physical == parquet.ByteArray || l.physical == parquet.FixedLenByteArray
	if scale := kind.GetScale(); scale < 0 || scale > maxDecimalDigits || !inBytes && l.physical != parquet.Int32 && l.physical != parquet.Int64 {
		return nil, fmt.Errorf("%s cannot be stored as %s", kind, l.physical)
	}
	width := kind.(arrow.FixedWidthDataType).Bytes()
	data := make([]byte, 0, bounded(count*width))
	var value []byte
	for i := range count {
		value = append(value[:0], stored(i)...)
		if inBytes {
			slices.Reverse(value)
		}
		sign := byte(int8(value[len(value)-1]) >> 7)
		for len(value) < width {
			value = append(value, sign)
		}
		if value[width-1]>>7 != sign>>7 || slices.ContainsFunc(value[width:], func(b byte) bool { return b != sign }) {
			return nil, fmt.Errorf("a value has too many digits for %s", kind)
		}
		data = append(data, value[:width]...)
	}
	return arrayOf(kind, count, data), nil
}

// int96Array has the times of Spark, Hive and Impala, which no Arrow type holds whole.
type int96Array struct{ *array.FixedSizeBinary }

// DataType is the nearest that Arrow has.
func (int96Array) DataType() arrow.DataType { return arrow.FixedWidthTypes.Timestamp_ns }

func (a int96Array) time(row int) time.Time {
	const julianDayOf1970 = 2440588
	value := a.Value(row)
	days := int64(binary.LittleEndian.Uint32(value[8:])) - julianDayOf1970
	return time.Unix(days*secondsPerDay, int64(binary.LittleEndian.Uint64(value)))
}
