package source

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// placeholder is what Debezium sends for a long value that an update left alone.
const placeholder = jsoncodec.Unavailable

// placeholders are its spellings in text and bytes: plain, as binary.handling.mode encodes it, as an hstore,
// and as an item of an array of UUIDs.
var placeholders = []string{
	placeholder, base64.StdEncoding.EncodeToString([]byte(placeholder)), hex.EncodeToString([]byte(placeholder)),
	`{"` + placeholder + `":"` + placeholder + `"}`, "b68a35a7-17ad-35b3-af2a-ae46edb4545a",
}

func isUnavailable(c *columnar.Column, row int) bool {
	switch c.Type.Kind {
	case columnar.String, columnar.Bytes:
		text := c.Bytes(row)
		return len(text) >= len(placeholder) && slices.ContainsFunc(placeholders, func(p string) bool { return p == string(text) })
	case columnar.List:
		items, start, end := c.Children[0], int(c.Offsets[row]), int(c.Offsets[row+1])
		if c.Type.IsMap() {
			items = items.Children[0]
		}
		return end == start+1 && isUnavailable(items, start) || end == start+len(placeholder) && spellsBytes(items, start)
	}
	return false
}

// spellsBytes reports whether the items from start on are the placeholder's bytes, as numbers or as times in some unit.
func spellsBytes(items *columnar.Column, start int) bool {
	for i, b := range []byte(placeholder) {
		switch row := start + i; {
		case items.IsNull(row) || len(items.Type.Fields) > 0:
			return false
		case items.Type.Kind == columnar.Timestamp || items.Type.Kind == columnar.Date:
			if unit := items.Ints[start] / int64(placeholder[0]); unit <= 0 || unit > int64(24*time.Hour) || items.Ints[row] != unit*int64(b) {
				return false
			}
		default:
			if number, err := strconv.ParseFloat(string(cell.Spell(nil, items, row)), 64); err != nil || number != float64(b) {
				return false
			}
		}
	}
	return true
}

// cellAt is a place in a batch.
type cellAt struct{ row, column int }

// noteUnread takes the columns that a record has been decoded into, whose first row is at an offset in the batch.
func (o *recordsOperator) noteUnread(columns []*columnar.Column, offset int) error {
	for _, unread := range o.values.Unread() {
		column := slices.Index(columns[:o.fromValue], unread.Column)
		if column < 0 {
			return fmt.Errorf("a part of a column is %s, which can stand only for a whole one", placeholder)
		}
		o.unread = append(o.unread, cellAt{offset + unread.Row, column})
	}
	return nil
}

// listUnavailable fills the second column of changeSchema.
func (o *recordsOperator) listUnavailable(into *columnar.Column) {
	cells := o.unread
	for i, column := range o.decoded[:o.fromValue] {
		if kind := column.Type.Kind; kind != columnar.String && kind != columnar.Bytes && kind != columnar.List || slices.Contains(o.key, column) {
			continue
		}
		for row := range o.batch.Rows {
			if size := column.Offsets[row+1] - column.Offsets[row]; (size >= int32(len(placeholder)) || column.Type.Kind == columnar.List) && isUnavailable(column, row) {
				cells = append(cells, cellAt{row, i})
			}
		}
	}
	slices.SortFunc(cells, func(a, b cellAt) int { return a.row - b.row })
	o.unread = cells[:0]
	for row := range o.batch.Rows {
		for ; len(cells) > 0 && cells[0].row == row; cells = cells[1:] {
			into.Data = binary.BigEndian.AppendUint32(into.Data, uint32(cells[0].column))
		}
		into.AppendBytes(nil)
	}
}

// lists reports whether a cell that listUnavailable has filled names a column.
func lists(kept []byte, column int) bool {
	for ; len(kept) > 0; kept = kept[4:] {
		if int(binary.BigEndian.Uint32(kept)) == column {
			return true
		}
	}
	return false
}
