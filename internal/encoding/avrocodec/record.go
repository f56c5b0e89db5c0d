package avrocodec

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// member is what to do about one field: read it into a column, or else skip it.
type member struct {
	read    step
	column  int
	skipped *node
	path    string
}

func (p *resolver) record(written, wanted *node, columns columnar.Schema, path string) (step, error) {
	members := make([]member, len(written.fields))
	for i, f := range written.fields {
		members[i] = member{skipped: f.typ, path: codec.Join(path, f.name)}
	}
	positions, sources := wanted.fieldPositions(), matchFields(written, wanted)
	for i, column := range columns {
		m := member{read: appendNull, column: i, path: codec.Join(path, column.Name)}
		at, known := positions[column.Name]
		var err error
		switch {
		case known && sources[at] >= 0:
			if members[sources[at]].read != nil {
				return nil, errorAt(m.path, "it is declared twice")
			}
			if m.read, err = p.value(written.fields[sources[at]].typ, wanted.fields[at].typ, column.Type, m.path); err != nil {
				return nil, err
			}
			members[sources[at]] = m
			continue
		case known:
			m.read, err = p.byDefault(wanted.fields[at], column.Type, m.path)
		case !p.missingIsNull:
			err = errorAt(m.path, "the Avro schema has no such field: take it out of `columns`")
		}
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	members = slices.DeleteFunc(members, func(m member) bool { return m.read == nil && m.skipped.empty })
	return func(r *cursor, c *columnar.Column) {
		for i := range members {
			m := &members[i]
			if m.read != nil {
				m.read(r, c.Children[m.column])
			} else {
				r.skip(m.skipped, 0)
			}
			if r.err != nil {
				if !r.located {
					r.err, r.located = errorAt(m.path, "%w", r.err), true
				}
				return
			}
		}
	}, nil
}

func (n *node) fieldPositions() map[string]int {
	positions := make(map[string]int, len(n.fields))
	for i, f := range n.fields {
		positions[f.name] = i
	}
	return positions
}

// matchFields returns the writer's field for each of the reader's, or -1. Names come before aliases.
func matchFields(written, wanted *node) []int {
	unclaimed, sources := written.fieldPositions(), slices.Repeat([]int{-1}, len(wanted.fields))
	claim := func(i int, name string) {
		if at, found := unclaimed[name]; found && sources[i] < 0 {
			sources[i] = at
			delete(unclaimed, name)
		}
	}
	for i, f := range wanted.fields {
		claim(i, f.name)
	}
	for i, f := range wanted.fields {
		for _, alias := range f.aliases {
			claim(i, alias)
		}
	}
	return sources
}

// byDefault decodes a field's default once, and returns a step that copies it.
func (p *resolver) byDefault(f field, t columnar.Type, path string) (step, error) {
	if !f.hasDefault {
		return nil, errorAt(path, "%w: the writer lacks this field, so give it a default", errIncompatible)
	}
	encoded, err := encodeDefault(f, path)
	if err != nil {
		return nil, err
	}
	read, err := p.value(f.typ, f.typ, t, path)
	if err != nil {
		return nil, err
	}
	once, value := cursor{data: encoded}, columnar.NewColumn(t)
	read(&once, value)
	if once.err != nil {
		return nil, errorAt(path, "its default: %w", once.err)
	}
	values, bytes := once.values, once.expanded+len(encoded)
	p.work += cell.Width(t) + (values+bytes)/64
	return func(r *cursor, c *columnar.Column) {
		r.spend(values, bytes)
		if !hasRoom(c, value) {
			r.fail(cell.ErrColumnFull)
		}
		if r.err == nil {
			c.AppendRange(value, 0, 1)
		}
	}, nil
}

// hasRoom reports whether the offsets of c can take all of more.
func hasRoom(c, more *columnar.Column) bool {
	// Offsets are not negative, so a sum that overflows is.
	if last := len(c.Offsets) - 1; last >= 0 && c.Offsets[last]+more.Offsets[len(more.Offsets)-1] < 0 {
		return false
	}
	return slices.EqualFunc(c.Children, more.Children, hasRoom)
}
