package op

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A table travels as updates: each row replaces or removes the one with its UpdateKey, and a batch holds a key once.
// No update says what it replaces. A node that needs the old row keeps what it took, so a removal cancels exactly
// that, whatever has happened to the expressions before it.

// Preparer is a step that needs inner nodes before it. Plan is then given the edges that leave those.
type Preparer interface {
	// Prepare returns a chain for each input, which may be empty. A chain beyond the last input starts with a source.
	Prepare(in []Edge, report Reporter) [][]Inner
}

// Inner is a node that serves another. It is named OWNER:ROLE, so its Role is stored.
type Inner struct {
	Role string
	Step Step
}

// IsTable reports whether rows can be replaced or removed.
func (e Edge) IsTable() bool { return e.UpdateKey != nil }

// TableKey returns columns, none hidden, that tell the rows apart. It is nil if none are known to.
func (e Edge) TableKey() []string {
	switch {
	case e.UniqueBy != nil:
		return e.UniqueBy
	case !e.IsTable():
		return e.Identity
	case ContainsAll(e.Columns.Names(), e.UpdateKey):
		return e.UpdateKey
	}
	return nil
}

// Fixes reports that no update of a table's row changes some columns.
func (e Edge) Fixes(names []string) bool {
	return e.IsTable() && ContainsAll(slices.Concat(e.UpdateKey, e.Fixed), names)
}

// AsChanges returns the edge with another UpdateKey, as one of Changes.
func (e Edge) AsChanges(key []string) Edge {
	e.UpdateKey, e.Changes, e.Retracts, e.Original, e.Identity = append([]string{}, key...), true, true, false, nil
	e.EventColumn = ""
	return e
}

// WithHidden adds a hidden column, under a name that no other has, and returns that.
func (e Edge) WithHidden(f columnar.Field) (Edge, string) {
	for e.All().Index(f.Name) >= 0 {
		f.Name += "_"
	}
	e.Hidden = append(slices.Clip(e.Hidden), f)
	return e, f.Name
}

// Renames maps new names of columns to their old ones.
type Renames map[string]string

// Losing prepares for some columns to be dropped or replaced. Those in the UpdateKey live on as hidden ones.
func (e Edge) Losing(names ...string) (Edge, Renames) {
	renames := Renames{}
	for _, name := range names {
		if slices.Contains(e.UniqueBy, name) {
			e.UniqueBy = nil
		}
		if name == e.EventColumn {
			e.EventColumn = ""
		}
		e.Fixed = slices.DeleteFunc(slices.Clone(e.Fixed), func(other string) bool { return other == name })
		at := e.All().Index(name)
		if at < 0 || !slices.Contains(e.UpdateKey, name) {
			continue
		}
		var hidden string
		e, hidden = e.WithHidden(columnar.Field{Name: "__key_" + name, Type: e.All()[at].Type})
		e = e.AsChanges(replaceName(e.UpdateKey, name, hidden))
		e.PlacedBy, renames[hidden] = replaceName(e.PlacedBy, name, hidden), name
		if name == e.WindowEnd {
			e.WindowEnd = hidden
		}
	}
	return e, renames
}

// replaceName keeps the order, which for PlacedBy is that of the hash.
func replaceName(names []string, old, with string) []string {
	names = slices.Clone(names)
	if at := slices.Index(names, old); at >= 0 {
		names[at] = with
	}
	return names
}

// Projection is NewProjection, but takes each renamed column from its old name.
func (r Renames) Projection(from, to columnar.Schema) *Projection {
	v := NewProjection(from, to)
	for i, f := range to {
		if old, renamed := r[f.Name]; renamed {
			v.picks[i] = from.Index(old)
		}
	}
	return v
}

// Latest drops the updates that a later one in their batch replaces.
type Latest struct {
	key       []string
	seen      *keyed.Table
	ids, last []int32
	kept      Selection
}

// NewLatest takes the UpdateKey of rows with a schema.
func NewLatest(schema columnar.Schema, key []string) *Latest {
	fields := NamesIn().With(key...).Of(schema)
	return &Latest{key: fields.Names(), seen: keyed.New("latest", fields, nil)}
}

// Of returns rows that are valid until the next call.
func (l *Latest) Of(in *Batch) *Batch {
	l.seen.Reset()
	l.ids = Resize(l.ids, in.Rows)
	l.seen.Intern(Pick(&in.Batch, l.key), l.ids)
	if l.seen.Len() == in.Rows {
		return in
	}
	l.last = Resize(l.last, l.seen.Len())
	for row, id := range l.ids {
		l.last[id] = int32(row)
	}
	slices.Sort(l.last)
	return l.kept.Keep(in, l.last)
}

// Settler is the operator of a node that declares AtEpochs.
type Settler interface {
	// Settle takes one step. It is called until it is done: once all of an epoch's rows have come and, in place of Flush,
	// at any other commit if the node declares AtCommits and IsPaced.
	// The rows that it needs in memory are those with the dues FiresAt(0).
	Settle(most int, atEpoch bool) (rows int, done bool, err error)
}
