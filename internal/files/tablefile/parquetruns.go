package tablefile

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/encoding/delta"
)

// In these encodings a few bytes can claim billions of values, for which
// parquet-go would allocate. Here the page's own count bounds them.

var errValueCount = errors.New("a page does not have as many values as it says")

// decodeRuns reads count numbers, each below limit, from Parquet's mix of repeated and bit-packed runs.
func decodeRuns[T uint8 | uint32](data []byte, width, count, limit int) ([]T, error) {
	if width > 32 {
		return nil, errors.New("a page's numbers are too wide")
	}
	values := make([]T, 0, count)
	for len(values) < count {
		header, size := binary.Uvarint(data)
		if size <= 0 {
			return nil, errValueCount
		}
		data = data[size:]
		run, packed := int(min(header>>1, uint64(count))), header&1 == 1
		step, size := 0, (width+7)/8
		if packed {
			step, size = width, run*width
			run *= 8
		}
		// The last run may be padded to eight numbers, or stop where they end.
		run = min(run, count-len(values))
		if run > 0 && (run-1)*step+width > 8*len(data) {
			return nil, errValueCount
		}
		for i := range run {
			value := bitsAt(data, i*step, width)
			if value >= uint64(limit) {
				return nil, errors.New("a page has a level or an index that is out of range")
			}
			values = append(values, T(value))
		}
		data = data[min(size, len(data)):]
	}
	return values, nil
}

func bitsAt(data []byte, at, width int) uint64 {
	var word [8]byte
	copy(word[:], data[at/8:])
	return binary.LittleEndian.Uint64(word[:]) >> (at % 8) & (1<<width - 1)
}

// decodeDeltas reads count numbers of 4 or 8 bytes, and returns what follows them.
func decodeDeltas(data []byte, count, width int) (values, rest []byte, err error) {
	if rest, err = skipDeltas(data, count, 8*width); err != nil {
		return nil, nil, err
	}
	if width == 4 {
		numbers, err := new(delta.BinaryPackedEncoding).DecodeInt32(nil, data)
		return arrow.GetBytes(numbers), rest, err
	}
	numbers, err := new(delta.BinaryPackedEncoding).DecodeInt64(nil, data)
	return arrow.GetBytes(numbers), rest, err
}

func skipDeltas(data []byte, count, maxBits int) (rest []byte, err error) {
	next := func() int {
		value, size := binary.Uvarint(data)
		if size <= 0 {
			err = errValueCount
		}
		data = data[max(size, 0):]
		return int(min(value, maxBufferBytes))
	}
	blockSize, parts, total, _ := next(), next(), next(), next()
	if err != nil || total != count || parts == 0 || blockSize < parts {
		return nil, errValueCount
	}
	for left := count - 1; left > 0 && err == nil; {
		next() // The block's least delta.
		widths := data[:parts]
		data = data[parts:]
		for i := 0; i < parts && left > 0; i++ {
			if int(widths[i]) > maxBits {
				return nil, errors.New("a page's numbers are too wide")
			}
			if size := (min(left, blockSize/parts)*int(widths[i]) + 7) / 8; size > len(data) {
				return nil, errValueCount
			}
			data = data[min(blockSize/parts*int(widths[i])/8, len(data)):]
			left -= blockSize / parts
		}
	}
	return data, err
}

// checkLengths bounds the sum of the lengths that data starts with, and returns what follows them.
func checkLengths(data []byte, count int) (rest []byte, err error) {
	stored, rest, err := decodeDeltas(data, count, 4)
	sum := 0
	for length := range slices.Chunk(stored, 4) {
		sum = bounded(sum + int(binary.LittleEndian.Uint32(length)))
	}
	return rest, err
}
