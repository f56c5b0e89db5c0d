package scalar

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// SortKey is bytes, never null, that sort as the terms do. Rows that tie have the same bytes.
func SortKey(order []rel.Order) *rel.Expr {
	if len(order) == 0 {
		return &rel.Expr{Kind: rel.Constant, Type: held[bytea], Value: `\x`}
	}
	var args []*rel.Expr
	for _, term := range order {
		args = append(args, Settle(term.Expr), rel.Text(map[bool]string{false: "asc", true: "desc"}[term.Descending]+map[bool]string{true: " nulls first"}[term.NullsFirst]))
	}
	return rel.Apply("sort key", held[bytea], args...)
}

// A value's key starts with one of these. Keys are stored, so their bytes must not change.
const (
	markFirst byte = iota
	markValue
	markLast
)

func sortKey(e *rel.Expr) expr.RowFunc {
	var order []rel.Order
	for term := range slices.Chunk(e.Args, 2) {
		way := term[1].Value.(string)
		order = append(order, rel.Order{Expr: term[0], Descending: strings.HasPrefix(way, "desc"), NullsFirst: strings.HasSuffix(way, "first")})
	}
	return func(out *column, in []*column, row int) error {
		key := out.Data
		for i, term := range order {
			start := len(key)
			if key = appendKey(key, in[2*i], row, term.Expr.Type.Form); term.NullsFirst && key[start] == markLast {
				key[start] = markFirst
			}
			for j := start + 1; term.Descending && j < len(key); j++ {
				key[j] = ^key[j]
			}
		}
		out.Data = key
		out.AppendBytes(nil)
		return nil
	}
}

func appendSigned(key []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(n)^1<<63)
}

// appendKey gives no value a key that is the start of another's.
func appendKey(key []byte, c *column, row int, form rel.Form) []byte {
	if c.IsNull(row) {
		return append(key, markLast)
	}
	key = append(key, markValue)
	switch c.Type.Kind {
	case columnar.Uint64:
		return binary.BigEndian.AppendUint64(key, uint64(c.Ints[row]))
	case columnar.Float64:
		return appendSigned(key, floatRank(c.Floats[row]))
	case columnar.Decimal:
		return binary.BigEndian.AppendUint64(appendSigned(key, c.Decimals[row].HighBits()), c.Decimals[row].LowBits())
	case columnar.Timestamp:
		t := c.Time(row)
		return binary.BigEndian.AppendUint32(appendSigned(key, t.Unix()), uint32(t.Nanosecond()))
	case columnar.String, columnar.Bytes:
		if form == rel.Interval {
			return appendSigned(key, spanAt(c, row).length())
		}
		for _, b := range c.Bytes(row) {
			if key = append(key, b); b == 0 {
				key = append(key, 1)
			}
		}
		return append(key, 0, 0)
	case columnar.List:
		for i, end := items(c, row); i < end; i++ {
			key = appendKey(key, c.Children[0], i, form)
		}
		return append(key, markFirst)
	case columnar.Struct:
		for _, field := range c.Children {
			key = appendKey(key, field, row, rel.Plain)
		}
		return key
	}
	return appendSigned(key, c.Ints[row])
}

// floatRank orders floats as PostgreSQL does: -0 is 0, and NaN is last. The ranks of min and max are stored.
func floatRank(x float64) int64 {
	if math.IsNaN(x) {
		return math.MaxInt64
	}
	size := int64(math.Float64bits(math.Abs(x)))
	if x < 0 {
		return -size
	}
	return size
}

func floatOfRank(rank int64) float64 {
	return math.Copysign(math.Float64frombits(uint64(max(rank, -rank))), float64(rank))
}
