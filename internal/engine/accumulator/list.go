package accumulator

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// List is the function that gives a group's items in an order, or null if it has none. It takes a struct
// of a sort key, as bytes, and an item, which may be null. Only a query can make those.
const List = "__list"

func planList(call Call) (Function, error) {
	fields := call.Argument.Fields
	if call.Argument.Kind != columnar.Struct || len(fields) != 2 || fields[0].Type.Kind != columnar.Bytes {
		return Function{}, fmt.Errorf("%s needs a struct of a sort key and an item, but %s is %s", List, call.Text, call.Argument)
	}
	return call.inOneCell(columnar.ListOf(fields[1].Type)), nil
}

// lister is what values needs to make lists.
type lister struct {
	// ties has each pair's item, spelt, so that the order in which rows came never shows.
	ties  *keyed.Cells
	list  *columnar.Column
	items []int32
	spelt []byte
}

// sortByKey stores where a new pair stands among its group's.
func (v *values) sortByKey(pair int32, kept *columnar.Column, row int) {
	l := v.lister
	l.spelt = keyed.AppendKey(l.spelt[:0], kept.Children[1:], row)
	v.sortedBy.SetBytes(pair, kept.Children[0].Bytes(row))
	l.ties.SetBytes(pair, l.spelt)
}

func (v *values) compareItems(a, b int32) int {
	return cmp.Or(bytes.Compare(v.sortedBy.Bytes(a), v.sortedBy.Bytes(b)), bytes.Compare(v.lister.ties.Bytes(a), v.lister.ties.Bytes(b)))
}

// refreshList is for a group that has items.
func (v *values) refreshList(group int32) {
	l, pairs := v.lister, v.members(group)
	v.pair.Truncate(0)
	v.pairs.GatherKeys(v.pair.Columns, pairs)
	l.items = l.items[:0]
	for row, pair := range pairs {
		for range v.rows.Ints[pair] {
			l.items = append(l.items, int32(row))
		}
	}
	l.list.Truncate(0)
	l.list.Children[0].AppendRows(v.pair.Columns[len(v.pair.Columns)-1].Children[1], l.items)
	l.list.Offsets = append(l.list.Offsets, int32(len(l.items)))
	v.cells.Set(group, l.list, 0)
}
