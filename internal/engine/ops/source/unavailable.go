package source

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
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
		if kind := items.Type.Kind; kind == columnar.Int32 || kind == columnar.Int64 { // an item for each byte
			return slices.EqualFunc(items.Ints[start:end], []byte(placeholder), func(n int64, b byte) bool { return n == int64(b) })
		}
		return end == start+1 && isUnavailable(items, start)
	}
	return false
}

// cellAt is a place in a batch.
type cellAt struct{ row, column int }

// noteUnread takes the columns that a record has been decoded into, whose first row is at an offset in the batch.
func (o *recordsOperator) noteUnread(columns []*columnar.Column, offset int) error {
	for _, cell := range o.values.Unread() {
		column := slices.Index(columns[:o.fromValue], cell.Column)
		if column < 0 {
			return fmt.Errorf("a part of a column is %s, which can stand only for a whole one", placeholder)
		}
		o.unread = append(o.unread, cellAt{offset + cell.Row, column})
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
			if isUnavailable(column, row) {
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
