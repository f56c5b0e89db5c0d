// Package packed is the form in which rows of state are stored: integers in as few bits as they need, and the rest
// through Snappy. That is smaller than a compressed Arrow stream, and much quicker to write. All of it is
// stored format, which docs/commit-format.md describes.
package packed

import "github.com/varve-stream/varve/columnar"

// storedKinds gives each kind its number.
var storedKinds = []columnar.Kind{
	columnar.Bool, columnar.Int32, columnar.Int64, columnar.Uint64, columnar.Float64, columnar.Decimal,
	columnar.String, columnar.Bytes, columnar.Date, columnar.Timestamp, columnar.List, columnar.Struct,
}

// Flags of a column.
const (
	hasNulls byte = 1 << iota
	hasFarTimes
)

// pieceBytes is how much goes in one Snappy block.
const pieceBytes = 64 << 10

func isBytes(kind columnar.Kind) bool { return kind == columnar.String || kind == columnar.Bytes }

// PlainBytes returns about how much memory the columns take.
func PlainBytes(columns []*columnar.Column) (size int) {
	for _, c := range columns {
		size += 8*(len(c.Ints)+len(c.Floats)) + 16*len(c.Decimals) + 4*len(c.Offsets) + len(c.Data) + PlainBytes(c.Children)
	}
	return size
}
