package protobuf

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

var errNotUTF8 = errors.New("the text is not UTF-8")

// appendValue adds the value that a slot holds, which is zero if it was absent.
func (d *decoder) appendValue(s *slot, c *columnar.Column) (err error) {
	switch {
	case s.message != nil:
		return d.appendMessage(s, c)
	case s.wire == protowire.BytesType:
		err = appendText(s.data, s.kind == protoreflect.StringKind, c)
	case s.kind == protoreflect.DoubleKind:
		err = cell.AppendFloat(math.Float64frombits(s.bits), c)
	case s.kind == protoreflect.FloatKind:
		err = d.appendFloat32(float64(math.Float32frombits(uint32(s.bits))), c)
	case s.plain:
		c.Ints = append(c.Ints, s.integer())
	default:
		err = d.appendInteger(s, c)
	}
	if err != nil {
		return s.blame(err)
	}
	return nil
}

// integer returns the bits of an unsigned 64-bit kind, and the value of any other.
func (s *slot) integer() int64 {
	switch s.kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(s.bits))
	case protoreflect.Uint32Kind:
		return int64(uint32(s.bits))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(s.bits & math.MaxUint32)
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(s.bits)
	case protoreflect.BoolKind:
		return int64(min(s.bits, 1))
	}
	return int64(s.bits)
}

func (d *decoder) appendInteger(s *slot, c *columnar.Column) error {
	value := s.integer()
	if s.names != nil && value == int64(int32(value)) {
		if name, ok := s.names[int32(value)]; ok {
			return cell.AppendRaw(name, c)
		}
	}
	switch kinds[s.kind].column {
	case columnar.Uint64:
		return cell.AppendUint(s.bits, c)
	case columnar.Bool:
		d.text = strconv.AppendBool(d.text[:0], value != 0)
		return cell.AppendRaw(d.text, c)
	}
	return cell.AppendInt(value, c)
}

// appendFloat32 gives an exact type the float's shortest spelling, so that 0.1 fits a decimal.
func (d *decoder) appendFloat32(value float64, c *columnar.Column) error {
	if c.Type.Kind == columnar.Float64 || math.IsNaN(value) || math.IsInf(value, 0) {
		return cell.AppendFloat(value, c)
	}
	d.text = strconv.AppendFloat(d.text[:0], value, 'f', -1, 32)
	return cell.AppendRaw(d.text, c)
}

func appendText(text []byte, isString bool, c *columnar.Column) error {
	if (isString || c.Type.Kind != columnar.Bytes) && !utf8.Valid(text) {
		return errNotUTF8
	}
	return cell.AppendRaw(text, c)
}

func (d *decoder) appendMessage(s *slot, c *columnar.Column) (err error) {
	switch parts := s.message.slots; s.meaning {
	case ordinary:
		return d.finish(s.message, c.Children)
	case wrapper:
		err = d.appendValue(parts[0], c)
	case timestamp:
		err = s.blame(d.appendTimestamp(parts[0].integer(), parts[1].integer(), c))
	case date:
		err = s.blame(d.appendDate(int(parts[0].integer()), time.Month(parts[1].integer()), int(parts[2].integer()), c))
	case decimal:
		err = s.blame(cell.AppendUnscaled(parts[0].data, int(parts[2].integer()), c))
	case variableDecimal:
		err = s.blame(cell.AppendUnscaled(parts[1].data, int(parts[0].integer()), c))
	}
	s.forget()
	return err
}

func (d *decoder) appendTimestamp(seconds, nanos int64, c *columnar.Column) error {
	if nanos < 0 || nanos >= 1e9 {
		return fmt.Errorf("a Timestamp has %d nanos, which is not from 0 to 999999999", nanos)
	}
	at, err := scalar.TimeOf(seconds, time.Second)
	if err != nil {
		return fmt.Errorf("%d seconds is %w", seconds, err)
	}
	at = at.Add(time.Duration(nanos))
	if c.Type.Kind == columnar.String {
		d.text = scalar.AppendTime(d.text[:0], at)
		return cell.AppendRaw(d.text, c)
	}
	c.AppendTime(at)
	return nil
}

func (d *decoder) appendDate(year int, month time.Month, day int, c *columnar.Column) error {
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if y, m, dayOfMonth := t.Date(); year < 1 || year > 9999 || y != year || m != month || dayOfMonth != day {
		return fmt.Errorf("%04d-%02d-%02d is not a whole date: declare struct<year: int32, month: int32, day: int32>", year, month, day)
	}
	if c.Type.Kind == columnar.String {
		d.text = scalar.AppendDate(d.text[:0], t.Unix()/scalar.SecondsPerDay)
		return cell.AppendRaw(d.text, c)
	}
	c.Ints = append(c.Ints, t.Unix()/scalar.SecondsPerDay)
	return nil
}
