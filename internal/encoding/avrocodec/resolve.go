package avrocodec

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// maxPlanWork bounds compiling, which unions can make exponential in the size of a schema.
const maxPlanWork = 40 * codec.MaxColumns

var (
	errIncompatible = errors.New("the writer's schema does not fit the reader's")
	errPlanTooLarge = errors.New("the Avro schema is too complex: declare fewer `columns`")
)

// resolver compiles steps by Avro's rules of schema resolution. Throughout, written is
// the writer's type, wanted is the reader's, and t is the column's. Only the fields
// that have columns are resolved, so recursion ends where t does.
type resolver struct {
	missingIsNull bool
	work          int
}

func (p *resolver) value(written, wanted *node, t columnar.Type, path string) (step, error) {
	p.work += 1 + len(written.fields) + len(wanted.fields) + len(wanted.branches) + len(written.symbols)
	if p.work > maxPlanWork {
		return nil, errPlanTooLarge
	}
	switch {
	case written.kind == kindUnion:
		return p.fromUnion(written, wanted, t, path)
	case wanted.kind == kindUnion:
		return p.intoUnion(written, wanted, t, path)
	case affinity(written, wanted) == unrelated:
		return nil, incompatible(written, wanted, path)
	case written.kind == kindNull:
		return appendNull, nil
	case written.kind == kindRecord && t.Kind == columnar.Struct:
		return p.record(written, wanted, t.Fields, path)
	case written.kind == kindArray && t.Kind == columnar.List && !t.IsMap(), written.kind == kindMap && t.IsMap():
		return p.list(written, wanted, t.Fields[0].Type, path)
	}
	if read := scalarStep(written, wanted, t); read != nil {
		return read, nil
	}
	return nil, errorAt(path, "cannot read Avro %s as %s: declare another type for the column", wanted, t)
}

func appendNull(_ *cursor, c *columnar.Column) { c.AppendNull() }

func incompatible(written, wanted *node, path string) error {
	return errorAt(path, "%w: %s cannot become %s", errIncompatible, written, wanted)
}

// How well a writer's type fits a reader's. A union takes the first of its best.
const (
	unrelated = iota
	promoted
	renamed
	same
)

func affinity(written, wanted *node) int {
	isName := func(name string) bool { return shortName(name) == shortName(written.name) }
	isBlob := func(n *node) bool {
		return n.kind == kindBytes || n.kind == kindString && written.meaning == wanted.meaning
	}
	switch {
	case written.meaning != wanted.meaning && written.meaning != plain && wanted.meaning != plain:
		return unrelated
	case written.kind != wanted.kind:
		if kindInt <= written.kind && written.kind < wanted.kind && wanted.kind <= kindDouble || isBlob(written) && isBlob(wanted) {
			return promoted
		}
	case written.kind == kindFixed && written.size != wanted.size:
		return unrelated
	case written.name == wanted.name:
		return same
	case isName(wanted.name) || slices.ContainsFunc(wanted.aliases, isName):
		return renamed
	}
	return unrelated
}

// fromUnion leaves a branch that cannot be read to fail the rows that take it, unless only null is left.
func (p *resolver) fromUnion(written, wanted *node, t columnar.Type, path string) (step, error) {
	steps, readable := make([]step, len(written.branches)), false
	var refusal error
	for i, branch := range written.branches {
		read, err := p.value(branch, wanted, t, path)
		switch {
		case err == nil:
			steps[i], readable = read, readable || branch.kind != kindNull
			continue
		case errors.Is(err, errPlanTooLarge), !errors.Is(err, errIncompatible) && wanted.spread(t) != nil:
			return nil, err
		case refusal == nil || branch.kind != kindNull:
			refusal = err
		}
		steps[i] = func(r *cursor, _ *columnar.Column) { r.err, r.located, r.pos = err, true, len(r.data) }
	}
	if !readable && refusal != nil {
		return nil, refusal
	}
	return func(r *cursor, c *columnar.Column) {
		if i := r.index(len(steps), "union"); i >= 0 {
			steps[i](r, c)
		}
	}, nil
}

func (p *resolver) intoUnion(written, wanted *node, t columnar.Type, path string) (step, error) {
	chosen, best := -1, unrelated
	for i, branch := range wanted.branches {
		if fit := affinity(written, branch); fit > best {
			chosen, best = i, fit
		}
	}
	if chosen < 0 {
		return nil, incompatible(written, wanted, path)
	}
	slots := wanted.spread(t)
	if slots == nil || written.kind == kindNull {
		return p.value(written, wanted.branches[chosen], t, path)
	}
	sorted := slices.Sorted(slices.Values(slots))
	for i, f := range t.Fields {
		if _, isBranch := slices.BinarySearch(sorted, i); !isBranch && !p.missingIsNull {
			return nil, errorAt(codec.Join(path, f.Name), "the Avro union %s has no such branch", wanted)
		}
	}
	slot := slots[chosen]
	var read step
	if slot >= 0 {
		var err error
		if read, err = p.value(written, wanted.branches[chosen], t.Fields[slot].Type, codec.Join(path, t.Fields[slot].Name)); err != nil {
			return nil, err
		}
	}
	return func(r *cursor, c *columnar.Column) {
		if slot < 0 {
			r.skip(written, 0)
		}
		for i, child := range c.Children {
			if i == slot {
				read(r, child)
			} else {
				child.AppendNull()
			}
		}
	}, nil
}

func (p *resolver) list(written, wanted *node, element columnar.Type, path string) (step, error) {
	var read step
	var err error
	if written.kind == kindMap {
		read, err = p.record(entryOf(written), entryOf(wanted), element.Fields, path)
	} else {
		read, err = p.value(written.item, wanted.item, element, path)
	}
	width := cell.Width(element)
	var entries cell.Entries
	return func(r *cursor, c *columnar.Column) {
		items, end := c.Children[0], int(c.Offsets[len(c.Offsets)-1])
		for count := r.block(written, width); count > 0; count = r.block(written, width) {
			for end += count; count > 0 && r.err == nil; count-- {
				read(r, items)
			}
		}
		if end != int(int32(end)) {
			r.fail(cell.ErrColumnFull)
		}
		if written.kind == kindMap && r.err == nil {
			entries.EndMap(c)
			return
		}
		c.Offsets = append(c.Offsets, int32(end))
	}, err
}
