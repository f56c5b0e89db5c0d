package rowtype

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// within makes a container's reader from its element's.
func within(element reader, container func(element reader) reader) reader {
	if element == nil {
		return nil
	}
	return container(element)
}

func pointerOf(t reflect.Type, depth int) (columnar.Type, value, error) {
	columnType, target, err := valueOf(t.Elem(), depth+1)
	return columnType, value{
		write: func(from reflect.Value, to *columnar.Column) error {
			if from.IsNil() {
				to.AppendNull()
				return nil
			}
			return target.write(from.Elem(), to)
		},
		reader: func(from columnar.Type) reader {
			return within(target.reader(from), func(read reader) reader {
				return func(from *columnar.Column, row int, to reflect.Value) error {
					to.Set(reflect.New(t.Elem()))
					return read(from, row, to.Elem())
				}
			})
		},
	}, err
}

func listOf(t reflect.Type, depth int) (columnar.Type, value, error) {
	elementType, element, err := valueOf(t.Elem(), depth+1)
	return columnar.ListOf(elementType), value{
		write: func(from reflect.Value, to *columnar.Column) error {
			if from.IsNil() {
				to.AppendNull()
				return nil
			}
			for i := range from.Len() {
				if err := element.write(from.Index(i), to.Children[0]); err != nil {
					return err
				}
			}
			to.Offsets = append(to.Offsets, int32(to.Children[0].Len()))
			return nil
		},
		reader: func(from columnar.Type) reader {
			if from.Kind != columnar.List {
				return nil
			}
			return within(element.reader(from.Fields[0].Type), func(read reader) reader {
				return func(from *columnar.Column, row int, to reflect.Value) error {
					first, count := int(from.Offsets[row]), int(from.Offsets[row+1]-from.Offsets[row])
					to.Set(reflect.MakeSlice(t, count, count))
					for i := range count {
						if from.Children[0].IsNull(first + i) {
							continue
						}
						if err := read(from.Children[0], first+i, to.Index(i)); err != nil {
							return err
						}
					}
					return nil
				}
			})
		},
	}, err
}

// mapOf holds a map as a list of pairs in key order, so that equal maps are equal columns.
func mapOf(t reflect.Type, depth int) (columnar.Type, value, error) {
	if kind := t.Key().Kind(); kind != reflect.String && (kind < reflect.Int || kind > reflect.Uint64) {
		return columnar.Type{}, value{}, fmt.Errorf("the keys of %s must be strings or integers", t)
	}
	pairs := reflect.SliceOf(reflect.StructOf([]reflect.StructField{
		{Name: "Key", Type: t.Key(), Tag: `varve:"key"`}, {Name: "Value", Type: t.Elem(), Tag: `varve:"value"`},
	}))
	columnType, list, err := listOf(pairs, depth)
	if err != nil {
		return columnType, value{}, err
	}
	pair := columnType.Fields[0].Type.Fields
	return columnar.MapOf(pair[0].Type, pair[1].Type), value{
		write: func(from reflect.Value, to *columnar.Column) error {
			sorted := reflect.Zero(pairs)
			if !from.IsNil() {
				sorted = reflect.MakeSlice(pairs, from.Len(), from.Len())
			}
			for i, key := range slices.SortedFunc(slices.Values(from.MapKeys()), compareKeys) {
				sorted.Index(i).Field(0).Set(key)
				sorted.Index(i).Field(1).Set(from.MapIndex(key))
			}
			return list.write(sorted, to)
		},
		reader: func(from columnar.Type) reader {
			return within(list.reader(from), func(read reader) reader {
				return func(from *columnar.Column, row int, to reflect.Value) error {
					listed := reflect.New(pairs).Elem()
					err := read(from, row, listed)
					to.Set(reflect.MakeMapWithSize(t, listed.Len()))
					for i := range listed.Len() {
						to.SetMapIndex(listed.Index(i).Field(0), listed.Index(i).Field(1))
					}
					return err
				}
			})
		},
	}, nil
}

func compareKeys(a, b reflect.Value) int {
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	}
	return cmp.Compare(a.String(), b.String())
}

func nestedOf(t reflect.Type, depth int) (columnar.Type, value, error) {
	row, err := structOf(t, depth)
	if err != nil {
		return columnar.Type{}, value{}, err
	}
	if len(row.Schema) == 0 {
		return columnar.Type{}, value{}, fmt.Errorf("%s has no fields, so it has no column type: use bool", t)
	}
	return columnar.Type{Kind: columnar.Struct, Fields: row.Schema}, value{
		write: func(from reflect.Value, to *columnar.Column) error { return row.Write(from, to.Children) },
		reader: func(from columnar.Type) reader {
			fields, err := row.NewReader(from.Fields)
			if from.Kind != columnar.Struct || err != nil {
				return nil
			}
			return func(from *columnar.Column, row int, to reflect.Value) error {
				return fields.Read(from.Children, row, to)
			}
		},
	}, nil
}
