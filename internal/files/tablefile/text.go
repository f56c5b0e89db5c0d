package tablefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	filetext "github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// exactInFloat is the size from which a float64 skips whole numbers.
const exactInFloat = 1 << 53

var errRounded = errors.New("it has been a float, and may have lost digits: keep the column as whole numbers, decimals or text")

// timeFaults stand in for a decoder's, whose advice is to declare a layout.
var timeFaults = map[columnar.Kind]error{
	columnar.Date:      errors.New("not a date such as 2024-12-31"),
	columnar.Timestamp: errors.New("not a time such as 2024-12-31T23:59:59Z, in the years 1 to 9999"),
}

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
	// A table spells its times in ISO 8601, whatever unit or layout their source declared.
	plain := columnar.Type{Kind: c.Type.Kind, Precision: c.Type.Precision, Scale: c.Type.Scale}
	switch kind := plain.Kind; {
	case kind == columnar.List || kind == columnar.Struct:
		if err = checkJSON(text); err == nil {
			return appendJSON(c, bytes.TrimSpace(text))
		}
	case kind == columnar.String && !utf8.Valid(text):
		err = filetext.ErrNotUTF8
	case kind == columnar.String:
		err = cell.AppendText(&plain, text, c)
	case kind == columnar.Bool:
		err = cell.AppendText(&plain, []byte(textfile.Bool(string(bytes.TrimSpace(text)))), c)
	default:
		err = cell.AppendText(&plain, bytes.TrimSpace(text), c)
	}
	if err != nil {
		return unreadable(c, text, cmp.Or(timeFaults[plain.Kind], err))
	}
	return nil
}

func unreadable(c *columnar.Column, text []byte, reason error) error {
	return fmt.Errorf("cannot read %.60q as %s: %w", text, c.Type, reason)
}
