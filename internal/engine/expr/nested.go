package expr

import (
	"bytes"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

func (c *compiler) index(tree *Tree) (*node, error) {
	args, err := c.compileAll(tree.args)
	if err != nil {
		return nil, err
	}
	switch base, key := args[0], args[1]; {
	case base.is(structs) && key.isLiteral(texts):
		return field(base, key.literalText())
	case base.typ.IsMap():
		return entry(base, key)
	case base.is(lists) && key.is(integers):
		return element(base, key), nil
	default:
		return nil, fmt.Errorf("cannot look up %s in %s: a struct takes a field's name, and a list an integer", tree.args[1].spell(), base)
	}
}

func field(parent *node, name string) (*node, error) {
	fields := parent.typ.Fields
	index := fields.Index(name)
	if index < 0 {
		return nil, fmt.Errorf("unknown field %q: %s", name, suggest.Among(name, fields.Names()))
	}
	out := columnar.NewColumn(fields[index].Type)
	return &node{typ: out.Type, eval: func(f *frame) *column {
		in := parent.eval(f)
		if len(in.Nulls) == 0 {
			return in.Children[index]
		}
		copyWithNulls(out, in.Children[index], in.Nulls)
		return out
	}}, nil
}

func element(list, index *node) *node {
	return rowwise(list.typ.Fields[0].Type, func(out *column, in []*column, row int) error {
		start, end := int64(in[0].Offsets[row]), int64(in[0].Offsets[row+1])
		at := position(in[1], row)
		if at < 0 {
			at += end - start
		}
		if at < 0 || at >= end-start {
			out.AppendNull()
		} else {
			out.AppendRange(in[0].Children[0], int(start+at), int(start+at+1))
		}
		return nil
	}, list, index)
}

// headersColumn is the hidden column that sources give.
const headersColumn = "__headers"

// header takes a name, and the list of headers. The last of a repeated name counts, as in Kafka's own client.
func header(args []*node) (*node, error) {
	value, err := entry(args[1], args[0])
	if err != nil {
		return nil, err
	}
	return toString(value), nil
}

// entry looks a key up in a map. The last of a repeated key counts.
func entry(entries, key *node) (*node, error) {
	pair := entries.typ.Fields[0].Type.Fields
	keyKind := pair[0].Type.Kind
	byText := keyKind == columnar.String && key.is(texts)
	if byNumber := (keyKind == columnar.Int32 || keyKind == columnar.Int64) && key.is(signed); !byText && !byNumber {
		return nil, fmt.Errorf("cannot look up %s in %s: give a key of the map's own type, which is a string, int32 or int64", key, entries)
	}
	return rowwise(pair[1].Type, func(out *column, in []*column, row int) error {
		keys, values := in[0].Children[0].Children[0], in[0].Children[0].Children[1]
		for at := int(in[0].Offsets[row+1]) - 1; at >= int(in[0].Offsets[row]); at-- {
			if byText && bytes.Equal(keys.Bytes(at), in[1].Bytes(row)) || !byText && keys.Ints[at] == in[1].Ints[row] {
				out.AppendRange(values, at, at+1)
				return nil
			}
		}
		out.AppendNull()
		return nil
	}, entries, key), nil
}
