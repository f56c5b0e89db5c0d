package scalar

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// parserOf returns what appends the value that text spells, as PostgreSQL reads it.
func parserOf(t rel.Type) func(out *column, s string) error {
	c := classOf(t)
	switch {
	case c == text || c == unknown:
		return writer[string]()
	case c == rawJSON:
		return parsing(t, validJSON)
	case c == jsonb:
		return parsing(t, normalJSON)
	case c == bytea:
		return parsing(t, parseBytes)
	case c == boolean:
		return parsing(t, parseBool)
	case c == interval:
		return parsing(t, parseSpan)
	case c == instant:
		return parsing(t, func(s string) (time.Time, error) { return spelling.ParseTimestamp(bytesOf(s)) })
	case c == local:
		return parsing(t, parseLocal)
	case c == date:
		return parsing(t, parseDay)
	case t.Kind == columnar.Float64:
		return parsing(t, parseFloat)
	case t.Kind == columnar.Decimal:
		return parsing(t, func(s string) (decimal128.Num, error) { return parseDecimal(strings.TrimSpace(s), t) })
	case c == integer || c == bigint || c == numeric:
		return parsing(t, func(s string) (int64, error) { return parseInt(strings.TrimSpace(s), t) })
	}
	return parsing(t, func(string) (bool, error) { return false, errors.New("it has no spelling") })
}

func parsing[T any](t rel.Type, parse func(string) (T, error)) func(*column, string) error {
	write := writer[T]()
	return func(out *column, s string) error {
		value, err := parse(s)
		if err == nil {
			err = write(out, value)
		}
		if err == nil {
			return nil
		}
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			err = number.Err
		}
		return fmt.Errorf("cannot read %.80q as %s: %w", s, typeName(t), err)
	}
}

func parseInt(s string, t rel.Type) (int64, error) {
	switch t.Kind {
	case columnar.Uint64:
		n, err := strconv.ParseUint(s, 10, 64)
		return int64(n), err
	case columnar.Int32:
		return strconv.ParseInt(s, 10, 32)
	}
	return strconv.ParseInt(s, 10, 64)
}

func parseFloat(s string) (float64, error) {
	if strings.ContainsAny(s, "_xX") {
		return 0, errNotNumber
	}
	return strconv.ParseFloat(strings.TrimSpace(s), 64)
}

func parseDecimal(s string, t rel.Type) (decimal128.Num, error) {
	if n, err := spelling.ParseDecimal(bytesOf(s), t.Precision, t.Scale); err == nil {
		return n, nil
	}
	rounded, err := plainNumber(s, t.Scale)
	if err != nil {
		return decimal128.Num{}, err
	}
	return spelling.ParseDecimal(bytesOf(rounded), t.Precision, t.Scale)
}

func parseBool(s string) (bool, error) {
	switch s = strings.ToLower(strings.TrimSpace(s)); {
	case s == "":
	case s == "1" || s == "on" || strings.HasPrefix("true", s) || strings.HasPrefix("yes", s):
		return true, nil
	case s == "0" || s == "of" || s == "off" || strings.HasPrefix("false", s) || strings.HasPrefix("no", s):
		return false, nil
	}
	return false, errors.New("write true or false")
}

func parseBytes(s string) (string, error) {
	if digits, isHex := strings.CutPrefix(s, `\x`); isHex {
		data, err := hex.DecodeString(digits)
		return string(data), err
	}
	if strings.Contains(s, `\`) {
		return "", errors.New(`write bytes in hex, as in \x00ff`)
	}
	return s, nil
}

// parseLocal ignores a zone in the text, as PostgreSQL does.
func parseLocal(s string) (time.Time, error) {
	t, err := spelling.ParseTimestamp(bytesOf(s))
	if clock := strings.IndexByte(s, ':'); err == nil && clock >= 0 {
		if offset := strings.IndexAny(s[clock:], "+-"); offset >= 0 {
			return spelling.ParseTimestamp(bytesOf(s[:clock+offset]))
		}
	}
	return t, err
}

// parseDay ignores a time in the text.
func parseDay(s string) (day, error) {
	t, err := spelling.ParseTimestamp(bytesOf(s))
	if s = strings.TrimSpace(s); err == nil && strings.ContainsAny(s, " Tt") {
		t, err = spelling.ParseTimestamp(bytesOf(s[:strings.IndexAny(s, " Tt")]))
	}
	return dayOf(t), err
}

// spellerOf returns what appends a value's text, as PostgreSQL casts it. The type is not nested.
func spellerOf(t rel.Type) func(to []byte, c *column, row int) []byte {
	switch c := classOf(t); {
	case c == bytea:
		return func(to []byte, c *column, row int) []byte { return hex.AppendEncode(append(to, `\x`...), c.Bytes(row)) }
	case c == interval:
		return func(to []byte, c *column, row int) []byte { return spanAt(c, row).spell(to) }
	case t.Kind == columnar.Timestamp:
		zone := map[class]string{instant: "+00"}[c]
		return func(to []byte, c *column, row int) []byte {
			return append(c.Time(row).AppendFormat(to, "2006-01-02 15:04:05.999999999"), zone...)
		}
	case t.Kind == columnar.Float64:
		return func(to []byte, c *column, row int) []byte { return spellFloat(to, c.Floats[row]) }
	}
	return cell.Spell
}

func spellFloat(to []byte, x float64) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return spelling.AppendFloat(to, x)
	case size != 0 && (size < 1e-4 || size >= 1e15):
		return strconv.AppendFloat(to, x, 'e', -1, 64)
	}
	return strconv.AppendFloat(to, x, 'f', -1, 64)
}
