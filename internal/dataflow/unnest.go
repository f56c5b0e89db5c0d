package dataflow

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Unnest gives a row for each item of a list, or each entry of a map, which takes the list's place.
type Unnest struct {
	Column string
	// As renames the column, and Index adds one with the item's position.
	As, Index string
	// KeepEmpty gives a null item for a list that is empty or null.
	KeepEmpty bool
}

func (*Unnest) kind() string { return "unnest" }

func (u *Unnest) describe(inputs []edge, report reporter) edge {
	out, before := inputs[0], report.count()
	out.requireAppendOnly(report)
	if u.As = cmp.Or(u.As, u.Column); u.Column == "" {
		report.errorf("it needs a list to unnest, as in unnest: lines")
		return edge{}
	}
	list := out.fields([]string{u.Column}, report.at("column"))
	if len(list) == 0 || isUntyped(list[0]) {
		return edge{}
	}
	if list[0].Type.Kind != columnar.List {
		report.at("column").errorf("%q is %s, and only a list or a map can be unnested", u.Column, list[0].Type)
		return edge{}
	}
	added := columnar.Schema{{Name: u.As, Type: list[0].Type.Fields[0].Type}}
	if u.Index != "" {
		added = append(added, columnar.Field{Name: u.Index, Type: int64Type})
	}
	at := len(out.columns)
	if out.columns = slices.Clone(out.columns); out.columns.Index(u.Column) >= 0 {
		at = out.columns.Index(u.Column)
		out.columns = slices.Delete(out.columns, at, at+1)
	}
	for i, f := range added {
		if checkColumnName(f.Name, report.at("as")); out.columns.Index(f.Name) >= 0 {
			report.errorf("there is already a column %q: choose another name", f.Name)
		}
		out.columns = slices.Insert(out.columns, at+i, f)
	}
	if out.original = false; slices.Contains(out.placedBy, u.Column) {
		out.placedBy = nil
	}
	if report.count() > before {
		return edge{}
	}
	return out
}

func (u *Unnest) needs(_ *node, wanted names) names {
	wanted = wanted.with()
	delete(wanted, u.As)
	delete(wanted, u.Index)
	return wanted.with(u.Column)
}

func (u *Unnest) open(at *site) (operator, error) {
	return &unnestOperator{site: at, Unnest: *u, result: newRows(at.carried)}, nil
}

type unnestOperator struct {
	*site
	Unnest
	result *rows
	// parents holds each output row's input row, and positions its place in the list, or -1.
	parents, positions []int32
}

func (u *unnestOperator) push(_ int, in *rows) error { return u.expandAll(in) }

func (u *unnestOperator) expand(in *rows, at *Cursor, most int) (count, bytes int, err error) {
	list := in.Column(u.Column)
	// Each item repeats its row, so long rows make for short batches.
	for at.Row < in.Rows && len(u.parents) < most && bytes < maxExpandedBytes {
		first, items := 0, int(list.Offsets[at.Row+1]-list.Offsets[at.Row])
		if items == 0 && u.KeepEmpty {
			first, items = -1, 1
		}
		size := u.repeatedBytes(in, at.Row)
		for ; at.Given < items && len(u.parents) < most && bytes < maxExpandedBytes; at.Given++ {
			u.parents = append(u.parents, int32(at.Row))
			u.positions = append(u.positions, int32(first+at.Given))
			bytes += size
		}
		if at.Given == items {
			*at = Cursor{Row: at.Row + 1}
		}
	}
	count = len(u.parents)
	return count, bytes, u.send(in, list)
}

// repeatedBytes is about the size of each row that one gives, less its item.
func (u *unnestOperator) repeatedBytes(in *rows, row int) (size int) {
	for _, f := range u.result.Schema {
		if f.Name != u.As && f.Name != u.Index {
			size += rangeBytes(in.Column(f.Name), row, row+1)
		}
	}
	return size + 8
}

func (u *unnestOperator) send(in *rows, list *columnar.Column) error {
	if len(u.parents) == 0 {
		return nil
	}
	out := u.result
	out.Truncate(0)
	for i, c := range out.Columns {
		name := out.Schema[i].Name
		if name != u.As && name != u.Index && name != orderColumn {
			c.AppendRows(in.Column(name), u.parents)
			continue
		}
		order := in.Column(orderColumn)
		for row, place := range u.positions {
			switch parent := int(u.parents[row]); {
			case name == orderColumn:
				c.Data = binary.BigEndian.AppendUint32(append(c.Data, order.Bytes(parent)...), uint32(place))
				c.AppendBytes(nil)
			case place < 0:
				c.AppendNull()
			case name == u.Index:
				c.Ints = append(c.Ints, int64(place))
			default:
				item := int(list.Offsets[parent] + place)
				c.AppendRange(list.Children[0], item, item+1)
			}
		}
	}
	out.places = u.partition.appendPlaces(out.places[:0], in, u.parents)
	out.Rows, u.parents, u.positions = len(u.parents), u.parents[:0], u.positions[:0]
	return u.emit(out)
}
