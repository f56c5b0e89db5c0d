package arrowipc

import (
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

const (
	millisPerDay    = 24 * 60 * 60 * 1000
	maxInlinedBytes = 12
)

// put adds values to a column's slice, or makes them the slice. It has no spare room then, so that an append copies it.
func put[T any](to, values []T, share bool) []T {
	if share {
		return slices.Clip(values)
	}
	return append(to, values...)
}

func widen[From int8 | int16 | int32 | uint8 | uint16 | uint32](to []int64, values []byte) []int64 {
	from := cast[From](values)
	to = slices.Grow(to, len(from))[:len(to)+len(from)]
	added := to[len(to)-len(from):]
	for i, value := range from {
		added[i] = int64(value)
	}
	return to
}

func (r *reader) appendNumbers(p *plan, rows *run) {
	f, c, count := p.source, p.column, rows.end-rows.start
	values := rows.buffers[1][rows.start*f.width : rows.end*f.width]
	unit := f.unit
	if unit == 0 {
		unit = c.Type.Unit
	}
	scaled, inMillis := unit > time.Nanosecond, f.kind == kindDate && f.width == 8
	share := rows.share && f.width >= 8 && !scaled && !inMillis
	if share {
		r.borrow(c)
	}
	switch {
	case f.kind == kindBool:
		c.Ints = slices.Grow(c.Ints, count)
		for row := rows.start; row < rows.end; row++ {
			c.Ints = append(c.Ints, int64(rows.buffers[1][row>>3]>>(row&7)&1))
		}
	case f.kind == kindDecimal:
		if !r.stored {
			for _, value := range cast[decimal128.Num](values) {
				p.checkPrecision(value)
			}
		}
		c.Decimals = put(c.Decimals, cast[decimal128.Num](values), share)
	case f.kind == kindFloat && f.width == 8:
		c.Floats = put(c.Floats, cast[float64](values), share)
	case f.kind == kindFloat:
		for row := range count {
			c.Floats = append(c.Floats, f.float(values, row))
		}
	case f.width == 8:
		c.Ints = put(c.Ints, cast[int64](values), share)
	case f.width == 4 && f.unsigned:
		c.Ints = widen[uint32](c.Ints, values)
	case f.width == 4:
		c.Ints = widen[int32](c.Ints, values)
	case f.width == 2 && f.unsigned:
		c.Ints = widen[uint16](c.Ints, values)
	case f.width == 2:
		c.Ints = widen[int16](c.Ints, values)
	case f.unsigned:
		c.Ints = widen[uint8](c.Ints, values)
	default:
		c.Ints = widen[int8](c.Ints, values)
	}
	if scaled {
		scaleTimes(c, count, unit)
	} else if inMillis {
		toDays(c.Ints[len(c.Ints)-count:])
	}
}

// scaleTimes reads a column's last rows as counts of a unit.
func scaleTimes(c *columnar.Column, rows int, unit time.Duration) {
	start, limit := len(c.Ints)-rows, math.MaxInt64/int64(unit)
	counts := c.Ints[start:]
	for i, count := range counts {
		if -limit <= count && count <= limit {
			counts[i] = count * int64(unit)
			continue
		}
		c.Ints = c.Ints[:start+i]
		check(cell.AppendTime(count, unit, c))
	}
	c.Ints = c.Ints[:start+rows]
}

func toDays(values []int64) {
	for i, millis := range values {
		values[i] = int64(int32(millis / millisPerDay))
		if values[i]*millisPerDay != millis {
			refuse("the date64 %d is not a whole day in the range of dates: write it as a timestamp", millis)
		}
	}
}

func (p *plan) checkPrecision(value decimal128.Num) {
	if size := value.Abs(); size.Sign() < 0 || !size.Less(p.bound) {
		refuse("a value has more digits than its type, %s", p.source)
	}
}

func (f *field) float(buffer []byte, row int) float64 {
	bits := f.integer(buffer, row)
	switch f.width {
	case 8:
		return math.Float64frombits(uint64(bits))
	case 4:
		return float64(math.Float32frombits(uint32(bits)))
	}
	// Arrow's float16 package gets subnormal numbers wrong.
	exponent, fraction := bits>>10&31, bits&1023
	size := math.Ldexp(float64(fraction+1024), exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(float64(fraction), -24)
	case exponent == 31 && fraction == 0:
		size = math.Inf(1)
	case exponent == 31:
		return math.NaN()
	}
	return math.Copysign(size, float64(bits))
}

func (p *plan) decimal(buffer []byte, row int) (value decimal128.Num) {
	f := p.source
	if f.width <= 8 {
		value = decimal128.FromI64(int64(f.integer(buffer, row)))
	} else {
		words := cast[int64](buffer[row*f.width:][:f.width])
		value = decimal128.New(words[1], uint64(words[0]))
		if sign := words[1] >> 63; f.width == 32 && (words[2] != sign || words[3] != sign) {
			value = p.bound
		}
	}
	p.checkPrecision(value)
	return value
}

// convert adds rows one by one, for the types and layouts that differ from the column's.
func (r *reader) convert(p *plan, rows *run) {
	f, c, values, from := p.source, p.column, rows.buffers[1], naturalKind(p.source)
	for row := rows.start; row < rows.end; row++ {
		before := len(c.Data)
		switch from {
		case columnar.Bool:
			c.AppendBytes([]byte(strconv.FormatBool(bitutil.BitIsSet(values, row))))
		case columnar.Int32, columnar.Int64:
			check(cell.AppendInt(int64(f.integer(values, row)), c))
		case columnar.Uint64:
			check(cell.AppendUint(uint64(f.integer(values, row)), c))
		case columnar.Float64:
			check(cell.AppendFloat(f.float(values, row), c))
		case columnar.Decimal:
			check(cell.AppendDecimal(p.decimal(values, row), f.scale, c))
		default:
			r.appendText(p, f.bytes(rows.buffers, row))
			continue
		}
		r.spendBytes(len(c.Data)-before, c)
	}
}

func (r *reader) appendText(p *plan, text []byte) {
	c := p.column
	r.spendBytes(len(text), c)
	if r.needsUTF8(p) && !utf8.Valid(text) {
		refuseText()
	}
	if c.Type.Kind == columnar.Bytes {
		c.AppendBytes(text)
	} else if err := cell.AppendText(&c.Type, text, c); err != nil {
		refuse("cannot read %.60q as %s: %w", text, c.Type, err)
	}
}

func (f *field) bytes(buffers [][]byte, row int) []byte {
	if f.hasOffsets() {
		return buffers[2][f.integer(buffers[1], row):f.integer(buffers[1], row+1)]
	}
	slot := buffers[1][row*f.width:][:f.width]
	if f.kind == kindFixedBinary {
		return slot
	}
	size, data, start := signed(slot[:4]), signed(slot[8:12]), signed(slot[12:])
	if size >= 0 && size <= maxInlinedBytes {
		return slot[4 : 4+size]
	}
	if size < 0 || data < 0 || data >= len(buffers)-2 || start < 0 || start+size > len(buffers[2+data]) {
		refuse("a view points outside its buffers")
	}
	return buffers[2+data][start : start+size]
}
