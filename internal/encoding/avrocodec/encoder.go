package avrocodec

import (
	"encoding/binary"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// writer appends one row of c.
type writer func(dst []byte, c *columnar.Column, row int) ([]byte, error)

type encoder struct {
	write writer
	// row shows a batch's columns as the fields of a struct.
	row columnar.Column
}

func (s *schema) NewEncoder(columns columnar.Schema) (codec.Encoder, error) {
	var p planner
	write, err := p.record(s.row(), columns, "")
	if err != nil {
		return nil, err
	}
	return &encoder{write: s.outermost(write)}, nil
}

// outermost adjusts the writer of a whole record to what stands around it.
func (s *schema) outermost(write writer) writer {
	switch {
	case s.union != nil:
		index := int64(slices.Index(s.union.branches, s.root))
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			return write(binary.AppendVarint(dst, index), c, row)
		}
	case s.unsized:
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			out, err := write(dst, c, row)
			if err != nil {
				return nil, err
			}
			_, size := binary.Varint(out[len(dst):])
			return slices.Delete(out, len(dst), len(dst)+size), nil
		}
	}
	return write
}

// AppendRow returns dst as it was when it fails.
func (e *encoder) AppendRow(dst []byte, columns []*columnar.Column, row int) ([]byte, error) {
	e.row.Children = columns
	out, err := e.write(dst, &e.row, row)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// planner compiles writers.
type planner struct{ work int }

// value returns a writer that also deals with null rows.
func (p *planner) value(n *node, t columnar.Type, path string) (writer, error) {
	write, err := p.present(n, t, path)
	null := n.nullBranch()
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		switch {
		case !c.IsNull(row):
			return write(dst, c, row)
		case null >= 0:
			return binary.AppendVarint(dst, int64(null)), nil
		case n.kind == kindNull:
			return dst, nil
		}
		return nil, errorAt(path, "it is null, which Avro %s does not allow: give it a value, or make the field nullable", n)
	}, err
}

// present returns a writer of rows that are not null.
func (p *planner) present(n *node, t columnar.Type, path string) (writer, error) {
	p.work += 1 + len(n.fields) + len(n.symbols)
	if p.work > maxPlanWork {
		return nil, errPlanTooLarge
	}
	switch {
	case n.kind == kindNull, n.kind == kindUnion && n.choices() == 0:
		return func([]byte, *columnar.Column, int) ([]byte, error) {
			return nil, errorAt(path, "it has a value, but the Avro schema allows only null")
		}, nil
	case n.kind == kindUnion:
		if slots := n.spread(t); slots != nil {
			return p.oneOf(n, slots, t.Fields, path)
		}
		return p.bestBranch(n, t, path)
	case n.kind == kindRecord && t.Kind == columnar.Struct:
		return p.record(n, t.Fields, path)
	case n.kind == kindArray && t.Kind == columnar.List:
		item, err := p.value(n.item, t.Fields[0].Type, path)
		return listWriter(item), err
	case n.kind == kindMap && t.IsMap():
		entry, err := p.record(entryOf(n), t.Fields[0].Type.Fields, path)
		return listWriter(entry), err
	}
	if write := scalarWriter(n, t, path); write != nil {
		return write, nil
	}
	return nil, errorAt(path, "cannot write %s as Avro %s: convert the column, or change the schema", t, n)
}

func (p *planner) record(n *node, columns columnar.Schema, path string) (writer, error) {
	// A part is written from a column, or else is constant.
	type part struct {
		write    writer
		column   int
		constant []byte
	}
	parts, positions := make([]part, len(n.fields)), n.fieldPositions()
	for i, column := range columns {
		at, known := positions[column.Name]
		if !known {
			return nil, errorAt(codec.Join(path, column.Name), "the Avro schema has no such field: add it, or `select` only the columns that it has")
		}
		write, err := p.value(n.fields[at].typ, column.Type, codec.Join(path, column.Name))
		if err != nil {
			return nil, err
		}
		parts[at] = part{write: write, column: i}
	}
	for i, f := range n.fields {
		if parts[i].write != nil {
			continue
		}
		if !f.hasDefault && f.typ.kind != kindNull && f.typ.nullBranch() < 0 {
			return nil, errorAt(codec.Join(path, f.name), "no column has its name, and it has no default and cannot be null: add the column")
		}
		var err error
		if parts[i].constant, err = encodeDefault(f, codec.Join(path, f.name)); err != nil { // No default encodes as null.
			return nil, err
		}
		p.work += len(parts[i].constant) / 64
	}
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		for i := range parts {
			if part := &parts[i]; part.write == nil {
				dst = append(dst, part.constant...)
			} else if dst, err = part.write(dst, c.Children[part.column], row); err != nil {
				return nil, err
			}
		}
		return dst, nil
	}, nil
}

func listWriter(item writer) writer {
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		start, end := int(c.Offsets[row]), int(c.Offsets[row+1])
		if end > start {
			dst = binary.AppendVarint(dst, int64(end-start))
		}
		for i := start; i < end; i++ {
			if dst, err = item(dst, c.Children[0], i); err != nil {
				return nil, err
			}
		}
		return append(dst, 0), nil
	}
}

// bestBranch writes every row as the branch that is most like the column.
func (p *planner) bestBranch(n *node, t columnar.Type, path string) (writer, error) {
	rank := func(b *node) int {
		switch {
		case b.kind == kindNull:
			return -1
		case b.columnKind() != t.Kind:
			return 0
		case b.kind == kindFloat, b.kind == kindEnum, b.kind == kindFixed: // These hold only some values.
			return 1
		}
		return 2
	}
	var refusal error
	for want := 2; want >= 0; want-- {
		for i, branch := range n.branches {
			if rank(branch) != want {
				continue
			}
			write, err := p.present(branch, t, path)
			if err == nil {
				return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
					return write(binary.AppendVarint(dst, int64(i)), c, row)
				}, nil
			}
			if refusal == nil {
				refusal = err
			}
		}
	}
	return nil, refusal
}

// oneOf writes a struct as the branch named by its one field that is not null.
func (p *planner) oneOf(n *node, slots []int, columns columnar.Schema, path string) (writer, error) {
	writers, branches, null := make([]writer, len(columns)), make([]int, len(columns)), n.nullBranch()
	for i, f := range columns {
		branches[i] = slices.Index(slots, i)
		if branches[i] < 0 {
			return nil, errorAt(codec.Join(path, f.Name), "the Avro union %s has no such branch", n)
		}
		var err error
		if writers[i], err = p.present(n.branches[branches[i]], f.Type, codec.Join(path, f.Name)); err != nil {
			return nil, err
		}
	}
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		chosen, set := 0, 0
		for i, child := range c.Children {
			if !child.IsNull(row) {
				chosen, set = i, set+1
			}
		}
		switch {
		case set == 1:
			return writers[chosen](binary.AppendVarint(dst, int64(branches[chosen])), c.Children[chosen], row)
		case set == 0 && null >= 0:
			return binary.AppendVarint(dst, int64(null)), nil
		}
		return nil, errorAt(path, "%d of its fields have values, but an Avro union holds one", set)
	}, nil
}
