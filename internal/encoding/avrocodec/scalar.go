package avrocodec

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

const uuidBytes = 16

var (
	errNotUTF8  = errors.New("the string is not UTF-8: declare the column as bytes")
	errNoDigits = errors.New("the decimal has no bytes")
)

// scalarStep returns nil if no value of the type could fit the column.
func scalarStep(written, wanted *node, t columnar.Type) step {
	if t.Kind == columnar.List || t.Kind == columnar.Struct {
		return nil
	}
	switch written.kind {
	case kindBoolean:
		return booleanStep(t)
	case kindInt, kindLong, kindFloat, kindDouble:
		if wanted.kind >= kindFloat {
			return floatStep(written.kind, wanted.kind, t)
		}
		return wholeStep(written, wanted, t)
	case kindBytes, kindString, kindFixed:
		return blobStep(written, wanted, t)
	case kindEnum:
		return enumStep(written, wanted)
	case kindRecord:
		if written.isVariableDecimal() && holdsAmount(t) {
			return readVariableDecimal
		}
	}
	return nil
}

// holdsAmount leaves out the types that take a number for a day or a bit.
func holdsAmount(t columnar.Type) bool {
	return cell.TakesNumber(t) && t.Kind != columnar.Date && t.Kind != columnar.Bool
}

func readDecimal(r *cursor, digits []byte, scale int, c *columnar.Column) {
	if len(digits) == 0 {
		r.fail(errNoDigits)
		return
	}
	r.check(cell.AppendUnscaled(digits, scale, c))
}

func booleanStep(t columnar.Type) step {
	switch t.Kind {
	case columnar.Bool:
		return func(r *cursor, c *columnar.Column) { c.Ints = append(c.Ints, r.boolean()) }
	case columnar.String:
		return func(r *cursor, c *columnar.Column) {
			var room [8]byte
			r.check(cell.AppendRaw(strconv.AppendBool(room[:0], r.boolean() == 1), c))
		}
	}
	return nil
}

func wholeStep(written, wanted *node, t columnar.Type) step {
	// A count is in its writer's unit. The reader's only stands in when the writer has none.
	k, means, unit := written.kind, cmp.Or(written.meaning, wanted.meaning), cmp.Or(written.unit, wanted.unit)
	switch {
	case t.Kind == columnar.Timestamp && (means == meansTimestamp || means == meansDate):
		limit := math.MaxInt64 / int64(unit) // This spares each row a division.
		return func(r *cursor, c *columnar.Column) {
			if count := r.long(); -limit <= count && count <= limit && k == kindLong {
				c.Ints = append(c.Ints, count*int64(unit))
			} else {
				r.check(cell.AppendTime(r.fit(count, k), unit, c))
			}
		}
	case t.Kind == columnar.String && (wanted.meaning == meansTimestamp || wanted.meaning == meansDate):
		return func(r *cursor, c *columnar.Column) {
			var room [48]byte
			if count := r.whole(k); means == meansDate {
				r.check(cell.AppendRaw(scalar.AppendDate(room[:0], count), c))
			} else {
				at, err := scalar.TimeOf(count, unit)
				r.check(cmp.Or(err, cell.AppendRaw(scalar.AppendTime(room[:0], at), c)))
			}
		}
	case t.Kind == columnar.Date && means == meansDate:
		return func(r *cursor, c *columnar.Column) { c.Ints = append(c.Ints, r.whole(kindInt)) }
	case !cell.TakesNumber(t), t.Kind == columnar.Timestamp && means == meansTimeOfDay, !holdsAmount(t) && means != plain:
		return nil
	case wanted.unit != 0 && wanted.unit != unit:
		return func(r *cursor, c *columnar.Column) {
			count, err := rescale(r.whole(k), unit, wanted.unit)
			r.check(cmp.Or(err, cell.AppendInt(count, c)))
		}
	case t.Kind == columnar.Int64 && k == kindLong:
		return func(r *cursor, c *columnar.Column) { c.Ints = append(c.Ints, r.long()) }
	}
	return func(r *cursor, c *columnar.Column) { r.check(cell.AppendInt(r.whole(k), c)) }
}

// rescale changes a count's unit, exactly.
func rescale(count int64, from, to time.Duration) (int64, error) {
	if from < to {
		if count%int64(to/from) != 0 {
			return 0, fmt.Errorf("the time is finer than the schema's unit of %s: truncate it, or use a finer type", to)
		}
		return count / int64(to/from), nil
	}
	factor := int64(from / to)
	if count > math.MaxInt64/factor || count < math.MinInt64/factor {
		return 0, fmt.Errorf("%d times %s is out of range", count, from)
	}
	return count * factor, nil
}

