package rowtype

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

type readers map[columnar.Kind]reader

func plain(kind columnar.Kind, write func(reflect.Value, *columnar.Column) error, read readers) (columnar.Type, value, error) {
	return columnar.Type{Kind: kind}, value{write, func(from columnar.Type) reader { return read[from.Kind] }}, nil
}

// valueOf gives every integer and float its widest column, so that widening a field changes nothing stored.
func valueOf(t reflect.Type, depth int) (columnar.Type, value, error) {
	const maxDepth = 32
	switch kind := t.Kind(); {
	case depth > maxDepth:
		return columnar.Type{}, value{}, errors.New("a type that contains itself has no columns")
	case t == timeType:
		return plain(columnar.Timestamp, writeTime, readers{columnar.Timestamp: readTime, columnar.Date: readTime})
	case kind == reflect.Bool:
		return plain(columnar.Bool, writeBool, readers{columnar.Bool: readBool})
	case kind >= reflect.Int && kind <= reflect.Int64:
		return plain(columnar.Int64, writeInteger, integerReaders)
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		return plain(columnar.Uint64, writeInteger, integerReaders)
	case kind == reflect.Float32 || kind == reflect.Float64:
		return plain(columnar.Float64, writeFloat, readers{columnar.Float64: readFloat, columnar.Decimal: readFloat, columnar.Int32: readFloat, columnar.Int64: readFloat})
	case kind == reflect.String:
		return plain(columnar.String, writeString, readers{columnar.String: readString, columnar.Bytes: readString, columnar.Decimal: readString})
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return plain(columnar.Bytes, writeBytes, readers{columnar.Bytes: readBytes, columnar.String: readBytes})
	case kind == reflect.Pointer:
		return pointerOf(t, depth)
	case kind == reflect.Slice:
		return listOf(t, depth)
	case kind == reflect.Map:
		return mapOf(t, depth)
	case kind == reflect.Struct:
		return nestedOf(t, depth)
	}
	return columnar.Type{}, value{}, fmt.Errorf("%s has no column type: use numbers, strings, bools, time.Time, and pointers, slices, maps and structs of them", t)
}

var integerReaders = readers{columnar.Int32: readInteger, columnar.Int64: readInteger, columnar.Uint64: readInteger}

func writeInteger(from reflect.Value, to *columnar.Column) error {
	if from.CanInt() {
		to.Ints = append(to.Ints, from.Int())
	} else {
		to.Ints = append(to.Ints, int64(from.Uint()))
	}
	return nil
}

func readInteger(from *columnar.Column, row int, to reflect.Value) error {
	n, unsigned := from.Ints[row], from.Type.Kind == columnar.Uint64
	switch {
	case to.CanInt() && (n >= 0 || !unsigned) && !to.OverflowInt(n):
		to.SetInt(n)
	case to.CanUint() && (n >= 0 || unsigned) && !to.OverflowUint(uint64(n)):
		to.SetUint(uint64(n))
	case unsigned:
		return fmt.Errorf("%d does not fit %s", uint64(n), to.Type())
	default:
		return fmt.Errorf("%d does not fit %s", n, to.Type())
	}
	return nil
}

func writeBool(from reflect.Value, to *columnar.Column) error {
	to.Ints = append(to.Ints, 0)
	if from.Bool() {
		to.Ints[len(to.Ints)-1] = 1
	}
	return nil
}

func readBool(from *columnar.Column, row int, to reflect.Value) error {
	to.SetBool(from.Ints[row] != 0)
	return nil
}

func writeFloat(from reflect.Value, to *columnar.Column) error {
	to.Floats = append(to.Floats, from.Float())
	return nil
}

func readFloat(from *columnar.Column, row int, to reflect.Value) (err error) {
	var f float64
	switch from.Type.Kind {
	case columnar.Float64:
		f = from.Floats[row]
	case columnar.Decimal:
		f, err = scalar.ParseFloat(scalar.AppendDecimal(make([]byte, 0, 48), from.Decimals[row], from.Type.Scale))
	default:
		f = float64(from.Ints[row])
	}
	if to.OverflowFloat(f) {
		return fmt.Errorf("%g does not fit %s", f, to.Type())
	}
	to.SetFloat(f)
	return err
}

func writeString(from reflect.Value, to *columnar.Column) error {
	to.Data = append(to.Data, from.String()...)
	to.AppendBytes(nil)
	return nil
}

func readString(from *columnar.Column, row int, to reflect.Value) error {
	if from.Type.Kind == columnar.Decimal {
		to.SetString(string(scalar.AppendDecimal(nil, from.Decimals[row], from.Type.Scale)))
	} else {
		to.SetString(string(from.Bytes(row)))
	}
	return nil
}

func writeBytes(from reflect.Value, to *columnar.Column) error {
	if from.IsNil() {
		to.AppendNull()
	} else {
		to.AppendBytes(from.Bytes())
	}
	return nil
}

func readBytes(from *columnar.Column, row int, to reflect.Value) error {
	to.SetBytes(append([]byte{}, from.Bytes(row)...))
	return nil
}

// yearOne marks a zero time that was read from a row, so that it is not written back as null.
var yearOne = time.FixedZone("UTC", 0)

// writeTime writes the zero time as null.
func writeTime(from reflect.Value, to *columnar.Column) error {
	t, _ := reflect.TypeAssert[time.Time](from)
	if t.IsZero() && t.Location() != yearOne {
		to.AppendNull()
		return nil
	}
	return cell.AppendInstant(t, to)
}

func readTime(from *columnar.Column, row int, to reflect.Value) error {
	t := from.Time(row)
	if from.Type.Kind == columnar.Date {
		t = scalar.Midnight(from.Ints[row])
	}
	if t.IsZero() {
		t = t.In(yearOne)
	}
	target, _ := reflect.TypeAssert[*time.Time](to.Addr())
	*target = t
	return nil
}
