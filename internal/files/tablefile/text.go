package tablefile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	filetext "github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// exactInFloat is the size from which a float64 skips whole numbers.
const exactInFloat = 1 << 53

var errRounded = errors.New("it has been a float, and may have lost digits: keep the column as whole numbers, decimals or text")

// appendSpelt adds a value that another program may have respelt. Spreadsheets
// and data frames round long numbers, as in 1.23457E+11 and 9007199254740992.0.
func appendSpelt(c *columnar.Column, text []byte) error {
	kind := c.Type.Kind
	whole := kind == columnar.Int32 || kind == columnar.Int64 || kind == columnar.Uint64
	if (whole || kind == columnar.Decimal) && bytes.ContainsAny(text, ".eE") {
		value, err := scalar.ParseFloat(text)
		if size := math.Abs(value); err == nil && (whole && size >= exactInFloat || size >= 1e6 && bytes.ContainsAny(text, "eE")) {
			return unreadable(c, text, errRounded)
		}
	}
	return appendText(c, text)
}

// appendText adds the value that text spells. After an error the column is of no use.
func appendText(c *columnar.Column, text []byte) (err error) {
	switch c.Type.Kind {
	case columnar.String:
		if c.AppendBytes(text); !utf8.Valid(text) {
			err = filetext.ErrNotUTF8
		}
	case columnar.Bytes:
		if c.Data, err = base64.StdEncoding.AppendDecode(c.Data, bytes.TrimSpace(text)); err != nil {
			err = errors.New("not base64")
		}
		c.Offsets = append(c.Offsets, int32(len(c.Data)))
	case columnar.Float64:
		value, problem := scalar.ParseFloat(text)
		c.Floats, err = append(c.Floats, value), problem
	case columnar.Decimal:
		value, problem := scalar.ParseDecimal(text, c.Type.Precision, c.Type.Scale)
		c.Decimals, err = append(c.Decimals, value), problem
	case columnar.List, columnar.Struct:
		if err = checkJSON(text); err == nil {
			return appendJSON(c, bytes.TrimSpace(text))
		}
	default:
		value, problem := parseInts(c.Type.Kind, text)
		c.Ints, err = append(c.Ints, value), problem
	}
	if err != nil {
		return unreadable(c, text, err)
	}
	return nil
}

// parseInts reads a value of any kind that is held in Column.Ints.
func parseInts(kind columnar.Kind, text []byte) (value int64, err error) {
	switch kind {
	case columnar.Bool:
		switch strings.ToLower(string(bytes.TrimSpace(text))) {
		case "true", "t", "yes", "1":
			return 1, nil
		case "false", "f", "no", "0":
			return 0, nil
		}
		return 0, errors.New("neither true nor false")
	case columnar.Uint64:
		unsigned, err := scalar.ParseUint(text)
		return int64(unsigned), err
	case columnar.Date:
		if value, err = scalar.ParseDate(text); err != nil {
			err = errors.New("not a date such as 2024-12-31")
		}
	case columnar.Timestamp:
		if value, err = scalar.ParseTimestamp(text); err != nil {
			err = errors.New("not a time such as 2024-12-31T23:59:59Z, from 1677-09-21 to 2262-04-11")
		}
	default:
		if value, err = scalar.ParseInt(text); kind == columnar.Int32 && value != int64(int32(value)) {
			err = errors.New("out of range")
		}
	}
	return value, err
}

func unreadable(c *columnar.Column, text []byte, reason error) error {
	return fmt.Errorf("cannot read %.60q as %s: %w", text, c.Type, reason)
}