func floatStep(written, wanted kind, t columnar.Type) step {
	if !cell.TakesNumber(t) {
		return nil
	}
	return func(r *cursor, c *columnar.Column) {
		var value float64
		switch {
		case written >= kindFloat:
			value = r.floating(written)
		case c.Type.Kind != columnar.Float64: // Promotion would round what this column can hold.
			r.check(cell.AppendInt(r.whole(written), c))
			return
		case wanted == kindFloat:
			value = float64(float32(r.whole(written)))
		default:
			value = float64(r.whole(written))
		}
		if written == kindFloat && c.Type.Kind != columnar.Float64 && value != math.Trunc(value) {
			// An exact column gets a fraction's shortest spelling: 0.1, not 0.10000000149.
			var room [32]byte
			value, _ = strconv.ParseFloat(string(strconv.AppendFloat(room[:0], value, 'g', -1, 32)), 64)
		}
		r.check(cell.AppendFloat(value, c))
	}
}

func blobStep(written, wanted *node, t columnar.Type) step {
	described := written
	if written.meaning == plain {
		described = wanted
	}
	switch {
	case t.Kind == columnar.Bytes:
		return func(r *cursor, c *columnar.Column) { r.check(cell.AppendRaw(r.blob(written), c)) }
	case described.meaning == meansDecimal && holdsAmount(t):
		return func(r *cursor, c *columnar.Column) { readDecimal(r, r.blob(written), described.scale, c) }
	case described.meaning == meansUUID && t.Kind == columnar.String:
		return func(r *cursor, c *columnar.Column) {
			if id := r.blob(written); id != nil {
				var room [36]byte
				text := hex.AppendEncode(room[:0], id[:4])
				for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
					text = hex.AppendEncode(append(text, '-'), group)
				}
				r.check(cell.AppendRaw(text, c))
			}
		}
	case described.meaning != plain, wanted.kind != kindString && t.Kind != columnar.String:
		return nil
	case written.spells == columnar.Date && t.Kind == columnar.Date && t.Layout == "":
		return readIsoDate
	case t.Kind == columnar.String && written.kind != kindFixed:
		return readString
	}
	return func(r *cursor, c *columnar.Column) {
		if text := r.blob(written); utf8.Valid(text) {
			r.check(cell.AppendRaw(text, c))
		} else {
			r.fail(errNotUTF8)
		}
	}
}

func readString(r *cursor, c *columnar.Column) {
	switch text := r.sized(); {
	case !isASCII(text) && !utf8.Valid(text):
		r.fail(errNotUTF8)
	case len(c.Data)+len(text) > math.MaxInt32:
		r.fail(cell.ErrColumnFull)
	default:
		c.AppendBytes(text)
	}
}

// isASCII is quicker than utf8.Valid on short strings.
func isASCII(text []byte) bool {
	var seen uint64
	if len(text) >= 8 {
		for seen = binary.LittleEndian.Uint64(text[len(text)-8:]); len(text) > 8; text = text[8:] {
			seen |= binary.LittleEndian.Uint64(text)
		}
	} else {
		for _, b := range text {
			seen |= uint64(b)
		}
	}
	return seen&0x8080808080808080 == 0
}

func enumStep(written, wanted *node) step {
	known := wanted.symbolIndexes()
	symbols := make([][]byte, len(written.symbols))
	for i, symbol := range written.symbols {
		if _, found := known[symbol]; !found {
			symbol = wanted.defaultSymbol
		}
		symbols[i] = []byte(symbol)
	}
	return func(r *cursor, c *columnar.Column) {
		i := r.index(len(symbols), "enum")
		if i < 0 {
			return
		}
		if len(symbols[i]) == 0 {
			r.fail(fmt.Errorf("the reader's %s lacks the symbol %q: add it, or a default", wanted, written.symbols[i]))
		}
		r.spend(0, len(symbols[i]))
		r.check(cell.AppendRaw(symbols[i], c))
	}
}

func (n *node) symbolIndexes() map[string]int64 {
	indexes := make(map[string]int64, len(n.symbols))
	for i, symbol := range n.symbols {
		indexes[symbol] = int64(i)
	}
	return indexes
}
