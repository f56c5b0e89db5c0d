package stateless

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Unnest gives a row for each item of a list, or each entry of a map, which takes the list's place.
type Unnest struct {
	Column string
	// As renames the column, and Index adds one with the item's position.
	As, Index string
	// KeepEmpty gives a null item for a list that is empty or null.
	KeepEmpty bool

	// place is the hidden column that tells apart the items of a table's row. Renames keeps a list that is in its key.
	place   string
	renames op.Renames
}

// Kind implements op.Step.
func (*Unnest) Kind() op.Kind { return op.Kind{Name: "unnest", Pure: true} }

// Prepare implements op.Preparer.
func (u *Unnest) Prepare(in []op.Edge, _ op.Reporter) [][]op.Inner {
	if !in[0].IsTable() {
		return nil
	}
	return [][]op.Inner{{{Role: "lengths", Step: &lengths{column: u.Column, keepEmpty: u.KeepEmpty}}}}
}

// Plan implements op.Step.
func (u *Unnest) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	out, before := inputs[0], report.Count()
	u.As = cmp.Or(u.As, u.Column)
	if u.Column == "" {
		report.Errorf("it needs a list to unnest, as in unnest: lines")
		return op.Props{}
	}
	list := out.Fields([]string{u.Column}, report.At("column"))
	if len(list) == 0 || op.IsUntyped(list[0]) {
		return op.Props{}
	}
	if list[0].Type.Kind != columnar.List {
		report.At("column").Errorf("%q is %s, and only a list or a map can be unnested", u.Column, list[0].Type)
		return op.Props{}
	}
	added := columnar.Schema{{Name: u.As, Type: list[0].Type.Fields[0].Type}}
	if u.Index != "" {
		added = append(added, columnar.Field{Name: u.Index, Type: op.Int64Type})
	}
	if out.IsTable() {
		out = u.keyItems(out)
	}
	at := len(out.Columns)
	out.Columns = slices.Clone(out.Columns)
	if out.Columns.Index(u.Column) >= 0 {
		at = out.Columns.Index(u.Column)
		out.Columns = slices.Delete(out.Columns, at, at+1)
	}
	for i, f := range added {
		op.CheckColumnName(f.Name, report.At("as"))
		if out.Columns.Index(f.Name) >= 0 {
			report.Errorf("there is already a column %q: choose another name", f.Name)
		}
		out.Columns = slices.Insert(out.Columns, at+i, f)
	}
	out.Original, out.Identity = false, nil
	if slices.Contains(out.PlacedBy, u.Column) {
		out.PlacedBy = nil
	}
	if report.Count() > before {
		return op.Props{}
	}
	return op.Props{Out: out, Expands: u.Column}
}

// keyItems adds each item's position to a table's key.
func (u *Unnest) keyItems(out op.Edge) op.Edge {
	out, u.renames = out.Losing(u.Column)
	out.Hidden = slices.DeleteFunc(slices.Clone(out.Hidden), func(f columnar.Field) bool { return lengthsSchema.Index(f.Name) >= 0 })
	rowKey := out.TableKey()
	out, u.place = out.WithHidden(columnar.Field{Name: "__key_item", Type: op.Int64Type})
	out = out.AsChanges(append(slices.Clone(out.UpdateKey), u.place))
	out.UniqueBy = nil
	if rowKey != nil && u.Index != "" {
		out.UniqueBy = append(slices.Clone(rowKey), u.Index)
	}
	return out
}

// Needs implements op.Step.
func (u *Unnest) Needs(wanted op.Names) op.Names {
	wanted = wanted.With()
	delete(wanted, u.As)
	delete(wanted, u.Index)
	return wanted.With(u.Column).With(lengthsSchema.Names()...)
}

// Open implements op.Step.
func (u *Unnest) Open(at *op.Context) (op.Operator, error) {
	return &unnestOperator{Context: at, Unnest: *u, result: op.NewBatch(at.Carried)}, nil
}

type unnestOperator struct {
	*op.Context
	op.NoFlush
	Unnest
	result *op.Batch
	// parents holds each output row's input row, and positions its place in the list, which may be past its end.
	parents, positions []int32
	// gives and gave are empty unless its input is a table.
	gives, gave []int64
}

func (u *unnestOperator) Push(_ int, in *op.Batch) error { return u.ExpandAll(in) }

func (u *unnestOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	list := in.Column(u.Column)
	if u.place != "" {
		u.gives, u.gave = in.Column(lengthsSchema[0].Name).Ints, in.Column(lengthsSchema[1].Name).Ints
	}
	// Each item repeats its row, so long rows make for short batches.
	for at.Row < in.Rows && len(u.parents) < most && bytes < op.MaxExpandedBytes {
		items := int(list.Offsets[at.Row+1] - list.Offsets[at.Row])
		if u.place != "" {
			items = int(max(u.gives[at.Row], u.gave[at.Row]))
		} else if u.KeepEmpty {
			items = max(items, 1)
		}
		size := u.repeatedBytes(in, at.Row)
		for ; at.Given < items && len(u.parents) < most && bytes < op.MaxExpandedBytes; at.Given++ {
			u.parents = append(u.parents, int32(at.Row))
			u.positions = append(u.positions, int32(at.Given))
			bytes += size
		}
		if at.Given == items {
			*at = op.Cursor{Row: at.Row + 1}
		}
	}
	count = len(u.parents)
	return count, bytes, u.send(in, list)
}

// repeatedBytes is about the size of each row that one gives, less its item.
func (u *unnestOperator) repeatedBytes(in *op.Batch, row int) (size int) {
	for _, f := range u.result.Schema {
		if f.Name != u.As && f.Name != u.Index && f.Name != u.place {
			size += op.RangeBytes(in.Column(cmp.Or(u.renames[f.Name], f.Name)), row, row+1)
		}
	}
	return size + 8
}

func (u *unnestOperator) send(in *op.Batch, list *columnar.Column) error {
	if len(u.parents) == 0 {
		return nil
	}
	out := u.result
	out.Reset()
	for i, c := range out.Columns {
		name := out.Schema[i].Name
		if name != u.As && name != u.Index && name != op.OrderColumn && name != u.place {
			c.AppendRows(in.Column(cmp.Or(u.renames[name], name)), u.parents)
			continue
		}
		order := in.Column(op.OrderColumn)
		for row, place := range u.positions {
			parent := int(u.parents[row])
			isPastEnd := list.Offsets[parent]+place >= list.Offsets[parent+1]
			switch {
			case name == u.place:
				c.Ints = append(c.Ints, int64(place))
			case name == op.OrderColumn:
				if isPastEnd {
					place = -1
				}
				c.Data = binary.BigEndian.AppendUint32(append(c.Data, order.Bytes(parent)...), uint32(place))
				c.AppendBytes(nil)
			case isPastEnd:
				c.AppendNull()
			case name == u.Index:
				c.Ints = append(c.Ints, int64(place))
			default:
				item := int(list.Offsets[parent] + place)
				c.AppendRange(list.Children[0], item, item+1)
			}
		}
	}
	for row := 0; u.place != "" && row < len(u.parents); row++ {
		out.Deleted = append(out.Deleted, int64(u.positions[row]) >= u.gives[u.parents[row]])
	}
	out.Places = u.AppendPlaces(out.Places[:0], in, u.parents)
	out.Rows, u.parents, u.positions = len(u.parents), u.parents[:0], u.positions[:0]
	return u.Emit(out)
}
